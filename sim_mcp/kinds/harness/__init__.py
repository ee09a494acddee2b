"""Apps as targets, driven through a harness that is compiled into them."""
