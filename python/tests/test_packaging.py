"""What pip installs, and what the package asks of its dependencies."""

import ast
import subprocess
from importlib.metadata import distribution
from pathlib import Path

import nabe

DEPENDENCIES = {"dask", "distributed", "narwhals", "numpy", "pandas", "scipy", "sklearn"}


def test_the_installed_command_is_a_native_program():
    installed = distribution("nabe")
    (command,) = (file.locate() for file in installed.files if file.name in {"nabe", "nabe.exe"})
    content = command.read_bytes()
    # An entry point is a script, or on Windows a launcher with that script at its end.
    assert not content.startswith(b"#!")
    assert b"nabe.__main__" not in content
    assert nabe.__version__.encode() in subprocess.check_output([command, "--version"])


def outside_names(source):
    """The dotted names that a module imports from the dependencies, or reaches through those."""
    nodes, bound = list(ast.walk(ast.parse(source))), {}
    for node in nodes:
        if isinstance(node, ast.Import):
            bound |= {alias.asname or alias.name: alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and not node.level:
            bound |= {a.asname or a.name: f"{node.module}.{a.name}" for a in node.names}
    names = set(bound.values())
    for node in nodes:
        if isinstance(node, ast.Attribute):
            first, rest = ast.unparse(node).split(".", 1)
            if first in bound and rest.replace(".", "_").isidentifier():
                names.add(f"{bound[first]}.{rest}")
    return {name for name in names if name.split(".")[0] in DEPENDENCIES}


def private(names):
    def is_private(part):
        return part.startswith("_") and not part.endswith("__")

    return {name for name in names if any(map(is_private, name.split(".")))}


def test_nothing_private_is_taken_from_a_dependency():
    sample = "import numpy as np\nfrom sklearn.utils._tags import Tags\nnp._core, np.__version__"
    assert private(outside_names(sample)) == {"numpy._core", "sklearn.utils._tags.Tags"}
    sources = Path(nabe.__file__).parent.rglob("*.py")
    names = set().union(*(outside_names(path.read_text("utf-8")) for path in sources))
    assert "sklearn.base.BaseEstimator" in names
    assert private(names) == set()
