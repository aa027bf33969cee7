"""Run the examples in the pages about extending agentzoo, in order, as a reader would."""

import importlib
import inspect
import re
import shlex
from pathlib import Path

import pytest
from conftest import BRIEF

import agentzoo
from agentzoo.registry import WrapperSpec, registry

pytest_plugins = ["installing"]

DOCS = Path(__file__).parents[1] / "docs"
API, OWN_ENVIRONMENT = DOCS / "api.md", DOCS / "own-environment.md"


def blocks(page):
    """Each fenced block's language, the file that its first line names if any, and its text."""
    return re.findall(r"^```(\w+)\n(?:# (\S+\.\w+)\n)?(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


@pytest.fixture
def brief_training(monkeypatch):
    train = agentzoo.train

    def briefly(*arguments, settings=None, **options):
        return train(*arguments, settings=BRIEF | (settings or {}), **options | {"steps": 1100})

    monkeypatch.setattr(agentzoo, "train", briefly)


PAGES = [page for page in (*sorted(DOCS.glob("plugins/*.md")), OWN_ENVIRONMENT, API) if blocks(page)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_examples_run(page, cli, site, tmp_path, brief_training):
    site.add_to_path(tmp_path)
    shared = [block for block in blocks(DOCS / "plugins/index.md") if block[1] == "pyproject.toml"]
    for language, file, text in shared + blocks(page):
        if file:
            Path(file).parent.mkdir(parents=True, exist_ok=True)
            Path(file).write_text(text, encoding="utf-8")
            importlib.invalidate_caches()
        elif language == "sh":
            for program, *arguments in map(shlex.split, text.splitlines()):
                {"agentzoo": cli, "pip": lambda *words: site.install(tmp_path / words[-1])}[program](*arguments)
        else:
            names = {}
            exec(text, names)
            if "test_all" in names:
                names["test_all"]()


def sections():
    return dict(re.findall(r"^## `(\S+)`\n(.*?)(?=^## |\Z)", API.read_text(encoding="utf-8"), re.M | re.S))


@pytest.mark.parametrize("module", sections())
def test_the_reference_covers_every_public_name(module):
    public = getattr(importlib.import_module(module), "__all__", agentzoo._HOMES)
    text = sections()[module] + sections()["agentzoo"]
    assert [name for name in public if not re.search(rf"`{name}\b", text)] == []


@pytest.mark.parametrize("module", sections())
def test_the_references_signatures_are_the_real_ones(module):
    for name, listed in re.findall(r"^\| `(\w+)(?:\((.*?)\))?`", sections()[module], re.M):
        if module == "agentzoo" and name in ("Agent", *dir(agentzoo.Agent), *agentzoo.Agent.__dataclass_fields__):
            continue
        found = getattr(importlib.import_module(module), name)
        if listed:
            assert listed.replace("*, ", "").split(", ") == list(inspect.signature(found).parameters), name


def test_every_built_in_wrapper_is_documented():
    text = OWN_ENVIRONMENT.read_text(encoding="utf-8")
    ours = (spec.name for spec in registry().all(WrapperSpec) if spec.target.startswith("agentzoo_plugins"))
    assert [name for name in ours if f"| `{name}` |" not in text] == []
