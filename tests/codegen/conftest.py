import sys
from pathlib import Path

# The benchmarks are not installed with the package.
sys.path.append(str(Path(__file__).parents[2]))
