import Testing
@testable import Sample

struct ChangeTests {
    @Test func exactMoney() {
        #expect(change(5, 5) == 0)
    }

    @Test("Change from a note") func fromANote() {
        #expect(change(10, 7) == 3)
    }
}
