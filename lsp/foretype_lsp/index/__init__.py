"""The repository's index: where it is stored, and the process that keeps it current."""
