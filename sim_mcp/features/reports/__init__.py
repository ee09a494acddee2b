"""A story as files for a pull request."""
