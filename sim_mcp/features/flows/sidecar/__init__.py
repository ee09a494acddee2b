"""What flows run in other processes."""
