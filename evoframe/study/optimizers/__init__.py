"""Comparisons of optimisers, on the machinery that compares models."""
