"""A lease's debugger: `actor` owns a `session`, `attaching` begins one, and `state` outlasts it."""
