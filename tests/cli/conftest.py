import io
import json
import sys
import warnings
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

from evoframe.cli import main
from evoframe.report import canvas

_MODELS = {}


@dataclass
class Ended:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)

    @property
    def table(self):
        assert self.code == 0, self.err
        table = pd.read_csv(io.StringIO(self.out), dtype=object, keep_default_na=False)
        for name in table:
            with suppress(ValueError):  # pandas' own parser may lose the last bit
                table[name] = [float(cell) for cell in table[name]]
        return table.infer_objects()


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    """Run the command line in this process, in an empty folder. Text is split at spaces."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "200")
    monkeypatch.setattr(canvas, "save", lambda *_, **__: None)  # tests/report checks the pictures

    def run(line, *more, stdin=""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        with pytest.raises(SystemExit) as ended, warnings.catch_warnings():
            warnings.simplefilter("default", UserWarning)
            main([*line.split(), *map(str, more)])
        return Ended(ended.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def people(tmp_path):
    """A table, saved as people.csv, in which `bought` follows from `income` and `branch`."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "id": range(1, 121),
            "income": rng.integers(500, 5000, 120),
            "noise": rng.normal(size=120).round(2),
            "branch": rng.choice(["007", "012", "120"], 120),
            "member": rng.choice(["true", "false"], 120),
        }
    )
    score = table["income"] + 2000 * (table["branch"] == "007") + rng.normal(0, 200, 120)
    table["bought"] = np.where(score > 3300, "yes", "no")
    table.to_csv(tmp_path / "people.csv", index=False)
    return table


@pytest.fixture
def fit(cli, people, tmp_path):
    """Save a model of people.csv as model.json. The same flags are fitted only once."""

    def save(flags=""):
        if flags not in _MODELS:
            quick = "--generations 0 --population 6 --folds 0 --out model.json"
            assert cli(f"fit people.csv {flags} {quick}").code == 0
            _MODELS[flags] = (tmp_path / "model.json").read_bytes()
        (tmp_path / "model.json").write_bytes(_MODELS[flags])

    return save
