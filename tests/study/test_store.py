import json
import shutil
import subprocess
import sys
import threading
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import clone
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC

from evoframe.study import compare, load
from evoframe.study.fingerprint import fingerprint, ignoring_side_effects

FIXTURE = Path(__file__).parents[1] / "fixtures" / "cells-v1"


@pytest.fixture
def reused(tmp_path):
    """Run a study on one store, and say how many cells came from it."""

    def run(models, data, **options):
        seen = []
        options = options if "folds" in options else {"repeats": 2, **options}
        compare(models, {"d": data}, store=tmp_path, progress=seen.append, **options)
        return seen[0].reused

    return run


def defined(source, name="f"):
    namespace = {"__name__": "__main__"}
    exec(source, namespace)
    return namespace[name]


def test_a_rerun_gives_the_same_table_and_does_only_what_is_missing(data, models, reused, tmp_path):
    first = compare(models, {"d": data}, repeats=2, store=tmp_path)
    again = compare(models, {"d": data}, repeats=2, store=tmp_path)
    pd.testing.assert_frame_equal(first.cells, again.cells, check_exact=True)
    assert reused({"renamed": models["tree"], "new": SVC()}, data, repeats=3) == 2


def test_an_interrupted_study_keeps_its_finished_cells(data, models, reused, tmp_path):
    def interrupt(status):
        if status.done == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        compare(models, {"d": data}, store=tmp_path, progress=interrupt)
    assert reused(models, data) == 3


def test_changed_data_or_protocol_reuses_nothing(data, models, reused):
    X, y = data
    reused(models, data)
    nudged = X.copy()
    nudged[50, 2] = np.nextafter(nudged[50, 2], 9)
    assert reused(models, (nudged, y)) == 0
    assert reused(models, (X, np.roll(y, 1))) == 0
    for options in ({"seed": 1}, {"test_size": 0.3}, {"folds": 2}):
        assert reused(models, data, **options) == 0


def test_a_failed_cell_is_tried_again(data, reused):
    for _ in range(2):
        with pytest.warns(UserWarning, match="failed"):
            assert reused([SVC(C=-1)], data) == 0


CLASS = """
from sklearn.naive_bayes import GaussianNB
SHIFT = {shift}
FITS = []
class f(GaussianNB):
    power = {power}
    fits = 0
    def fit(self, X, y):
        FITS.append(1)
        f.fits += 1
        return super().fit(X ** self.power + SHIFT * {factor}, y)
"""


@pytest.mark.parametrize(
    "variant",
    [
        lambda v: make_pipeline(FunctionTransformer(), SVC(C=v)),
        lambda v: GridSearchCV(SVC(), {"C": np.r_[np.ones(2000), v, np.ones(2000)]}),
        lambda v: GridSearchCV(SVC(), {}, cv=KFold(v + 1)),
        lambda v: SVC(random_state=np.random.RandomState(v)),
        lambda v: LogisticRegression(class_weight={0: v}),
        lambda v: FunctionTransformer().set_output(transform=["default", "pandas"][v - 1]),
        lambda v: FunctionTransformer([np.sin, np.cos][v - 1]),
        lambda v: FunctionTransformer(partial(np.round, decimals=v)),
        lambda v: FunctionTransformer(lambda X: X * v),
        lambda v: FunctionTransformer(lambda X, scale=v: X * scale),
        lambda v: FunctionTransformer(defined(f"f = lambda X: X * {v}")),
        lambda v: FunctionTransformer(defined(f"K = [{v}]\ndef f(X): return [x * K for x in X]")),
        lambda v: FunctionTransformer(defined(f"def g(): return {v}\ndef f(X): return f(g())")),
        lambda v: defined(CLASS.format(shift=v, power=1, factor=1))(),
        lambda v: defined(CLASS.format(shift=1, power=v, factor=1))(),
        lambda v: defined(CLASS.format(shift=1, power=1, factor=v))(),
        lambda v: pd.DataFrame({"a": pd.Series([[1, "1"][v - 1], "x"], dtype=object)}),
        lambda v: pd.DataFrame({"a": pd.Categorical([1, 2], [[1, 2], [2, 1]][v - 1])}),
        lambda v: pd.DataFrame({"a": [1, 2]}, dtype=["int64", "category"][v - 1]),
        lambda v: pd.DataFrame({f"a{v}": [1, 2]}),
    ],
)
def test_a_fingerprint_follows_every_setting_and_nothing_else(variant):
    assert fingerprint(variant(1)) == fingerprint(variant(1)) != fingerprint(variant(2))


def test_a_web_of_functions_is_read_once():
    calls = "".join(f"def f{i}(): return f{i + 1}() + f{i + 2}()\n" for i in range(60))
    ends = (f"{calls}f60 = f61 = lambda: {value}" for value in (1, 2))
    assert len({fingerprint(defined(source, "f0")) for source in ends}) == 2


def test_a_class_that_counts_its_fits_keeps_its_cells(data, reused):
    counting = defined(CLASS.format(shift=0, power=1, factor=1))
    assert [reused([counting()], data) for _ in range(2)] == [0, 2]
    assert [reused([counting(var_smoothing=v)], data) for v in (0.1, 1e-9, 0.1)] == [0, 2, 2]
    assert counting.fits == 4
    counting.power = 2
    assert reused([counting()], data) == 0


