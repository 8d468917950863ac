"""Toolboxes whose individuals are not rows of numbers, or must not be taken for them."""

import copy
import random
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import numpy as np
import pytest
from deap import algorithms, base, cma, creator, tools

from evoframe import Evolution, Genome, evolve, operators, register_encoder
from evoframe.problems import FunctionProblem, ResponseSurfaceProblem
from evoframe.space import Permutation

RUN = {"population_size": 20, "generations": 12, "seed": 0}

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def test_it_improves_and_keeps_its_class(any_toolbox):
    toolbox = any_toolbox()
    result = evolve(toolbox, **RUN | {"generations": 30})
    example = toolbox.generate()[0] if hasattr(toolbox, "generate") else toolbox.individual()
    assert result.logbook[-1]["best"] < 0.8 * result.logbook[0]["best"]
    for one in [result.best, *result.population]:
        assert type(one) is type(example)
        assert vars(one).keys() == vars(example).keys()
        assert one.fitness.values == toolbox.evaluate(one)


def test_one_seed_gives_one_result_by_any_road(any_toolbox, portrait):
    expected = portrait(evolve(any_toolbox(), max_evaluations=130, **RUN))
    toolbox = any_toolbox()
    run = Evolution(toolbox, max_evaluations=130, **RUN)
    while not run.stop_reason:
        run.tell(map(toolbox.evaluate, run.ask()))
    assert portrait(run.result()) == expected
    assert run.result().n_evaluations <= 130
    toolbox = any_toolbox()
    with ThreadPoolExecutor(2) as pool:
        toolbox.register("map", pool.map)
        assert portrait(evolve(toolbox, max_evaluations=130, **RUN)) == expected


def test_it_resumes_exactly(any_toolbox, portrait, tmp_path):
    options = RUN | {"checkpoint": tmp_path / "run.npz"}
    for at in (0, 4, 9):
        evolve(any_toolbox(), callbacks=[lambda run, at=at: run.generation == at], **options)
    assert portrait(evolve(any_toolbox(), **options)) == portrait(evolve(any_toolbox(), **RUN))


def test_ask_and_tell_may_each_be_in_a_new_run(any_toolbox, portrait, tmp_path):
    options = {"population_size": 20, "generations": 3, "checkpoint": tmp_path / "run.npz"}
    for _ in range(4):
        values = list(map(any_toolbox().evaluate, Evolution(any_toolbox(), **options).ask()))
        (run := Evolution(any_toolbox(), **options)).tell(values)
    whole = evolve(any_toolbox(), population_size=20, generations=3, seed=run.result().seed)
    assert portrait(run.result()) == portrait(whole)


def noting(evaluate):
    def noted(one):
        one.note = {"length": len(one)}
        return evaluate(one)

    return noted


@pytest.mark.parametrize("kind", ["trees", "sets", "attributes"])
def test_workers_change_nothing_and_bring_attributes_back(kinds, kind, portrait, processes):
    runs = []
    for executor in (None, processes):
        toolbox = kinds[kind]()
        toolbox.decorate("evaluate", noting)
        runs.append(evolve(toolbox, executor=executor, **RUN | {"generations": 2}))
    assert portrait(runs[0]) == portrait(runs[1])
    assert runs[1].best.note == {"length": len(runs[1].best)}


@pytest.mark.parametrize("on_workers", [False, True])
def test_a_repair_inside_evaluate_is_kept(onemax, on_workers, processes):
    toolbox = onemax()
    toolbox.register("evaluate", lambda one: one.sort() or (sum(one),))
    result = evolve(toolbox, executor=processes if on_workers else None, **RUN | {"generations": 2})
    assert all(one == sorted(one) for one in result.population)


