import itertools

import pandas as pd
import pytest

import evoframe


@pytest.fixture(scope="module")
def oven(tmp_path_factory):
    """A saved quadratic that peaks at heat = 171.3 with the mould "b, new"."""
    runs = itertools.product([150.5, 165.5, 180.5, 195.5], [2, 5, 8], ["a", "b, new", "c"])
    X = pd.DataFrame(runs, columns=["heat", "t=min", "mould"])
    y = 90 - ((X["heat"] - 171.3) / 10) ** 2 + X["t=min"] + 4 * (X["mould"] == "b, new")
    model = evoframe.ResponseSurfaceRegressor(
        degree=2, full_degree=2, generations=0, random_state=0
    )
    path = tmp_path_factory.mktemp("oven") / "model.json"
    evoframe.save(model.fit(X, y.rename("strength")), path)
    return path


def test_it_prints_the_settings_the_interval_and_the_edge(cli, oven):
    ended = cli("optimize", oven)
    assert (ended.code, ended.err) == (0, "")
    assert "Highest predicted strength: 102\n90% prediction interval" in ended.out
    assert "heat   171.3\n" in ended.out and "edge of the range searched: t=min" in ended.out


@pytest.mark.parametrize("to", ["..", ":", ","])
def test_the_flags_are_the_methods_arguments(cli, oven, to):
    line = f"optimize --minimize --json --bounds heat=160{to}175 --fixed t=min=3"
    found = cli(line, oven, "--bounds", "mould=b, new").json
    assert found["x"] == {"heat": 160, "t=min": 3, "mould": "b, new"}
    assert (found["on_edge"], len(found["interval"])) == (["heat"], 2)
    found = cli("optimize --target 93.5 --json --bounds mould=a,c --continuous t=min", oven).json
    assert found["fun"] == pytest.approx(93.5) and found["x"]["mould"] in "ac"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--minimize --target 3", "only one"),
        ("--fixed haet=3", "Did you mean 'heat'"),
        ("--fixed heat", "COLUMN=VALUE"),
        ("--fixed heat=1 --fixed heat=2", "twice"),
        ("--bounds heat=160", "LOW..HIGH"),
        ("--bounds mould=z", "no level 'z'"),
    ],
)
def test_wrong_usage_is_explained(cli, oven, flags, message):
    ended = cli(f"optimize {flags}", oven)
    assert ended.code == 2 and message in ended.err
