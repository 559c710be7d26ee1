import numpy as np
import pytest
from strategies import waves


@pytest.fixture
def small_batches(monkeypatch):
    """A few hundred recordings then take the path of millions."""
    monkeypatch.setattr("echomote.training.pooled.examples.SAMPLE_RECORDINGS", 60)
    monkeypatch.setattr("echomote.engine.recordings.BATCH_RECORDINGS", 50)


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    """A folder a class, with a file a recording."""
    root = tmp_path_factory.mktemp("recordings")
    for number, (recording, label) in enumerate(zip(*waves(150), strict=True)):
        path = root / f"class{label}" / f"{number:03}.csv"
        path.parent.mkdir(exist_ok=True)
        np.savetxt(path, recording, fmt="%.4f", delimiter=",", header="ax,ay,az", comments="")
    return root
