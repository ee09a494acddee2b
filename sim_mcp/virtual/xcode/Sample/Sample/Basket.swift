func total(_ price: Int, _ count: Int) -> Int {
    price * count
}

func change(_ paid: Int, _ price: Int) -> Int {
    paid - price
}

func withPostage(_ price: Int) -> Int {
    price + 4
}
