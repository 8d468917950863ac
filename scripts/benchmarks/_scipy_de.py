"""DE/rand/1/bin at one setting, in evoframe and in SciPy."""

from scipy.optimize import differential_evolution

from evoframe import evolve, operators

F, CR = 0.5, 0.9


def our_de(problem, population_size, generations, seed):
    """Return the best cost, and the evaluations that it took."""
    toolbox = problem.toolbox("de")
    toolbox.register("vary", operators.make_trials, repair="redraw")  # as SciPy repairs
    toolbox.register("donor", operators.rand_1, f=F)
    toolbox.register("recombine", operators.binomial, cr=CR)
    budget = population_size * (generations + 1)
    result = evolve(toolbox, population_size=population_size, max_evaluations=budget, seed=seed)
    return result.best.fitness.values[0], result.n_evaluations


def scipy_de(problem, population_size, generations, seed):
    """The same from SciPy, whose population is a multiple of the number of variables."""
    genome, batches = problem.genome, []

    def cost(columns):
        batches.append(columns.shape[1])
        return problem.f(columns.T)

    result = differential_evolution(
        cost,
        list(zip(genome.low, genome.high, strict=True)),
        strategy="rand1bin",
        mutation=F,
        recombination=CR,
        popsize=population_size // genome.size,
        maxiter=generations,
        init="random",
        updating="deferred",
        vectorized=True,
        polish=False,
        tol=0,
        seed=seed,
    )
    return result.fun, sum(batches)
