import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.datasets import load_wine
from sklearn.metrics import log_loss
from sklearn.preprocessing import minmax_scale

from evoframe import evolve, load_dataset, metrics
from evoframe.operators import accept_smaller_weights
from evoframe.problems import AdaptiveELMProblem, ELMProblem, Network

SIX = ["haberman", "pima", "german-numeric", "vehicle", "glass", "segmentation"]
DOCUMENTED_CUTOFF = 1e-12
BOTH = pytest.mark.parametrize("kind", [ELMProblem, AdaptiveELMProblem])


@pytest.fixture(scope="module")
def wine():
    """Four of the inputs, which leave the classes overlapping."""
    X, y = load_wine(return_X_y=True)
    return minmax_scale(X[:, 1:5], (-1, 1)), y


def named(name):
    X, y = load_dataset(name)
    return minmax_scale(X, (-1, 1)), np.unique(y, return_inverse=True)[1]


def random_genes(problem, n):
    genome = problem.genome
    return np.random.default_rng(0).uniform(genome.low, genome.high, (n, genome.size))


def by_pinv(network, X, y):
    hidden = np.column_stack([expit(X @ network.weights + network.biases), np.ones(len(X))])
    readout = np.linalg.pinv(hidden, DOCUMENTED_CUTOFF) @ np.eye(y.max() + 1)[y]
    return hidden @ readout, readout


def scored(network, X, y, weights=None):
    predicted = network.predict(X)
    dispersion = metrics.sensitivity_dispersion(y, predicted, sample_weight=weights)
    return pytest.approx((np.average(predicted == y, weights=weights), dispersion), abs=1e-12)


def test_a_network_computes_its_formula_in_blocks():
    rng = np.random.default_rng(0)
    weights, biases, readout, intercept, X = map(
        rng.standard_normal, [(3, 2000), 2000, (2000, 2), 2, (600, 3)]
    )
    X[0] = 1e300
    network = Network(weights, biases, readout, intercept, np.array(["no", "yes"]))
    expected = expit(X @ weights + biases) @ readout + intercept
    np.testing.assert_allclose(network.scores(X), expected, atol=1e-10)
    assert ((network.predict(X) == "yes") == expected.argmax(axis=1)).all()
    assert network.predict(X[:0]).shape == (0,)
    with pytest.raises(ValueError, match="3 columns"):
        network.predict(X[:, :2])


def test_the_read_out_is_the_moore_penrose_solution(wine):
    problem = ELMProblem(*wine, n_hidden=8)
    genes = random_genes(problem, 1)
    network = problem.decode(genes[0])
    scores, readout = by_pinv(network, *wine)
    np.testing.assert_allclose(network.scores(wine[0]), scores, atol=1e-7)
    assert problem.evaluate(genes)[1]["weight_norm"] == pytest.approx([np.linalg.norm(readout)])
    assert (network.biases == genes[0, problem.genome["biases"]]).all()


@pytest.mark.parametrize(
    ("name", "n_hidden"), [*((name, 20) for name in SIX), ("haberman", 100), ("glass", 300)]
)
def test_predictions_match_pinv_and_fitness_matches_them(paper_data, name, n_hidden):
    X, y = named(name)
    problem = ELMProblem(X, y, n_hidden=n_hidden)
    result = evolve(problem.toolbox(), population_size=6, generations=3, seed=0)
    for individual in result.population:
        network = problem.decode(individual)
        assert np.mean(network.predict(X) == by_pinv(network, X, y)[0].argmax(axis=1)) >= 0.995
        assert individual.fitness.values == scored(network, X, y)


@pytest.mark.parametrize("n_hidden", [2, 3, 30])
def test_fitness_matches_the_network_even_where_outputs_tie(n_hidden):
    X = np.tile([[-1.0, 0.5], [1.0, 0.5], [0.3, -1.0]], (4, 1))
    y = np.repeat([0, 1], 6)  # each point is in both classes equally often
    problem = ELMProblem(X, y, n_hidden=n_hidden)
    genes = random_genes(problem, 30)
    for row, fitness in zip(genes, problem.evaluate(genes)[0], strict=True):
        assert tuple(fitness) == scored(problem.decode(row), X, y)


@pytest.mark.parametrize("weights", [None, [3.0] * 90, [1.0] * 60 + [0.0] * 30])
def test_fitness_is_the_networks_in_any_batch_and_with_a_class_weighed_out(weights):
    rng = np.random.default_rng(0)
    X, y = rng.uniform(-1, 1, (90, 4)), np.repeat([2, 0, 1], 30)
    problem = ELMProblem(X, y, n_hidden=6, sample_weight=weights)
    genes = np.vstack([random_genes(problem, 9), np.zeros(problem.genome.size)])
    together, columns = problem.evaluate(genes)
    for row, fitness, norm in zip(genes, together, columns["weight_norm"], strict=True):
        alone, column = problem.evaluate(row[None])
        assert (*alone[0], *column["weight_norm"]) == (*fitness, norm)
        assert tuple(fitness) == scored(problem.decode(row), X, y, weights)


