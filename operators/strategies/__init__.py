"""Strategies: each registers the parts of one algorithm in a toolbox."""
