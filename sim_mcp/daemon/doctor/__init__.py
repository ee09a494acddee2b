"""One module for each thing that `doctor` looks at."""
