"""`doctor`: the checks of the daemon itself, and running them with those of the features."""
