import doctest
import pkgutil
import re
import sys
import textwrap
from importlib import import_module
from pathlib import Path
from types import ModuleType

import pytest

import evoframe
from evoframe.core.operator import Operator
from evoframe.operators.composition import OPERATORS
from evoframe.operators.strategies.registry import STRATEGIES

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))]
FENCED = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
LINK = re.compile(r"""\]\(([^)\s]+)[^)]*\)|(?:src|href)=["']([^"']+)""")


def examples_of(page):
    """Each Python block, padded to keep its line numbers, and the output shown right after it."""
    text = page.read_text("utf-8")
    blocks = list(FENCED.finditer(text))
    examples = []
    for block, after in zip(blocks, [*blocks[1:], None], strict=False):
        if block[2] == "python":
            code = "\n" * text.count("\n", 0, block.start(3)) + textwrap.dedent(block[3])
            shown = after and after[2] == "text" and not text[block.end() : after.start()].strip()
            examples.append((code, textwrap.dedent(after[3]) if shown else None))
    return examples


def assert_same_output(printed, shown):
    number = re.compile(r"\d+\.?\d*(?:e[-+]?\d+)?")
    assert number.sub("#", printed).split() == number.sub("#", shown).split(), printed
    # Another machine may round differently.
    expected = pytest.approx([float(digits) for digits in number.findall(shown)], rel=0.02)
    assert [float(digits) for digits in number.findall(printed)] == expected, printed


def prose_of(page):
    return FENCED.sub("", page.read_text("utf-8"))


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def modules_with_examples():
    names = (found.name for found in pkgutil.walk_packages(evoframe.__path__, "evoframe."))
    sources = {name: ROOT / f"{name.replace('.', '/')}.py" for name in names}
    return [name for name, path in sources.items() if path.exists() and b">>>" in path.read_bytes()]


@pytest.mark.parametrize("page", [*filter(examples_of, PAGES)], ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("EVOFRAME_DATA", raising=False)
    script = ModuleType("__main__")
    monkeypatch.setitem(sys.modules, "__main__", script)
    for code, shown in examples_of(page):
        exec(compile(code, str(page), "exec"), vars(script))
        printed = capsys.readouterr().out
        if shown is not None:
            assert_same_output(printed, shown)


@pytest.mark.parametrize("printed", ["best 2.5 of 10", "worst 2.0 of 10", "best 2.0"])
def test_other_output_is_noticed(printed):
    assert_same_output("best 2.01 of 10", "best 2.0 of 10")
    with pytest.raises(AssertionError):
        assert_same_output(printed, "best 2.0 of 10")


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
    module = import_module(name)
    # doctest looks into functions and classes, and an operator is neither.
    own = [v for v in vars(module).values() if isinstance(v, Operator) and v.__module__ == name]
    monkeypatch.setattr(module, "__test__", {v.__name__: v.__doc__ or "" for v in own}, False)
    failed, tried = doctest.testmod(module, optionflags=doctest.NORMALIZE_WHITESPACE)
    assert tried
    assert not failed


def test_the_toolbox_page_names_every_operator_and_strategy():
    text = (ROOT / "docs/toolboxes.md").read_text("utf-8")
    assert not [
        name for name in OPERATORS.built_in | STRATEGIES.built_in if f"`{name}`" not in text
    ]
