"""What the record of a lease keeps of its screen."""
