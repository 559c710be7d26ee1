"""Runs pytest on the extension that `make sanitize` built, in the place of the installed one."""

import importlib.util
import sys
from pathlib import Path

import pytest

folder, *arguments = sys.argv[1:]
built = next(Path(folder).glob("_native*.so"), None)
if built is None or b"__asan_report_load" not in built.read_bytes():
    sys.exit(f"{folder} holds no extension built with AddressSanitizer.")
spec = importlib.util.spec_from_file_location("echomote._native", built)
sys.modules[spec.name] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(sys.modules[spec.name])
# The sanitizer reports on the real standard error, and then ends the process.
sys.exit(pytest.main(["--capture=sys", *arguments]))
