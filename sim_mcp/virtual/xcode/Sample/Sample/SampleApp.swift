import SwiftUI

@main
struct SampleApp: App {
    var body: some Scene {
        WindowGroup {
            NavigationStack {
                Button("Log in") {}
                    .navigationTitle("Sign in")
            }
        }
    }
}
