"""IntelELM with DE. It pins an old NumPy, so this file runs itself in an environment of its own."""

import json
import subprocess
import sys
import venv
from pathlib import Path

from _common import timed

ENVIRONMENT = Path(__file__).resolve().parents[2] / ".venv-intelelm"


def run_intelelm(splits, population_size, generations):
    """For each (X, y, X to predict), return the seconds, the evaluations and the predictions."""
    python = ENVIRONMENT / ("Scripts" if sys.platform == "win32" else "bin") / "python"
    if not (ready := ENVIRONMENT / ".ready").exists():
        print(f"Installing IntelELM in {ENVIRONMENT}", file=sys.stderr)
        venv.create(ENVIRONMENT, with_pip=True)
        subprocess.run([python, "-m", "pip", "install", "-q", "intelelm==1.3.0"], check=True)
        ready.touch()
    tasks = [[*(part.tolist() for part in split), population_size, generations] for split in splits]
    done = subprocess.run(
        [python, __file__], input=json.dumps(tasks), stdout=subprocess.PIPE, text=True, check=True
    )
    return json.loads(done.stdout.splitlines()[-1])


def _fit(X, y, X_test, population_size, generations):
    import numpy as np
    from intelelm import MhaElmClassifier

    model = MhaElmClassifier(
        layer_sizes=(20,),
        act_name="sigmoid",
        obj_name="AS",  # accuracy
        optim="OriginalDE",
        optim_params={"epoch": generations, "pop_size": population_size, "wf": 0.9, "cr": 0.8},
        lb=-1.0,
        ub=1.0,
        seed=0,
    )
    seconds, _ = timed(model.fit, np.array(X), np.array(y))
    return seconds, population_size * (generations + 1), model.predict(np.array(X_test)).tolist()


if __name__ == "__main__":
    print(json.dumps([_fit(*task) for task in json.load(sys.stdin)]))
