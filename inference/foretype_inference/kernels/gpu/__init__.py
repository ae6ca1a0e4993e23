"""The operations on a GPU: in Triton, or torch's own with or without graphs."""
