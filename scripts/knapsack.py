"""Pack a knapsack. An individual is a set of items, and the weight limit is a constraint."""

import random

from deap import base, creator

from evoframe import evolve, operators

shop = random.Random(0)
ITEMS = range(30)
WEIGHTS = [shop.randint(1, 10) for _ in ITEMS]
VALUES = [shop.randint(1, 100) for _ in ITEMS]
CAPACITY = 50

creator.create("Value", base.Fitness, weights=(1.0,))
creator.create("Bag", set, fitness=creator.Value)


def weight(bag):
    return sum(WEIGHTS[item] for item in bag)


def exchange(one, other):
    """Move about half of the items that only one of the bags has to the other."""
    moving = {item for item in sorted(one ^ other) if random.random() < 0.5}
    one ^= moving
    other ^= moving
    return one, other


def toggle(bag):
    bag ^= set(random.sample(ITEMS, random.randint(1, 3)))
    return (bag,)


toolbox = base.Toolbox()
toolbox.register("individual", lambda: creator.Bag(random.sample(ITEMS, 10)))
toolbox.register("evaluate", lambda bag: (sum(VALUES[item] for item in bag),))
toolbox.register("constraints", lambda bag: weight(bag) - CAPACITY)  # at most 0 where it is met
toolbox.register("select", operators.tournament, tournsize=3)
toolbox.register("mate", exchange)
toolbox.register("mutate", toggle)

result = evolve(toolbox, population_size=100, generations=60, mutpb=0.5, seed=0)
print(f"Items {sorted(result.best)}, feasible: {result.feasible}")
print(f"Value {result.best.fitness.values[0]:.0f}, weight {weight(result.best)} of {CAPACITY}")
