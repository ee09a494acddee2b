"""Pure parsers and records for bundles, crash reports and logs."""
