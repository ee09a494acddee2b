"""The `app_*` and `sim_log_*` tools."""
