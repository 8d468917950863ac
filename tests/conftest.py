import gc
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# Two test workers share two cores, and plots need no screen.
for variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"):
    os.environ.setdefault(variable, "1")
os.environ.setdefault("MPLBACKEND", "Agg")

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[*HealthCheck]
)
settings.load_profile("seeded")


def pytest_collection_finish():
    """Spare the garbage collector from walking the libraries and the tests again and again."""
    gc.freeze()


@pytest.fixture(scope="session")
def paper_data():
    """The folder of the papers' data sets, which the repository doesn't hold."""
    folder = os.environ.get("EVOFRAME_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("EVOFRAME_DATA does not point at the papers' data sets")
    return Path(folder)
