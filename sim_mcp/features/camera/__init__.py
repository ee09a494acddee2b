"""A synthetic camera for apps on a simulator."""
