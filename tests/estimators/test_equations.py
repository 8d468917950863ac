import ast
import re
import warnings

import numpy as np
import pandas as pd
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logit
from sklearn.base import is_classifier

from evoframe import ResponseSurfaceClassifier, ResponseSurfaceRegressor

POWERS = str.maketrans({"−": "-", "·": "*", "²": "**2", "³": "**3", "⁴": "**4", "⁵": "**5"})


def printed_sums(text):
    lines = text.replace("\n    ", " ").splitlines()
    found = (re.fullmatch(r"(?:[\w-]+\(.*?\)|\w+) = (.*)", line) for line in lines)
    return [match[1] for match in found if match]


def by_hand(model, X, **options):
    """Work the printed equation out as a reader would, with the imputed values shown."""
    names = {"log": np.log, "exp": np.exp, "max": np.maximum, "blank": X.isna()}
    names |= dict(
        X.fillna({c: v for c, v in model.imputed_values_.items() if X[c].hasnans}).items()
    )
    text = re.sub(r"\[(\w+) = (\S+?)\]", r"[\1 in {\2}]", model.equation(**options))
    values = []
    for formula in printed_sums(text.replace("\n)", ")")):
        formula = re.sub(r"\[(\w+ > .*?)\]", r"(1 * (\1))", formula.translate(POWERS))
        formula = re.sub(r"\[(\w+) is missing\]", r"blank.\1", formula)
        formula = re.sub(r"\[(\w+) in {(.*?)}\]", r"\1.astype(str).isin('\2'.split(', '))", formula)
        values.append(eval(formula, names) + np.zeros(len(X)))
    return np.column_stack(values).squeeze()


def exported(model):
    module = {}
    exec(model.equation("python"), module)
    return module


@pytest.mark.parametrize(("options", "tolerance"), [({}, 1e-3), ({"precision": None}, 1e-12)])
def test_the_printed_equation_is_the_model(surface, output, options, tolerance):
    model, X, _ = surface
    expected = output(model, X)
    assert_allclose(by_hand(model, X, **options), expected, atol=tolerance * expected.std())


@pytest.mark.parametrize("precision", [5, None])
def test_every_form_of_factor_is_printed_as_it_predicts(bent, precision):
    model, X, _ = bent
    assert_allclose(by_hand(model, X, precision=precision), model.predict(X), rtol=1e-3)
    latex = model.equation("latex")
    for piece in (r"\exp", r"\log(", r"\max(0, ", r"\in \{", " > ", "is missing", "held within"):
        assert piece in latex


@pytest.mark.filterwarnings("ignore:Column", "ignore:The prediction")
def test_exports_hold_inputs_and_predictions_as_predict_does(bent):
    model, X, _ = bent
    X = X[:40].assign(size=np.linspace(-500, 5000, 40), age=np.linspace(300, -300, 40))
    expected = model.predict(X)
    assert_allclose([*map(exported(model)["predict"], X.to_dict("records"))], expected)
    columns = {f"site={level}": X["site"] == level for level in "abcdef"}
    columns |= {"dose=(blank)": X["dose"].isna(), **X.fillna(model.imputed_values_)}
    expression = model.to_sympy()
    symbols = list(expression.free_symbols)
    function = sympy.lambdify(symbols, expression, "math", dummify=True)
    rows = zip(*(columns[symbol.name].astype(float) for symbol in symbols), strict=True)
    assert_allclose([function(*row) for row in rows], expected)
    assert not model.to_sympy(hold=False).has(sympy.Min)


def test_terms_are_counted_as_printed(surface):
    model, _, _ = surface
    sums = [re.sub(r"(?<!exp)\(.*?\)", "", one) for one in printed_sums(model.equation())]
    printed = sum(len(re.split(" [+−] ", formula)) for formula in sums if formula != "0")
    assert model.n_terms_ == printed == len(set(model.terms_))
    assert model.equation("latex").count("& ") == printed + sums.count("0")


