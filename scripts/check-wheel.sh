#!/bin/sh
# Builds a wheel from the source archive, installs it alone, and runs the demo outside the checkout.
# With --lowest, it builds and runs on the lowest version of each dependency that pyproject.toml allows.
set -eu
checkout="$(cd "$(dirname "$0")/.." && pwd)"
python="${PYTHON:-$checkout/.venv/bin/python}"
work="$(mktemp -d)"
trap 'rm -rf "$work"' EXIT
cd "$work"

: >versions.txt
if [ "${1:-}" = --lowest ]; then
    "$python" - "$checkout/pyproject.toml" >versions.txt <<'LOWEST'
import pathlib, sys, tomllib

project = tomllib.loads(pathlib.Path(sys.argv[1]).read_text())
for requirement in project["build-system"]["requires"] + project["project"]["dependencies"]:
    name, lowest = requirement.split(">=")
    print(f"{name}=={lowest}")
LOWEST
fi

"$python" -m build --dependency-constraints-txt versions.txt --outdir dist "$checkout" >build.log 2>&1 ||
    { cat build.log; exit 1; }
"$python" -m venv venv
venv/bin/pip install --quiet --no-compile --constraint versions.txt dist/*.whl
venv/bin/echomote demo --json >demo.json
venv/bin/python - <<'CHECK'
import json, pathlib

demo = json.loads(pathlib.Path("demo.json").read_text())
assert demo["engine"] != "numpy", "the wheel's native engine did not load"
assert demo["passed"] and demo["mismatches"] == 0 and demo["accuracy"] >= 0.98, demo
print(f"The wheel runs the demo on the {demo['engine']} engine: {demo['accuracy']:.1%}.")
CHECK
