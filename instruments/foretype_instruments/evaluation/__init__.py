"""Accuracy: holes in real files, replayed commits, and their scores."""
