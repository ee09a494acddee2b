"""The benchmarks run outside CI, so a renaming could break one unseen."""

import importlib
import pkgutil

from tools import benchmarks


def test_every_benchmark_loads():
    found = pkgutil.iter_modules(benchmarks.__path__)
    names = [each.name for each in found if not each.name.startswith("_")]
    assert "leases" in names
    for name in names:
        assert callable(importlib.import_module(f"tools.benchmarks.{name}").measure)
