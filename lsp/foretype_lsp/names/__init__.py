"""What a name in the code stands for, found in each language's own way."""
