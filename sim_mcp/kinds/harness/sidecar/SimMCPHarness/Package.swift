// swift-tools-version:5.5
import PackageDescription

let package = Package(
    name: "SimMCPHarness",
    platforms: [.macOS(.v11)],
    products: [.library(name: "SimMCPHarness", targets: ["SimMCPHarness"])],
    targets: [
        .target(
            name: "SimMCPHarness",
            // Without DEBUG every source file is empty.
            cSettings: [.define("DEBUG", to: "1", .when(configuration: .debug))],
            linkerSettings: [.linkedFramework("AppKit")]
        )
    ]
)
