"""What a holder can do with a target, besides driving its screen. One package each."""
