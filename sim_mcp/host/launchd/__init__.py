"""The launchd job that keeps the daemon running."""
