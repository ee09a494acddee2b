"""The pool, its leases and its state file. It knows no feature and no kind by name."""