@pytest.mark.slow
def test_fingerprints_are_the_same_in_another_process():
    source = "f = lambda X: ({'a', 'b', 'c', 'd'} & X, X in {'e', 'f', 'g'})"
    script = (
        f"{source}\nfrom evoframe.study.fingerprint import fingerprint\n"
        "from sklearn.svm import SVC\nprint(fingerprint(SVC(kernel=f, class_weight={*'xyz'})))"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert printed.strip() == fingerprint(clone(SVC(kernel=defined(source), class_weight={*"xyz"})))


def test_a_model_that_cannot_be_described_runs_without_the_store(data, reused):
    lock = threading.Lock()
    model = make_pipeline(FunctionTransformer(lambda X: X + lock.locked()), SVC())
    for _ in range(2):
        with pytest.warns(UserWarning, match="not stored"):
            assert reused([model], data) == 0


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[:40],
        lambda text: "[]",
        lambda text: text.replace('"key": "', '"key": "0'),
        lambda text: text.replace('"confusion": [[', '"confusion": [[1, '),
        lambda text: text.replace('"size_unit"', '"unit"'),
    ],
)
def test_a_damaged_cell_runs_again(data, reused, tmp_path, damage):
    reused(models := [DummyClassifier()], data)
    path = min(tmp_path.iterdir())
    path.write_text(damage(path.read_text()))
    with pytest.warns(UserWarning, match="damaged"):
        assert reused(models, data) == 1
    assert reused(models, data) == 2


def test_a_newer_cell_is_refused_and_kept(data, models, reused, tmp_path):
    reused(models, data)
    path = min(tmp_path.iterdir())
    path.write_text(json.dumps(json.loads(path.read_text()) | {"version": 99}))
    with pytest.raises(ValueError, match="Upgrade evoframe"):
        reused(models, data)
    assert json.loads(path.read_text())["version"] == 99


def test_an_unusable_folder_is_found_first(data, models, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(OSError, match="as a folder"):
        compare(models, {"d": data}, store=tmp_path / "file")


def test_version_1_still_opens(tmp_path, monkeypatch):
    """The fixture is what version 0.1.0 stored. Its keys cover the models' package's version."""
    for module in (sklearn, sklearn.base):
        monkeypatch.setattr(module, "__version__", "1.6.0")
    rows = np.arange(40)
    X = pd.DataFrame({"x": rows / 4, "kind": (rows % 3).astype(float)})
    store, seen = shutil.copytree(FIXTURE, tmp_path / "cells"), []
    options = {"folds": 2, "store": store, "progress": seen.append}
    classes = compare([DummyClassifier()], {"d": (X, rows % 4 == 0)}, **options)
    numbers = compare([DummyRegressor()], {"d": (X.to_numpy(), rows * 0.5)}, **options)
    assert [(status.reused, status.total) for status in seen] == [(2, 2), (2, 2)]
    assert classes.cells["C"].tolist() == [0.75, 0.75]
    assert numbers.cells["rmse"].between(5, 7).all()


def test_the_measures_of_version_1_are_read_back():
    classifier, regressor = load(FIXTURE).cells.query("size > 0").sort_values("C").iloc
    assert (classifier["C"], classifier["size"]) == (pytest.approx(72 / 75), 15)
    assert (regressor["r2"], regressor["size"]) == (pytest.approx(0.3594, abs=1e-4), 11)


def test_the_cells_of_release_0_2_open_as_the_tables_that_it_wrote():
    stored = load(folder := FIXTURE.with_name("study-0.2"))
    runs = stored.runs.assign(value=stored.runs["cost"].fillna(stored.runs["hypervolume"]))
    for table, name, least in ((stored.cells, "cells.csv", 16), (runs, "runs.csv", 12)):
        written = pd.read_csv(folder / name).drop(columns=["warning", "size_unit"], errors="ignore")
        written = written.sort_values(list(written.columns[:3]), ignore_index=True)
        shared = written.columns.intersection(table.columns)
        assert len(shared) >= least
        pd.testing.assert_frame_equal(table[shared], written[shared], check_dtype=False)
    last = stored.curves.groupby("key")["cost"].last().dropna()
    assert last.to_dict() == stored.runs.set_index("key")["cost"].dropna().to_dict()


def test_a_folder_without_cells_is_refused(tmp_path):
    with pytest.raises(FileNotFoundError, match="no stored cells"):
        load(tmp_path)


@pytest.mark.parametrize("kind", ["list", "dict.fromkeys", "set", "np.array"])
@pytest.mark.parametrize("changed", ["outer", "inner"])
def test_a_container_that_a_class_reads_is_a_setting_and_one_that_it_fills_is_not(kind, changed):
    def define(outer=1, inner=1):
        scope = {"np": np, "__name__": "mine"}
        source = f"""
GRID, LOG = {kind}([{outer}]), []
class Model:
    sizes, counts = {kind}([{inner}]), {{"fit": 0}}
    def fit(self):
        LOG.append(self)
        self.counts["fit"] += 1
        return GRID, self.sizes
"""
        exec(source, scope)
        return scope["Model"]()

    with ignoring_side_effects([used := define()]):
        used.fit()
    assert fingerprint(used) == fingerprint(define()) != fingerprint(define(**{changed: 2}))
