"""The process that sums up a trace."""
