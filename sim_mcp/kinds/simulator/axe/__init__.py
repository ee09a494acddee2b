"""The screen driver that runs AXe's command line."""
