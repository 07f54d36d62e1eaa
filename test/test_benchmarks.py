"""The benchmarks are too long for the tests, but they must keep up with the package's names."""

import importlib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
MODULES = [
    ".".join(path.relative_to(ROOT).with_suffix("").parts)
    for path in sorted(ROOT.glob("benchmarks/*/*.py"))
]


@pytest.mark.parametrize("name", MODULES)
def test_a_benchmark_imports_and_says_what_it_is(name):
    try:
        module = importlib.import_module(name)
    except ModuleNotFoundError as error:
        if error.name.partition(".")[0] in ("ingp_ros", "benchmarks"):
            raise
        pytest.skip(f"needs {error.name}")
    assert module.__doc__
