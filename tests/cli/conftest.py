import json
from typing import NamedTuple

import numpy as np
import pytest
from strategies import waves

from echomote.cli import main

LABELS = ["circle", "shake", "wave"]


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def echomote(capsys):
    """Runs a command in this process. It must end with the given exit status."""

    def run(*arguments, status=0):
        capsys.readouterr()
        result = Result(main([str(each) for each in arguments]), *capsys.readouterr())
        assert result.status == status, result
        return result

    return run


@pytest.fixture(scope="session")
def write_gestures():
    """Writes a folder a class, with a CSV a recording."""

    def write(folder, labels=LABELS, count=45, seed=0):
        for number, (recording, label) in enumerate(zip(*waves(count, seed=seed), strict=True)):
            path = folder / labels[label] / f"{number:02}.csv"
            path.parent.mkdir(parents=True, exist_ok=True)
            np.savetxt(path, recording, fmt="%.4f", delimiter=",", header="ax,ay,az", comments="")
        return folder

    return write


@pytest.fixture(scope="session")
def gestures(tmp_path_factory, write_gestures):
    return write_gestures(tmp_path_factory.mktemp("gestures"))


@pytest.fixture(scope="session")
def model(tmp_path_factory, gestures):
    path = tmp_path_factory.mktemp("model") / "My Wand.mote"
    options = ["--trials", "0", "--units", "64", "--precision", "int"]
    assert main(["train", str(gestures), "-o", str(path), *options]) == 0
    return path
