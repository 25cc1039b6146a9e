"""The shape of the package: imports point one way, and all of it ships."""

import ast
import graphlib
import subprocess
import sys
import tomllib
from pathlib import Path

import mcutrain

ROOT = Path(__file__).resolve().parents[1]
LAYERS = [
    *("errors", "progress", "files", "threads", "options"),
    *("program", "model", "data", "metrics", "nn", "quantise", "families", "importers"),
    *("targets", "codegen", "toolchain"),
    *("device", "reporting", "workflows", "estimators", "pytest_plugin", "cli", "__main__"),
]


def imported_modules(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_no_layer_imports_a_later_one():
    upward = []
    for path in set((ROOT / "mcutrain").rglob("*.py")) - {ROOT / "mcutrain" / "__init__.py"}:
        own = LAYERS.index(path.relative_to(ROOT).with_suffix("").parts[1])
        for module in imported_modules(path):
            if module.startswith("mcutrain.") and module.split(".")[1] not in LAYERS[: own + 1]:
                upward.append(f"{path.relative_to(ROOT)} imports {module}")
    assert upward == []


def test_no_modules_import_each_other_in_a_cycle():
    paths = set((ROOT / "mcutrain").rglob("*.py")) - {ROOT / "mcutrain" / "__init__.py"}
    modules = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
        for path in paths
    }
    imports = {
        module: {
            name if name in modules else name.rpartition(".")[0] for name in imported_modules(path)
        }
        for module, path in modules.items()
    }
    assert modules.keys() <= set(graphlib.TopologicalSorter(imports).static_order())


def test_every_package_is_listed_for_the_wheel():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    folders = {path.parent.relative_to(ROOT) for path in (ROOT / "mcutrain").rglob("*.py")}
    assert {".".join(folder.parts) for folder in folders} <= set(listed)


def test_examples_import_only_public_names():
    public = ("mcutrain.estimators", "mcutrain.codegen.c.", "mcutrain.program.")
    private = [
        f"{path.name} imports {module}"
        for path in (ROOT / "examples").rglob("*.py")
        for module in imported_modules(path)
        if module.startswith("mcutrain.")
        and not module.startswith(public)
        and module.removeprefix("mcutrain.") not in mcutrain.__all__
    ]
    assert private == []


def test_every_public_name_resolves_to_a_function_or_class():
    assert all(callable(getattr(mcutrain, name)) for name in mcutrain.__all__)


def test_listing_the_commands_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "mcutrain", "--help"]
    finished = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "deploy" in finished.stdout
    assert "numpy" not in finished.stderr