@pytest.mark.parametrize("as_arrays", [False, True])
def test_attributes_that_operators_add_survive_and_count_as_a_change(onemax, problem, as_arrays):
    def mutate(one):
        one.age = getattr(one, "age", 0) + 1
        return (one,)

    toolbox = problem.toolbox("mu_plus_lambda") if as_arrays else onemax()
    toolbox.register("mate", lambda one, other: (one, other))
    toolbox.register("mutate", mutate)
    toolbox.register("evaluate", noting(lambda one: (getattr(one, "age", 0) * (-1) ** as_arrays,)))
    best = evolve(toolbox, **RUN).best
    assert abs(best.fitness.values[0]) == best.age > 3
    assert best.note == {"length": len(best)}


@pytest.mark.parametrize("dtype", [np.float32, np.int8])
@pytest.mark.parametrize("parts", [{}, {"mate": "uniform_crossover", "mutate": "bit_flip"}])
def test_dtypes_survive(onemax, dtype, parts):
    toolbox = onemax("CoreNdarray", (lambda: dtype(random.randint(0, 1)),))
    operators.configure(toolbox, parts)
    assert {one.dtype for one in evolve(toolbox, **RUN).population} == {np.dtype(dtype)}


@pytest.fixture
def halves(onemax):
    toolbox = onemax(gene=(random.randint, 0, 3))
    toolbox.register("evaluate", lambda one: (-sum((x - 0.5) ** 2 for x in one[:4]),))
    toolbox.register("mutate", tools.mutGaussian, mu=0, sigma=0.3, indpb=0.5)
    return toolbox


@pytest.mark.parametrize("parts", [{}, {"select": "tournament", "mate": "uniform_crossover"}])
def test_genes_that_start_as_integers_are_not_rounded(halves, parts):
    operators.configure(halves, parts)
    assert evolve(halves, **RUN | {"generations": 60}).best.fitness.values[0] > -0.1


def test_array_operators_say_that_they_keep_integers_until_a_genome_is_declared(halves):
    operators.configure(halves, {"mate": "blx", "mutate": "gaussian", "mutate.rate": 0.5})
    with pytest.warns(UserWarning, match="toolbox.genome"):
        assert evolve(halves, **RUN | {"generations": 60}).best.fitness.values[0] == -1
    halves.genome = Genome.box([(0, 3)] * 20)
    assert evolve(halves, **RUN | {"generations": 60}).best.fitness.values[0] > -0.1


def test_integers_of_any_size_keep_their_digits(onemax):
    best = evolve(onemax(gene=(random.getrandbits, 70)), mutpb=0, **RUN).best
    assert any(gene != int(float(gene)) for gene in best)


@pytest.mark.parametrize("values", [range(8), range(1, 9), [2, 3, 5, 7, 11, 13]])
@pytest.mark.parametrize("change", ["de", "shade", {"mutate": "gaussian"}, {"mate": "blx"}])
def test_arithmetic_on_a_permutation_is_refused(onemax, values, change):
    toolbox, seen = onemax(), []
    toolbox.unregister("population")
    toolbox.register("individual", lambda: creator.CoreList(random.sample(values, len(values))))
    toolbox.register("evaluate", seen.append)
    if isinstance(change, str):
        for slot in ("select", "mate", "mutate"):
            toolbox.unregister(slot)
    (operators.use_strategy if isinstance(change, str) else operators.configure)(toolbox, change)
    with pytest.raises(ValueError, match="permutation"):
        evolve(toolbox, **RUN)
    assert not seen


@pytest.mark.parametrize("parts", [{"mate": "cxTwoPoint"}, {"mutate": "polynomial"}])
def test_a_declared_permutation_refuses_what_would_break_it(f, parts):
    toolbox = FunctionProblem(f, {"order": Permutation(5)}).toolbox()
    operators.configure(toolbox, parts)
    with pytest.raises(ValueError, match="permutation"):
        evolve(toolbox, **RUN)
    assert not f.seen


@pytest.mark.parametrize("parts", [{"mutate": "gaussian"}, {"vary": "make_trials"}])
def test_operators_for_numbers_are_refused_on_trees(kinds, parts):
    toolbox = kinds["trees"]()
    if "vary" in parts:
        operators.use_strategy(toolbox, "de")
        for slot in ("select", "mate", "mutate"):
            toolbox.unregister(slot)
    operators.configure(toolbox, parts)
    with pytest.raises(ValueError, match="takes numeric genomes"):
        evolve(toolbox, **RUN)


