// Till in Swift. Given one word it plays that scene, and given till.c's arguments it is the app.
#if canImport(Darwin)
import Darwin
#else
import Glibc
#endif

struct Item {
    var name: String
    var cents: Int
}

struct Basket {
    var total = 0
    var first = Item(name: "Bag", cents: 10)
    var tags = ["new", "web"]
}

enum Drink { case hot, iced(Int) }

struct Declined: Error { let why: String }

final class Till: CustomStringConvertible {
    var count = 0
    var basket = Basket()
    var description: String { "Till with \(count) items" }

    func add(_ item: Item) {
        var price = item.cents * 11 / 10
        let drink = Drink.iced(3), names = [7: "seven"], many = Array(0..<300)
        let coupon: String? = nil, tip: Int? = 5
        price += 0
        basket.total += price
        count += 1
        withExtendedLifetime((drink, names, many, coupon, tip)) {}
    }

    func slowly() -> Int {
        sleep(1)
        return 42
    }

    func charge() throws { throw Declined(why: "expired") }

    func fail(_ how: String) {
        let item: Item? = nil
        var largest = Int.max
        if how == "fatal" { fatalError("no refunds") }
        if how == "unwrap" { print(item!.name) }
        if how == "overflow" { largest += how.count }
        if how == "throw" { try! charge() }
    }
}

func serve(_ till: Till, _ arguments: [String]) {
    if arguments.count > 5 { raise(SIGSTOP) }
    var taps = pollfd(fd: Int32(arguments[2])!, events: Int16(POLLIN), revents: 0)
    let screen = open(arguments[3], O_WRONLY | O_APPEND)
    while access(arguments[1], F_OK) == 0 {
        var button: UInt8 = 0
        poll(&taps, 1, 500)
        guard read(taps.fd, &button, 1) == 1 else { continue }
        if button == UInt8(ascii: "r") { till.fail("fatal") }
        till.add(Item(name: "Coffee", cents: 300))
        let line = "\(till.count) \(till.basket.total)\n"
        write(screen, line, line.utf8.count)
    }
}

if CommandLine.arguments.count > 2 {
    serve(Till(), CommandLine.arguments)
} else {
    let till = Till()
    till.add(Item(name: "Coffee", cents: 300))
    till.fail(CommandLine.arguments[1])
}
