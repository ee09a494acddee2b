"""Meta's `idb_companion`: a resident process that reads and drives one simulator over gRPC."""
