"""The inside of `idb_companion`: its wire, its calls, and the typed tree that it reads."""