def test_only_log_odds_are_called_so(trained):
    model, X, _ = trained("memetic-binary")
    assert model.equation().startswith("log-odds(outcome = well) =")
    unsaturated = np.abs(model.decision_function(X)) < 10
    log_odds = logit(model.predict_proba(X[unsaturated])[:, 1])
    assert_allclose(log_odds, model.decision_function(X[unsaturated]), atol=1e-9)
    assert "not log-odds" in trained("paper-binary")[0].equation()


def test_a_planted_product_is_printed_plainly():
    X = np.random.default_rng(0).normal([0, 0, 50], [1, 1, 5], size=(400, 3))
    y = 7 - 2 * X[:, 0] * X[:, 1] + 0.5 * (X[:, 2] - 50) ** 2
    model = ResponseSurfaceRegressor(generations=0, random_state=0).fit(X, y)
    assert model.equation(precision=3) == "y = 7 − 2·x0·x1 + 0.5·(x2 − 50)²"
    assert model.terms_ == ["constant", "x0·x1", "x2²"]
    assert r"0.5 \cdot (\text{x2} - 50)^{2}" in model.equation("latex", precision=3)
    assert str(model).endswith(f"x2 = {np.median(X[:, 2]):.6g}")


def test_contributions_add_up(surface, output):
    model, X, _ = surface
    X = X[::-2]
    parts = model.contributions(X)
    assert list(parts) == model.terms_
    assert parts.index.equals(X.index)
    expected = output(model, X)
    if expected.ndim == 1:
        assert_allclose(parts.sum(axis=1), expected, atol=1e-9)
    else:
        sums = [parts.filter(regex=f"^{label}: ").sum(axis=1) for label in model.classes_]
        assert_allclose(np.column_stack(sums), expected, atol=1e-9)


def test_any_row_of_the_front_can_be_used(surface):
    model, X, y = surface
    front = model.front_
    assert list(front["n_terms"][front["chosen"]]) == [model.n_terms_]
    for row in front.itertuples():
        assert model.use_front(row.n_terms).n_terms_ == row.n_terms
        assert model.front_["chosen"].idxmax() == row.Index
        if is_classifier(model):
            assert row.error == pytest.approx(1 - model.score(X, y))
        else:
            assert row.error == pytest.approx(np.sqrt(np.mean((model.predict(X) - y) ** 2)))
    with pytest.raises(ValueError, match="Its sizes are"):
        model.use_front(10**6)


def test_exported_python_predicts_as_the_model_does(surface, output):
    model, X, _ = surface
    X = X.astype({"ward": float}).assign(ward=lambda X: X["ward"].where(X.index % 11 > 0, 99))
    module, rows = exported(model), X.to_dict("records")
    methods = ["decision_function", "predict_proba"] if is_classifier(model) else ["predict"]
    with warnings.catch_warnings(action="ignore"):
        for method in methods:
            expected = getattr(model, method)(X)
            assert_allclose([*map(module[method], rows)], expected, atol=1e-9)
            assert_allclose([*map(module[method], X.to_numpy())], expected, atol=1e-9)
        if is_classifier(model):
            assert_array_equal([*map(module["predict"], rows)], model.predict(X))
    nodes = ast.walk(ast.parse(model.equation("python")))
    assert [ast.unparse(n) for n in nodes if isinstance(n, ast.Import | ast.ImportFrom)] == [
        "import math"
    ]


@pytest.mark.parametrize("name", ["memetic-quantity", "memetic-multiclass", "paper-binary"])
def test_sympy_computes_the_same(name, trained, output):
    model, X, _ = trained(name)
    row = X.dropna()[:1]
    values = {column: row[column].item() for column in ("age", "dose", "visits")}
    expressions = model.to_sympy()
    if isinstance(expressions, dict):
        assert list(expressions) == list(model.classes_)
    matrix = sympy.Matrix(
        list(expressions.values()) if isinstance(expressions, dict) else [expressions]
    )
    for symbol in matrix.free_symbols:
        column, _, level = symbol.name.partition("=")
        values.setdefault(symbol.name, int(str(row[column].item()) == level))
    computed = matrix.subs({sympy.Symbol(name): value for name, value in values.items()})
    assert_allclose(np.array(computed, dtype=float).ravel(), output(model, row).ravel())


