import XCTest
@testable import Sample

final class BasketTests: XCTestCase {
    func testTotal() {
        XCTAssertEqual(total(3, 4), 12)
    }

    func testEmptyBasket() {
        XCTAssertEqual(total(3, 0), 0)
    }
}
