"""Pure records that every layer uses: failures, settings and the version."""