AWKWARD = [
    "<b>",
    "$x$",
    'a"b',
    "=1+1",
    "'''\n",
    "a\\",
    "\x1b[2J",
    "sum",
    "row",
    "2020",
    "A b",
    "a_b",
]
words = st.sampled_from(AWKWARD) | st.text(min_size=1).filter(str.strip)


@settings(max_examples=15)
@given(st.lists(words, min_size=8, max_size=8, unique=True))
def test_names_and_labels_stay_text(texts):
    first, second, third, target, *levels = texts
    rng = np.random.default_rng(0)
    X = pd.DataFrame({first: rng.normal(size=80), second: rng.normal(size=80)})
    X[third] = pd.Series(levels[:2] * 40, dtype=object)
    positive = X[first] - X[second] + np.tile([1, -1], 40) > 0
    y = pd.Series([levels[2 + each] for each in positive], name=target, dtype=object)
    model = ResponseSurfaceClassifier(degree=1, population_size=4, generations=0, random_state=0)
    module = exported(model.fit(X, y))
    assert [module["predict"](row) for row in X.to_dict("records")] == list(model.predict(X))
    assert not re.search("[\x00-\x09\x0b-\x1f]", model.summary())
    bare = re.sub(r"\\[^a-z]", "", model.equation("latex"))
    assert bare.count("{") == bare.count("}")
    assert not set(bare) & set('$#%<"')


@pytest.mark.parametrize(
    ("name", "factor", "offset"),
    [
        ("memetic-binary", [1e-12, 1e12, 1e-12], 0),
        ("memetic-quantity", [1e12, 1e-12, 1e12], 0),
        ("memetic-quantity", 1, 1e9),
        ("paper-quantity", [1e-12, 1e12, 1e-12], 0),
        ("paper-quantity", 1, 1e9),
    ],
)
def test_units_and_offsets_do_not_matter(name, factor, offset, quick, output):
    model, X, y = quick(name, generations=0 if "memetic" in name else 25)
    if offset and model.method != "paper":  # a logarithm depends on where zero is
        model.set_params(shapes=["linear", "hinge", "step", "levels", "missing"])
    X["dose"] = (X["dose"] + 3) * 50
    plain = output(model.fit(X, y), X)
    X[["age", "dose", "visits"]] = X[["age", "dose", "visits"]] * factor + offset
    model.fit(X, y)
    assert_allclose(output(model, X), plain, rtol=0, atol=1e-5 * plain.std())
    assert_allclose(by_hand(model, X, precision=None), plain, rtol=0, atol=1e-5 * plain.std())
    assert_allclose(by_hand(model, X), plain, rtol=0, atol=1e-3 * plain.std())


def test_a_large_constant_is_printed_with_enough_digits(quick):
    model, X, y = quick("memetic-quantity", generations=0)
    model.fit(X, y + 1e9)
    assert_allclose(by_hand(model, X), model.predict(X), rtol=0, atol=1e-3 * y.std())


def test_a_wrong_format_or_precision_is_refused(trained):
    model, _, _ = trained("memetic-binary")
    with pytest.raises(ValueError, match="Did you mean 'latex'"):
        model.equation("LaTeX")
    with pytest.raises(ValueError, match="precision must be"):
        model.equation(precision=0)


def test_an_exponent_that_the_rows_keep_from_snapping_is_still_printed_as_a_power():
    planets = pd.DataFrame({"a": [0.387, 0.723, 1, 1.524, 5.203, 9.537, 19.19, 30.07]})
    years = pd.Series([0.2408, 0.6152, 1, 1.881, 11.86, 29.46, 84.01, 164.8], name="T")
    model = ResponseSurfaceRegressor(random_state=0).fit(planets, years)
    multiplier, power = map(float, model.equation().removeprefix("T = ").split("·a^"))
    assert multiplier * planets["a"].to_numpy() ** power == pytest.approx(
        model.predict(planets), 1e-3
    )
