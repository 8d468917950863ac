"""Build the project, and use it from an environment that has never seen the checkout."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
LITTER = (".*", "__pycache__", "*.egg-info", "build", "dist")
INSTALL = "-m pip install -q --no-index --no-deps --no-build-isolation --ignore-installed"


def call(*words, cwd, code=0):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    ended = subprocess.run(words, cwd=cwd, env=environment, capture_output=True, encoding="utf-8")
    assert ended.returncode == code, ended.stdout + ended.stderr
    return ended


class Environment:
    """Sees the dependencies of the one that runs the tests, but not its editable evoframe."""

    def __init__(self, folder, package):
        self.folder = folder
        venv.create(folder / "env", symlinks=True)
        (self.site,) = folder.glob("env/lib/python*/site-packages")
        (self.site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
        self.install(package)

    def run(self, program, *words, code=0):
        return call(self.folder / "env/bin" / program, *words, cwd=self.folder, code=code)

    def install(self, package):
        self.run("python", *INSTALL.split(), package)

    def evoframe(self, line, code=0):
        return self.run("evoframe", *line.split(), code=code)


def package_files(parent):
    return {
        Path(folder, name).relative_to(parent).as_posix()
        for folder, _, names in os.walk(parent / "evoframe", followlinks=True)
        for name in names
        if "__pycache__" not in folder
    }


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    copy = tmp_path_factory.mktemp("source") / "project"
    shutil.copytree(ROOT, copy, symlinks=True, ignore=shutil.ignore_patterns(*LITTER))
    git = ("git", "-c", "user.name=test", "-c", "user.email=test@localhost")
    for line in ("init -q", "add .", "commit -q --no-gpg-sign -m snapshot"):
        call(*git, *line.split(), cwd=copy)
    return copy


@pytest.fixture(scope="module")
def wheel(source):
    # By default this makes the sdist, and the wheel from that.
    call(sys.executable, "-m", "build", "--no-isolation", cwd=source)
    (built,) = source.glob("dist/*.whl")
    return built


@pytest.fixture(scope="module")
def installed(wheel, tmp_path_factory):
    return Environment(tmp_path_factory.mktemp("user"), wheel)


def test_the_wheel_holds_every_source_and_data_file(source, wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = set(archive.namelist())
    assert {name for name in names if ".dist-info/" not in name} == package_files(source)
    assert {"evoframe/py.typed", "evoframe/operators/__init__.py"} <= names
    assert any(name.endswith("LICENSE") for name in names)


def test_the_wheel_runs_outside_the_checkout(installed):
    script = "import evoframe; print(evoframe.operators.__file__)"
    assert Path(installed.run("python", "-c", script).stdout.strip()).is_relative_to(installed.site)
    installed.evoframe("fit iris --folds 0 --generations 1 --out model.json --report page.html")
    assert "setosa" in installed.evoframe("show model.json").stdout
    assert "setosa" in (installed.folder / "page.html").read_text("utf-8")


def test_it_installs_from_a_git_url(source, tmp_path):
    environment = Environment(tmp_path, f"git+{source.as_uri()}")
    assert package_files(environment.site) == package_files(source)
    assert "generations" in environment.evoframe("run sphere --generations 2").stdout


def test_the_extending_page_makes_a_plugin_that_outlives_a_broken_entry_point(installed):
    page = (ROOT / "docs/extending.md").read_text("utf-8")

    def blocks(language):
        return "\n".join(re.findall(f"```{language}\n(.*?)```", page, re.DOTALL))

    (project := installed.folder / "plugin").mkdir()
    (project / "my_parts.py").write_text(blocks("python"), "utf-8")
    # It joins the last table, which is that of the problems.
    (project / "pyproject.toml").write_text(blocks("toml") + 'broken = "no_such_module:part"\n')
    installed.install(project)

    ended = installed.evoframe("list --json")
    listed = json.loads(ended.stdout)
    assert [fault["name"] for fault in listed.pop("broken")] == ["broken"]
    assert "my-parts cannot be loaded" in ended.stderr
    added = {e["name"] for kind in listed.values() for e in kind if e["package"] == "my-parts"}
    assert added == {"cauchy", "nudge", "truncation", "knapsack"}
    lines = re.findall("^evoframe (.*)", blocks("sh"), re.MULTILINE)
    assert len(lines) == 3
    for line in lines:
        installed.evoframe(line)
    assert "no_such_module" in installed.evoframe("run broken", code=1).stderr
