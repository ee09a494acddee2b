import SwiftUI

func twice(_ number: Int) -> Int {
    number * 2
}

@main
struct TinyApp: App {
    var body: some Scene {
        WindowGroup {
            Text("Tiny")
        }
    }
}
