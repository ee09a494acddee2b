"""The `sim_*` tools that change a device's settings."""
