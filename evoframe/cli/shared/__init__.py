"""What the commands are built from."""
