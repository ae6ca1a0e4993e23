"""The next edit: proposed from what the user has just changed, with no model."""
