import XCTest
@testable import Tiny

final class OldStyleTests: XCTestCase {
    func testPasses() {
        XCTAssertEqual(twice(2), 4)
    }

    func testFailsOnPurpose() {
        XCTAssertEqual(twice(2), 5)
    }
}
