import warnings

import pytest


@pytest.fixture
def write(tmp_path):
    """Save text or bytes as a file, and return its path."""

    def save(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return str(path)

    return save


@pytest.fixture
def heard():
    """Call a function, and return its result and the text of its warnings."""

    def call(function, *arguments, **options):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            result = function(*arguments, **options)
        return result, "\n".join(str(warning.message) for warning in caught)

    return call


@pytest.fixture
def wild(paper_data):
    if not (paper_data.parent / "wild").is_dir():
        pytest.skip("there is no folder of users' files beside EVOFRAME_DATA")
    return paper_data.parent / "wild"
