"""The guardian process, and the journal that it shares with the daemon."""
