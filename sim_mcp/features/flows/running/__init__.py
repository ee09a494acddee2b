"""Running flows: one step, one flow on one lease, and many flows over many leases."""
