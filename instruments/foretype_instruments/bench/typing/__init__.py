"""Real files typed again, key by key."""
