import hashlib
import http.server
import socket
import threading

import pytest

from evoframe import load_dataset
from evoframe.data import read

# Rows, inputs and class counts.
PAPERS = {
    "breast-cancer": (286, 9, [201, 85]),
    "cancer": (699, 9, [458, 241]),
    "german": (1000, 20, [700, 300]),
    "german-numeric": (1000, 24, [700, 300]),
    "glass": (214, 9, [76, 70, 29, 17, 13, 9]),
    "haberman": (306, 3, [225, 81]),
    "heart": (270, 13, [150, 120]),
    "heart-c": (303, 13, [165, 138]),
    "hepatitis": (155, 19, [123, 32]),
    "liver": (345, 6, [200, 145]),
    "pima": (768, 8, [500, 268]),
    "segmentation": (2310, 19, [330] * 7),
    "sick": (3772, 29, [3541, 231]),
    "vehicle": (846, 18, [218, 217, 212, 199]),
    "vote": (435, 16, [267, 168]),
}
TOY = b"@relation toy\n@attribute x real\n@attribute y {a,b}\n@data\n1,a\n2,b\n"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", PAPERS)
def test_the_papers_sets_have_their_published_shapes(paper_data, name):
    entry = read._catalogue()[name]
    digest = hashlib.sha256((paper_data / entry["file"]).read_bytes()).hexdigest()
    assert entry["checksum"] == f"sha256:{digest}"
    X, y = load_dataset(name)
    assert (*X.shape, y.value_counts().tolist()) == PAPERS[name]
    assert y.name and y.name not in X


def test_habermans_year_is_a_number_and_other_nominal_inputs_are_categories(paper_data):
    assert [dtype.kind for dtype in load_dataset("haberman")[0].dtypes] == ["i"] * 3
    assert (load_dataset("breast-cancer")[0].dtypes == "category").all()


@pytest.mark.parametrize(
    ("name", "shape", "n_classes"),
    [
        ("iris", (150, 4), 3),
        ("wine", (178, 13), 3),
        ("wdbc", (569, 30), 2),
        ("digits", (1797, 64), 10),
    ],
)
def test_bundled_classes(name, shape, n_classes):
    X, y = load_dataset(name)
    assert (X.shape, len(y.cat.categories)) == (shape, n_classes)


def test_diabetes_is_a_quantity_in_its_own_units():
    X, y = load_dataset("diabetes")
    assert (X["age"].max(), y.max()) == (79, 346)


def test_a_mistyped_name_gets_a_suggestion():
    with pytest.raises(ValueError, match="Did you mean 'haberman'"):
        load_dataset("habermann")


@pytest.fixture
def offer(monkeypatch, tmp_path):
    """Make the catalogue one toy set at a loopback port, with an empty cache."""
    monkeypatch.setenv("EVOFRAME_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("EVOFRAME_DATA", raising=False)

    def at(port):
        checksum = f"sha256:{hashlib.sha256(TOY).hexdigest()}"
        entry = {
            "file": "toy.arff",
            "address": f"http://127.0.0.1:{port}/toy",
            "checksum": checksum,
        }
        monkeypatch.setattr(read, "_catalogue", lambda: {"toy": entry})

    return at


@pytest.fixture
def server(offer):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.server.n_requests += 1
            self.send_response(200)
            self.end_headers()
            self.wfile.write(self.server.content)

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as running:
        running.n_requests, running.content = 0, TOY
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        offer(running.server_port)
        yield running
        running.shutdown()


def test_a_set_is_downloaded_once_and_again_if_the_cache_is_damaged(server, tmp_path):
    assert load_dataset("toy")[1].tolist() == load_dataset("toy")[1].tolist() == ["a", "b"]
    assert server.n_requests == 1
    (tmp_path / "cache" / "toy.arff").write_bytes(TOY[:-4])
    assert len(load_dataset("toy")[1]) == 2
    assert server.n_requests == 2


def test_a_download_with_another_checksum_is_not_kept(server, tmp_path):
    server.content = TOY + b"3,a\n"
    with pytest.raises(OSError, match="checksum is wrong"):
        load_dataset("toy")
    assert not list((tmp_path / "cache").iterdir())


def test_the_data_folder_comes_before_a_download(server, tmp_path, monkeypatch):
    monkeypatch.setenv("EVOFRAME_DATA", str(tmp_path))
    (tmp_path / "toy.arff").write_bytes(TOY + b"3,a\n")
    assert len(load_dataset("toy")[1]) == 3
    assert server.n_requests == 0


@pytest.mark.parametrize("listens", [False, True], ids=["refused", "silent"])
def test_without_an_answer_the_error_says_which_file_to_put_where(offer, monkeypatch, listens):
    monkeypatch.setattr(read, "_TIMEOUT", 0.1)
    with socket.socket() as dead_end:
        dead_end.bind(("127.0.0.1", 0))
        if listens:
            dead_end.listen()
        offer(dead_end.getsockname()[1])
        with pytest.raises(OSError, match=r"Save http.*toy\.arff.*EVOFRAME_DATA"):
            load_dataset("toy")
