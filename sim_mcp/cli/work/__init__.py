"""What `build`, `test` and `flow run` share: long calls, a private daemon and JUnit files."""
