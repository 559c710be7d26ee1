"""Runs every benchmark, one after another, and writes its tables and plots into the docs."""

import shutil
import subprocess
import sys

from benchmarks import common

RUNS = (
    "speed",
    "reading",
    "scale",
    "accuracy",
    "chips",
    "kernels",
    "budgets",
    "costs",
    "wild",
    "front_ends",
    "sound",
    "events",
    "perceptron",
    "perceptron --plots",
    "regression",
    "teaching",
    "comparison",
)

if __name__ == "__main__":
    data = common.parser(__doc__).parse_args().data
    for results in common.CACHE.glob("peers/echomote-*"):  # of an earlier product
        shutil.rmtree(results)
    for run in RUNS:
        name, *flags = run.split()
        command = [sys.executable, "-m", f"benchmarks.{name}", *flags, "--data", str(data), "--publish"]
        subprocess.run(command, cwd=common.ROOT, check=True)
