"""From a user's table to the numbers that a problem learns from."""
