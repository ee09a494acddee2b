"""A lease's debugger: `actor` owns a `session`, and tools reach both through `debug_client`."""
