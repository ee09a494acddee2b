"""Who belongs to a fleet: its certificate authority, its hub, and each machine's membership."""
