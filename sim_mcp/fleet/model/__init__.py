"""The fleet's protocol. It does no I/O, and its clock is passed in."""
