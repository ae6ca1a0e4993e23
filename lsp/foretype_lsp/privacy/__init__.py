"""What text may reach a prompt, a suggestion or a file. `gate` is the way in."""
