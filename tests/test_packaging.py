"""What a fresh process sees. scripts/check-wheel.sh checks a built wheel."""

import importlib.metadata
import importlib.util
import subprocess
import sys

import needs

import echomote as em


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)


def test_help_imports_no_heavy_library():
    code = "import sys, echomote.cli as c; c.main(['--help']); c.main(['train', '-h']); print(*sys.modules)"
    modules = python(code).stdout.splitlines()[-1].split()
    assert "typer" in modules and not {"sklearn", "optuna", "pandas", "matplotlib", "numpy"} & set(modules)


def test_the_version_is_the_package_s_and_names_the_engine():
    version = importlib.metadata.version("echomote")
    result = subprocess.run([sys.executable, "-m", "echomote", "--version"], capture_output=True, text=True)
    assert result.stdout == f"echomote {version} (engine: {em.engine_name()})\n"


def test_the_native_engine_was_built():
    needs.unless(importlib.util.find_spec("echomote._native"), "the native kernels are not built")
    assert (
        python("import echomote.engine as engine; print(engine.available_engines()[0])").stdout != "numpy\n"
    )


def test_without_the_extension_it_says_so():
    result = python(
        "import sys, echomote.cli as cli; sys.modules['echomote._native'] = None; cli.main(['--version'])"
    )
    assert "engine: numpy" in result.stdout and "slower NumPy engine" in result.stderr