def test_a_tie_too_near_for_single_precision_is_decided_as_the_network_decides():
    rng = np.random.default_rng(0)
    X = np.tile(rng.uniform(-1, 1, (40, 5)), (2, 1)) + 1e-9 * rng.normal(size=(80, 5))
    y = np.repeat([0, 1], 40)
    problem = ELMProblem(X, y, n_hidden=4)
    genes = random_genes(problem, 20)
    for row, fitness in zip(genes, problem.evaluate(genes)[0], strict=True):
        assert tuple(fitness) == scored(problem.decode(row), X, y)


def test_a_singular_layer_gets_the_read_out_of_least_norm(wine):
    problem = ELMProblem(*wine, n_hidden=4)
    network = problem.decode(np.full(problem.genome.size, 0.5))
    np.testing.assert_allclose(network.readout, by_pinv(network, *wine)[1][:-1], atol=1e-9)


@pytest.mark.parametrize("n_hidden", [6, 200])
def test_weights_count_as_repeated_rows(wine, n_hidden):
    X, y = wine
    weights = np.random.default_rng(0).integers(0, 4, len(y))
    weighted = ELMProblem(X, y, n_hidden=n_hidden, sample_weight=weights)
    repeated = ELMProblem(X.repeat(weights, axis=0), y.repeat(weights), n_hidden=n_hidden)
    genes = random_genes(weighted, 3)
    fitness = weighted.evaluate(genes)[0]
    np.testing.assert_allclose(fitness, repeated.evaluate(genes)[0], atol=1e-12)
    assert tuple(fitness[0]) == scored(weighted.decode(genes[0]), X, y, weights)


def test_validation_rows_judge_and_do_not_fit():
    rng = np.random.default_rng(0)
    X, noise = rng.uniform(-1, 1, (101, 10)), np.arange(101) // 50
    genes = random_genes(ELMProblem(X, noise, n_hidden=120), 3)
    assert ELMProblem(X, noise, n_hidden=120).evaluate(genes)[0][:, 0] == pytest.approx(1)
    problem = ELMProblem(X, noise, n_hidden=120, validation_share=0.3)
    for row, (accuracy, _) in zip(genes, problem.evaluate(genes)[0], strict=True):
        errors = np.sum(problem.decode(row).predict(X) != noise)
        assert errors > 5
        assert accuracy == pytest.approx(1 - errors / 30)


def patients(n, rows_each):
    """A coin toss for each patient, whose rows are nearly alike."""
    rng, groups = np.random.default_rng(0), np.arange(n).repeat(rows_each)
    X = rng.normal(size=(n, 6))[groups] + 0.02 * rng.normal(size=(len(groups), 6))
    return X, rng.permutation(np.arange(n) % 2)[groups], groups


@pytest.mark.parametrize(
    ("kind", "options"),
    [(ELMProblem, {"validation_share": 0.4, "n_hidden": 80}), (AdaptiveELMProblem, {})],
)
def test_with_groups_a_network_gains_nothing_by_recognising_patients(kind, options):
    X, y, groups = patients(60, 8)

    def accuracy(**more):
        problem = kind(X, y, **options, **more)
        genes = random_genes(problem, 8)
        return np.mean(problem._class_rates(genes))

    assert accuracy() > 0.8
    assert accuracy(groups=groups) < 0.62
    with pytest.raises(ValueError, match="one group"):
        kind(X, y, groups=np.zeros(len(y)))


@pytest.mark.parametrize("rows_each", [8, 80])  # the second table is searched on a sample
def test_with_groups_the_answer_claims_no_skill_at_a_coin_toss(rows_each):
    X, y, groups = patients(60, rows_each)
    problem = AdaptiveELMProblem(X, y, groups=groups, n_hidden=40)
    answer = problem.answer(evolve(problem.toolbox(), population_size=4, generations=1, seed=0))
    new = np.random.default_rng(1).normal(size=(200, 6))
    assert softmax(answer.scores(new), axis=1).max(axis=1).mean() < 0.68


def test_minimum_sensitivity_can_be_the_second_objective(wine):
    X, y = wine
    problem = ELMProblem(X, y, n_hidden=3, objective="minimum_sensitivity", weight_bound=0.25)
    result = evolve(problem.toolbox(), population_size=10, generations=10, seed=0)
    predicted = problem.decode(result.best).predict(X)
    expected = np.mean(predicted == y), metrics.minimum_sensitivity(y, predicted)
    assert result.best.fitness.values == pytest.approx(expected)
    assert (
        result.logbook[0]["best"] < result.logbook[-1]["best"] == pytest.approx(np.mean(expected))
    )
    assert np.abs(result.population).max() == 0.25


