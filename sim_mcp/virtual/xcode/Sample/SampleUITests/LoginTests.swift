import XCTest

final class LoginTests: XCTestCase {
    func testOffersToLogIn() {
        let app = XCUIApplication()
        app.launch()
        XCTAssertTrue(app.buttons["Log in"].exists)
    }
}
