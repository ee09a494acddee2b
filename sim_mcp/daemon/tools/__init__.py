"""The tools for leases, the queue and the pool."""