def test_the_original_rule_shrinks_the_read_out(wine):
    problem = ELMProblem(*wine, n_hidden=10)
    toolbox, norms = problem.toolbox(), []
    toolbox.register("accept", accept_smaller_weights, tolerance=0.2)
    for generations in (0, 20):
        result = evolve(toolbox, population_size=10, generations=generations, seed=0)
        norms.append(problem.evaluate(np.array(result.population))[1]["weight_norm"].mean())
    assert norms[1] < 0.7 * norms[0]


def test_the_answer_is_the_best_network_at_its_most_likely_scale(wine):
    X, y = wine
    problem = ELMProblem(X, y, n_hidden=5)
    result = evolve(problem.toolbox(), population_size=10, generations=5, seed=0)
    answer = problem.answer(result)
    assert result.best.fitness.values == scored(answer, X, y)
    losses = [log_loss(y, softmax(scale * answer.scores(X), axis=1)) for scale in (0.8, 1, 1.25)]
    assert np.argmin(losses) == 1
    front = np.unique([member.fitness.values for member in result.front], axis=0)
    np.testing.assert_allclose(problem.trade_offs(result), front, atol=1e-11)


@BOTH
@pytest.mark.parametrize("strategy", ["ga", "de", "nsga2", "shade"])
def test_every_strategy_improves_on_its_first_generation(wine, kind, strategy):
    toolbox = kind(*wine, n_hidden=4).toolbox(strategy)
    logbook = evolve(toolbox, population_size=12, generations=15, seed=0).logbook
    assert logbook[-1]["best"] > logbook[0]["best"]


@BOTH
def test_fitness_is_the_same_in_any_batch_thread_or_copy(wine, kind):
    def fitness(problem, genes):
        values = problem.evaluate(genes)
        return np.column_stack([values[0], *values[1].values()]) if kind is ELMProblem else values

    problem = kind(*wine, n_hidden=20, sample_weight=np.linspace(0.1, 1, len(wine[1])))
    genes = random_genes(problem, 80)
    genes[3] = problem.genome.high
    together = fitness(pickle.loads(pickle.dumps(problem)), genes)
    with ThreadPoolExecutor(4) as pool:
        alone = list(pool.map(lambda row: fitness(problem, row[None])[0], genes))
    np.testing.assert_array_equal(together, alone)


@BOTH
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("X", "y", "weights"),
    [
        ([[-1], [1]], ["a", "b"], None),
        ([[0, 0]] * 4, [0, 0, 0, 1], None),
        ([[-1], [-0.9], [0], [1], [0.9]], [0, 0, 1, 2, 2], None),
        ([[-1], [-0.9], [0], [1], [0.9]], [0, 0, 1, 2, 2], [1, 1, 0, 1, 1e-30]),
    ],
    ids=["two rows", "constant", "class of one row", "class without weight"],
)
def test_degenerate_tables_give_a_network(kind, X, y, weights):
    problem = kind(X, y, sample_weight=weights)
    result = evolve(problem.toolbox(), population_size=6, generations=3, seed=0)
    answer = problem.answer(result)
    assert answer.classes.tolist() == sorted(set(y))
    assert np.isfinite(answer.scores(X)).all()
    assert np.isfinite(problem.trade_offs(result)).all()
    assert weights is None or 1 not in answer.predict(X)


@BOTH
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y": [1, 1, 1]}, "one class"),
        ({"sample_weight": [1, 0, 1]}, "one class"),
        ({"y": [0, 1]}, "3 rows"),
        ({"y": [0.5, 0.25, 0.125]}, "quantity"),
        ({"X": [[0], [np.inf], [1]]}, "infinite"),
        ({"X": [["a"], ["b"], ["c"]]}, "numbers"),
        ({"X": [0, 1, 2]}, "shape"),
        ({"n_hidden": 0}, "n_hidden must be"),
        ({"n_hidden": 10**7}, "GiB.*Lower n_hidden"),
    ],
)
def test_bad_input_is_refused(kind, change, message):
    with pytest.raises(ValueError, match=message):
        kind(**{"X": [[0], [1], [2]], "y": [0, 1, 0]} | change)


@pytest.mark.parametrize(
    "option", [{"weight_bound": 0}, {"validation_share": 1}, {"objective": "recall"}]
)
def test_a_bad_option_is_named(wine, option):
    with pytest.raises(ValueError, match=f"{next(iter(option))} must be"):
        ELMProblem(*wine, **option)
