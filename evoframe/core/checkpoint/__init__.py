"""A run in a file, and recognising the run that a file belongs to."""
