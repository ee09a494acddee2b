"""The Debug Adapter Protocol, and what its messages say about a program."""
