"""The inputs at which an equation is highest, lowest or at a given value."""
