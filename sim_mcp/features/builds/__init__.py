"""Building, running and testing an app from a worktree."""
