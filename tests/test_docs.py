import doctest
import pkgutil
import re
import runpy
from importlib import import_module
from pathlib import Path

import pytest

import evoframe
from evoframe.operators.registry import OPERATORS
from evoframe.operators.strategies.registry import STRATEGIES

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FENCED = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
LINK = re.compile(r"""\]\(([^)\s]+)[^)]*\)|(?:src|href)=["']([^"']+)""")


def python_of(page):
    """The page's Python blocks as one script, in which each line keeps its number."""
    text, lines = page.read_text("utf-8"), []
    for block in FENCED.finditer(text):
        if block[2] == "python":
            lines += [""] * (text.count("\n", 0, block.start(3)) - len(lines))
            lines += [line.removeprefix(block[1]) for line in block[3].splitlines()]
    return "\n".join(lines)


def prose_of(page):
    return FENCED.sub("", page.read_text("utf-8"))


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def modules_with_examples():
    names = (found.name for found in pkgutil.walk_packages(evoframe.__path__, "evoframe."))
    sources = {name: ROOT / f"{name.replace('.', '/')}.py" for name in names}
    return [name for name, path in sources.items() if path.exists() and b">>>" in path.read_bytes()]


@pytest.mark.parametrize("page", [*filter(python_of, PAGES)], ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("EVOFRAME_DATA", raising=False)
    script = tmp_path / f"{page.name}.py"
    script.write_text(python_of(page), "utf-8")
    runpy.run_path(str(script), run_name="__main__")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_lead_somewhere(page):
    for link in map("".join, LINK.findall(re.sub("`[^`\n]*`", "", prose_of(page)))):
        if not re.match(r"\w+:", link):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            assert target.exists(), link
            assert not anchor or anchor in anchors_of(target), link


@pytest.mark.parametrize("name", modules_with_examples())
def test_docstring_examples(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    failed, tried = doctest.testmod(import_module(name), optionflags=doctest.NORMALIZE_WHITESPACE)
    assert tried
    assert not failed


def test_the_toolbox_page_names_every_operator_and_strategy():
    text = (ROOT / "docs/toolboxes.md").read_text("utf-8")
    assert not [
        name for name in OPERATORS.built_in | STRATEGIES.built_in if f"`{name}`" not in text
    ]


def test_the_readme_shows_what_its_example_prints(capsys):
    exec(python_of(PAGES[0]), {})
    blocks = FENCED.finditer(PAGES[0].read_text("utf-8"))
    shown = next(block[3] for block in blocks if block[2] == "text")
    printed, number = capsys.readouterr().out, re.compile(r"\d+\.?\d*")
    assert number.sub("#", printed) == number.sub("#", shown)
    # Another machine may round differently.
    expected = pytest.approx([float(digits) for digits in number.findall(shown)], rel=0.02)
    assert [float(digits) for digits in number.findall(printed)] == expected
