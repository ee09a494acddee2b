"""Mac apps as targets, driven through Accessibility."""
