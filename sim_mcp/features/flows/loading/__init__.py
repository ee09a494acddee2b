"""Reading flow files and workspaces into a `Plan`. It reads files, and does nothing else."""
