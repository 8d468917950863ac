import csv
import io
import re

import pytest
from markdown_it import MarkdownIt
from sklearn.datasets import make_classification
from sklearn.neighbors import KNeighborsClassifier

from evoframe.data.write import is_plot
from evoframe.study import compare

NAMES = ["<b>", "$x$", 'a"b', "=1+1", "a|b_&\\"]


@pytest.fixture(scope="module")
def study():
    models = {name: KNeighborsClassifier(1 + 4 * place) for place, name in enumerate(NAMES)}
    datasets = {name: make_classification(60, 4, random_state=len(name)) for name in NAMES[2:4]}
    return compare(models, datasets, folds=3)


def test_the_csv_is_tidy_and_runs_no_formula(study):
    rows = list(csv.DictReader(io.StringIO(study.to_csv())))
    assert len(rows) == 5 * 2 * 3
    assert {row["model"] for row in rows} == {"<b>", "$x$", 'a"b', "'=1+1", "a|b_&\\"}
    assert [float(row["error"]) for row in rows] == study.cells["error"].tolist()


def test_markdown_tables_keep_names_as_text_and_stress_the_best(study):
    html = MarkdownIt().enable("table").render(study.to_markdown())
    assert "<td>&lt;b&gt;</td>" in html
    assert "<td>a|b_&amp;\\</td>" in html
    assert f"<strong>{study.table().mean().min():.4f}</strong>" in html


def test_latex_rows_have_as_many_cells_as_columns(study):
    tables = re.findall(r"\\begin\{tabular\}\{(\w+)\}(.*?)\\end", study.to_latex(), re.DOTALL)
    assert len(tables) == 14
    for columns, body in tables:
        rows = [line for line in body.splitlines() if line.endswith(r"\\")]
        assert {len(re.findall(r"(?<!\\)&", row)) for row in rows} == {len(columns) - 1}
    assert not re.search(r"(?<!\\)\$", study.to_latex())


def test_every_file_is_written_and_the_page_stands_alone(study, tmp_path, undrawn):
    written = study.write(tmp_path / "new" / "folder")
    assert set(written) == set(written[0].parent.iterdir())
    links = re.findall(r"\]\((.*?)\)", written[0].with_suffix(".md").read_text("utf-8"))
    assert set(links) == {path.name for path in written if path.suffix == ".png"}
    page = written[0].read_text("utf-8")
    assert "<b>" not in page
    assert set(re.findall(r'(?:src|href)="(\w+):', page)) == {"data"}
    assert all(part in page for part in ("Friedman", "Wilcoxon", "Critical-difference"))


def test_names_that_look_like_mathematics_are_drawn_as_text(tmp_path):
    models = {r"$\nonsense{$": KNeighborsClassifier()}
    data = make_classification(30, 4, random_state=0)
    written = compare(models, {"$^$": data}, repeats=1).write(tmp_path)
    assert sum(map(is_plot, written)) == 3


def test_a_mistyped_measure_gets_a_suggestion(study):
    with pytest.raises(ValueError, match="Did you mean 'S2'"):
        study.ranking("s2")
