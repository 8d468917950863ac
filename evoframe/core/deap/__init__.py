"""The boundary to DEAP: its individuals, fitnesses and stock operators."""
