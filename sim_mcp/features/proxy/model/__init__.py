"""What a lease's proxy is told, and what it saw."""
