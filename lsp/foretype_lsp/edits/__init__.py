"""What the user has just changed."""