@pytest.mark.parametrize("strategy", ["ga", "mu_plus_lambda", "nsga2"])
def test_our_genetic_strategies_and_selections_run_trees(kinds, strategy):
    toolbox = kinds["trees"]()
    toolbox.register("select", operators.tournament)
    operators.use_strategy(toolbox, strategy)
    logbook = evolve(toolbox, **RUN).logbook
    assert logbook[-1]["best"] < logbook[0]["best"]


class NearSeven(base.Fitness):
    weights = (1.0,)

    def __lt__(self, other):
        return abs(self.values[0] - 7) > abs(other.values[0] - 7)

    def __le__(self, other):
        return not other < self


creator.create("NearSeven", list, fitness=NearSeven)


@pytest.mark.parametrize("strategy", [None, "mu_plus_lambda"])
def test_a_fitness_with_its_own_ordering_decides_the_best(onemax, strategy):
    toolbox = onemax("NearSeven")
    if strategy:
        operators.use_strategy(toolbox, strategy)
    result = evolve(toolbox, **RUN)
    assert sum(result.best) == result.logbook[-1]["best"] == 7
    assert result.logbook[-1]["mean"] == pytest.approx(7, abs=1)


def test_generate_and_update_see_what_eagenerateupdate_shows_them(kinds):
    strategy, sizes = cma.Strategy([3.0] * 5, 1.0), []
    toolbox = kinds["cma"]()
    toolbox.register("generate", strategy.generate, creator.CoreAny)
    toolbox.register("update", lambda made: sizes.append(len(made)) or strategy.update(made))
    result = evolve(toolbox, max_evaluations=1003, seed=0)
    assert result.n_evaluations == 1003
    assert sizes == [strategy.lambda_] * (1003 // strategy.lambda_)
    assert np.abs(strategy.centroid).max() < 1e-3
    with pytest.raises(ValueError, match="Leave out population_size"):
        evolve(toolbox, **RUN)


def statistics():
    fitness, size = tools.Statistics(lambda one: one.fitness.values), tools.Statistics(len)
    both = tools.MultiStatistics(fitness=fitness, size=size)
    both.register("least", np.min, axis=0)
    return both


def test_statistics_and_a_hall_of_fame_are_kept_as_in_easimple(kinds, tmp_path):
    toolbox, hall, seen = kinds["trees"](), tools.HallOfFame(3), []
    watch = [lambda run: seen.append(min(map(len, run.population)))]
    result = evolve(toolbox, stats=statistics(), halloffame=hall, callbacks=watch, **RUN)
    first = [toolbox.individual() for _ in range(4)]
    theirs = algorithms.eaSimple(first, toolbox, 0.5, 0.2, 1, statistics(), verbose=False)[1]
    assert result.logbook.chapters.keys() == theirs.chapters.keys()
    assert result.logbook.chapters["size"].select("least") == seen
    assert len(hall) == 3 and hall[0].fitness == result.best.fitness

    options = RUN | {"checkpoint": tmp_path / "run.npz", "stats": statistics()}
    evolve(
        toolbox, halloffame=tools.HallOfFame(3), callbacks=[lambda r: r.generation == 11], **options
    )
    resumed = evolve(toolbox, halloffame=(again := tools.HallOfFame(3)), **options)
    assert list(map(str, again)) == list(map(str, hall))
    assert str(resumed.logbook) == str(result.logbook)


@pytest.mark.parametrize(("strategy", "per_generation"), [("ga", 20), ("de", 40)])
def test_reevaluate_scores_survivors_again(strategy, per_generation):
    shift = [0]
    toolbox = FunctionProblem(lambda x: x[0] + shift[0], [(0, 1)] * 2).toolbox(strategy)
    worsen = [lambda run: shift.__setitem__(0, 10 * (run.generation + 1))]
    result = evolve(toolbox, reevaluate=True, callbacks=worsen, **RUN)
    assert result.logbook.select("nevals")[1:] == [per_generation] * 12
    assert all(120 <= one.fitness.values[0] <= 121 for one in [result.best, *result.population])


def test_a_callback_sees_copies_of_the_population_the_best_and_the_memory(problem, trace):
    def meddle(run):
        assert run.best.fitness == max(one.fitness for one in run.population)
        assert run.generation == 0 or len(run.memory["F"]) == 6
        run.best[0] = run.population[0][0] = 99
        run.memory.get("F", np.zeros(1))[:] = 0

    toolbox = problem.toolbox("shade")
    assert trace(evolve(toolbox, callbacks=[meddle], **RUN)) == trace(evolve(toolbox, **RUN))


class Ratio(Fraction):
    pass


def test_a_class_that_checkpoints_lack_is_named_first_and_can_be_registered(onemax, tmp_path):
    toolbox, seen = onemax(gene=(lambda: Ratio(random.randint(1, 9), 7),)), []
    toolbox.register("evaluate", lambda one: seen.append(one) or (float(sum(one)),))
    options = RUN | {"checkpoint": tmp_path / "run.npz", "mutpb": 0}
    with pytest.raises(TypeError, match=r"register_encoder\(Ratio"):
        evolve(toolbox, **options)
    assert not seen
    register_encoder(Ratio, str, Ratio)
    evolve(toolbox, callbacks=[lambda run: run.generation == 3], **options)
    resumed = evolve(toolbox, **options)
    assert resumed.population == evolve(toolbox, mutpb=0, **RUN).population
    assert {type(gene) for gene in resumed.best} == {Ratio}


def test_a_row_of_genes_decodes_as_its_individual_does():
    X = np.random.default_rng(0).normal(size=(60, 3))
    problem, accuracies = ResponseSurfaceProblem(X, X[:, 0] > X[:, 1] ** 2), []

    @operators.selection
    def watch(population, k, context):
        for genes, (accuracy, _) in zip(population.genes, population.objectives, strict=True):
            right = problem.decode(genes.copy()).predict(X) == (X[:, 0] > X[:, 1] ** 2)
            accuracies.append((right.mean(), accuracy))
        return np.arange(k)

    toolbox = problem.toolbox()
    toolbox.register("select", watch)
    best = evolve(toolbox, **RUN | {"generations": 3}).best
    np.testing.assert_allclose(*np.transpose(accuracies))
    assert problem.decode(np.array(best)).equation() == problem.decode(best).equation()


@pytest.mark.parametrize("kind", ["trees", "strings"])
def test_a_clone_is_its_own_and_a_change_to_it_is_noticed(kinds, kind):
    random.seed(0)
    toolbox = kinds[kind]()
    first = [toolbox.individual() for _ in range(4)]
    first[0].notes = [first[0]]  # so that a copy must take the slow way, and find itself
    run = Evolution(toolbox, initial=first[1:], generations=1, seed=0)
    representation, genome = run._context.representation, run._context.genome
    for one in first:
        one.fitness.values = (1.0,)
        clone = representation.clones([one])[0]
        assert (type(clone), clone, vars(clone).keys()) == (type(one), one, vars(one).keys())
        assert clone.fitness == one.fitness and clone.fitness is not one.fitness
        assert getattr(clone, "notes", [clone])[0] is clone
    one, same = first[1], copy.deepcopy(list(first[1]))
    (other,) = representation.clones([one])
    list.reverse(other)
    children = genome.to_array([type(one)(same), other, type(one)(one[:1])])
    changed = genome._inherited(children, genome.to_array([one] * 3))[1]
    assert changed.tolist() == [False, list(one) != list(other), True]


def test_a_strategy_that_holds_a_function_resumes(tmp_path, trace):
    def run(**options):
        parents = [creator.CorePoint([i / 4, 1.0]) for i in range(4)]
        toolbox = base.Toolbox()
        toolbox.register("evaluate", lambda x: (x[0] ** 2 + x[1] ** 2, (x[0] - 1) ** 2 + x[1] ** 2))
        for one in parents:
            one.fitness.values = toolbox.evaluate(one)
        strategy = cma.StrategyMultiObjective(parents, sigma=0.3, mu=4, lambda_=4)
        toolbox.register("generate", strategy.generate, creator.CorePoint)
        toolbox.register("update", strategy.update)
        return trace(evolve(toolbox, generations=8, seed=0, **options))

    run(checkpoint=tmp_path / "run.npz", callbacks=lambda run: run.generation == 3)
    assert run(checkpoint=tmp_path / "run.npz") == run()


creator.create("CoreCost", base.Fitness, weights=(-1.0,))
creator.create("CoreRows", list, fitness=creator.CoreCost)
creator.create("CoreBytes", bytearray, fitness=creator.CoreCost)


@pytest.mark.parametrize(
    ("make", "row_of"),
    [
        (lambda: creator.CoreRows([[200, 200]] * 3), lambda one: one[0]),  # one row, three times
        (lambda: creator.CoreBytes([200, 200]), lambda one: one),
    ],
)
def test_shared_rows_and_bytes_resume_exactly(onemax, tmp_path, make, row_of):
    def lower(one):
        row_of(one)[random.randrange(2)] -= 1
        return (one,)

    toolbox = onemax()
    toolbox.register("population", tools.initRepeat, list, make)
    toolbox.register("evaluate", lambda one: (int(np.sum(list(one))),))
    toolbox.register("mate", lambda first, second: (first, second))
    toolbox.register("mutate", lower)
    saved = {**RUN, "checkpoint": tmp_path / "run.npz"}
    evolve(toolbox, **saved, callbacks=[lambda run: run.generation == 3])
    assert evolve(toolbox, **saved).logbook == evolve(toolbox, **RUN).logbook


class Least(base.Fitness):
    """Of two objectives only the first counts, and only as odd or even."""

    weights = (-1.0, -1.0)

    def dominates(self, other, obj=None):
        return self.values[0] % 2 < other.values[0] % 2


class Bits(list):
    def __init__(self, genes=()):
        super().__init__(genes)
        self.fitness = Least()


def bits_toolbox():
    toolbox = base.Toolbox()
    toolbox.register("individual", tools.initRepeat, Bits, lambda: random.randint(0, 1), 6)
    toolbox.register("evaluate", lambda bits: (sum(bits), -sum(bits)))
    toolbox.register("mate", tools.cxTwoPoint)
    toolbox.register("mutate", tools.mutFlipBit, indpb=0.1)
    toolbox.register("select", tools.selRandom)
    return toolbox


def test_bare_genes_become_individuals_of_the_toolboxs_class():
    result = evolve(bits_toolbox(), initial=np.ones((1, 6)), **RUN | {"generations": 0})
    first = result.population[0]
    assert (type(first), repr(first), first.fitness.values) == (Bits, repr([1] * 6), (6, -6))


def test_a_fitness_with_its_own_dominance_decides_the_front():
    result = evolve(bits_toolbox(), **RUN | {"generations": 0})
    even = {tuple(one) for one in result.population if sum(one) % 2 == 0}
    assert {*map(tuple, result.front)} == even != {*map(tuple, result.population)}


@pytest.mark.parametrize("select", [tools.selRandom, operators.random_selection])
def test_a_fitness_that_edits_gives_one_result_with_and_without_a_checkpoint(select, tmp_path):
    def evaluate(bits):
        bits.append(bits.pop(0))
        return sum(bits), bits[0]

    def mutate(bits):
        assert not bits.fitness.valid or bits.fitness.values == (sum(bits), bits[0])
        return tools.mutFlipBit(bits, 0.3)

    toolbox = bits_toolbox()
    for slot, part in {"evaluate": evaluate, "mutate": mutate, "select": select}.items():
        toolbox.register(slot, part)
    stored = evolve(toolbox, checkpoint=tmp_path / "run.npz", **RUN)
    plain = evolve(toolbox, **RUN)
    assert (plain.population, plain.logbook) == (stored.population, stored.logbook)
