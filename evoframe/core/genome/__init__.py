"""What a solution is made of."""
