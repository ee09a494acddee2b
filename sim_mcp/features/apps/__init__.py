"""Installing and launching apps, and reading their logs, crashes and files."""
