"""What grammars know of a text. Nothing here reads a file."""
