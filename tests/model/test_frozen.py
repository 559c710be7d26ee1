"""Files saved by a release must open in every later one, and give the same answers. Never rewrite those in frozen/."""

import json
from pathlib import Path

import numpy as np
import pytest

import echomote as em
from echomote.model.file import FORMAT_VERSION, model_id

FROZEN = Path(__file__).parent / "frozen"
CASES = sorted(FROZEN.glob("format*/*.json"))


def test_every_format_has_frozen_files():
    assert {case.parent.name for case in CASES} == {f"format{n}" for n in range(1, FORMAT_VERSION + 1)}


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case.parent.name}-{case.stem}")
def test_it_opens_whole_and_answers_as_it_did(case, tmp_path):
    expected, estimator = json.loads(case.read_text()), em.load(case.with_suffix(".mote"))
    answers = np.asarray(getattr(estimator, expected["method"])(np.array(expected["X"])))
    np.testing.assert_allclose(
        answers, expected["answers"], rtol=0, atol=0 if answers.dtype.kind == "i" else 1e-4
    )
    assert model_id(estimator.model_) == expected["model_id"]  # a chip's saved state is tied to it
    assert expected["notes"] == sorted(estimator.notes_)
    assert all(path.stat().st_size for path in em.export(estimator, tmp_path))
