"""Make a plugin package visible to this process, as pip would, for the length of a test."""

import importlib
import sys
import tomllib

import pytest

from agentzoo.registry import registry
from agentzoo.testing import new_plugin


class Site:
    def __init__(self, root):
        self.root, self._folders = root, []

    def install(self, folder):
        project = tomllib.loads((folder / "pyproject.toml").read_text())["project"]
        info = self.root / f"{project['name'].replace('-', '_')}-0.1.dist-info"
        info.mkdir(parents=True)
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {project['name']}\nVersion: 0.1\n")
        points = "".join(f"{name} = {module}\n" for name, module in project["entry-points"]["agentzoo"].items())
        (info / "entry_points.txt").write_text(f"[agentzoo]\n{points}")
        self.add_to_path(folder, self.root)

    def add_to_path(self, *folders):
        self._folders += map(str, folders)
        sys.path[:0] = map(str, folders)
        importlib.invalidate_caches()
        registry.cache_clear()

    def install_files(self, name, files):
        """The package `name`, whose module of that name holds `files`."""
        folder = self.root / "sources" / name
        for relative, text in files.items():
            (folder / name / relative).parent.mkdir(parents=True, exist_ok=True)
            (folder / name / relative).write_text(text)
        (folder / "pyproject.toml").write_text(f'[project]\nname = "{name}"\nentry-points.agentzoo.{name} = "{name}"')
        self.install(folder)

    def install_template(self, name, kind, edits=None):
        """What `plugins new` writes, with each key of `edits` replaced by its value."""
        folder = new_plugin(name, kind, self.root / "sources" / name)
        for old, new in (edits or {}).items():
            (path,) = (path for path in folder.glob("agentzoo_*/*.py") if old in path.read_text())
            path.write_text(path.read_text().replace(old, new))
        self.install(folder)

    def uninstall_all(self):
        for name, module in list(sys.modules.items()):
            if str(getattr(module, "__dict__", {}).get("__file__")).startswith(tuple(self._folders)):
                del sys.modules[name]
        sys.path[:] = [entry for entry in sys.path if entry not in self._folders]
        registry.cache_clear()


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path / "site")
    yield site
    site.uninstall_all()
