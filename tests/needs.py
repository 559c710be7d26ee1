"""What a test may need beyond the package. It skips where that is absent, except in CI."""

import importlib
import os
import shutil
from pathlib import Path

import pytest


def unless(present, reason, switch="CI"):
    if present:
        return
    if os.environ.get(switch):
        pytest.fail(f"CI must not skip: {reason}")
    pytest.skip(reason, allow_module_level=True)


def programs(*names):
    for name in names:
        unless(shutil.which(name), f"{name} is not installed")


def package(name):
    """CI also runs the plain `make test`, which installs no optional package, so those have a switch of their own."""
    unless(importlib.util.find_spec(name), f"{name} is not installed", "CI_EXTRAS")
    return importlib.import_module(name)


def data(relative=""):
    folder = os.environ.get("ECHOMOTE_DATA")
    unless(folder and (Path(folder) / relative).exists(), f"ECHOMOTE_DATA does not hold {relative or 'data'}")
    return Path(folder) / relative
