"""Writing what was done under a lease as a flow."""
