"""A fitted equation in the user's units, printed and exported."""
