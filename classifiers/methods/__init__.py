"""The built-in training methods, one to a file."""
