"""Response surfaces: the paper's dual-gene problem and the memetic search."""
