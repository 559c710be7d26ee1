import os
import sys
from pathlib import Path

# Tests that run `echomote` as a user would must find this environment's, activated or not.
os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"


def pytest_collection_modifyitems(items):
    """The estimators do not claim array API support, so scikit-learn's check of it could only skip."""
    items[:] = [item for item in items if "check_array_api_input" not in item.name]
