"""Each source answers "what would help at this cursor?" with candidates."""
