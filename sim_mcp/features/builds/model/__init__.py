"""What xcodebuild and its companions print, and which tests to run. All of it is pure."""
