import Testing
@testable import Tiny

struct NewStyleTests {
    @Test func passes() {
        #expect(twice(3) == 6)
    }

    @Test func failsOnPurpose() {
        #expect(twice(3) == 7)
    }
}
