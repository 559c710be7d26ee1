"""Blocks with poolings of their own, features that are dropped, and a pooling that is only a row of the table."""

import subprocess

import needs
import numpy as np
import pytest
from proofs import chip
from strategies import PRECISIONS, TOPOLOGIES, hard_recordings, random_classifier, waves

import echomote as em
from echomote.model import POOLINGS, Linear, Standardiser, changed
from echomote.model.pooling import Pooling
from echomote.targets.chips import get_target
from echomote.targets.costs import estimate

pytestmark = pytest.mark.filterwarnings("ignore:a recording has")
STRICT = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-Werror"]


def thinned(seed, topology, precision):
    """A classifier with every pooling; a copy whose blocks each keep some of theirs; the columns that are left."""
    segmented = seed % 2
    kinds = [kind for kind in POOLINGS if segmented or kind != "segments"]
    full, X = random_classifier(seed, topology, precision, most_units=16, pooling=kinds, max_steps=70)
    rng, blocks, columns, start = np.random.default_rng(seed), [], [], 0
    old = full.model_.reservoir.blocks
    for block, after in zip(old, [*old[1:], None], strict=True):
        feeds_next = after is not None and after.tap is None
        own = tuple(
            sorted(
                rng.choice(kinds, rng.integers(0 if feeds_next else 1, 4), replace=False).tolist(),
                key=kinds.index,
            )
        )
        places = start + np.flatnonzero(np.isin(np.repeat(block.spans, block.units), own))
        start += block.features
        kept = None
        if own and rng.random() < 0.7:
            kept = np.sort(rng.choice(len(places), rng.integers(1, len(places) + 1), replace=False)).astype(
                np.uint16
            )
        blocks.append(changed(block, pooling=own, segments=block.segments * ("segments" in own), kept=kept))
        columns += (places if kept is None else places[kept]).tolist()
    linear = full.model_.readout
    standardiser = Standardiser(linear.standardiser.centre[columns], linear.standardiser.gain[columns])
    readout = Linear(standardiser, np.ascontiguousarray(linear.weights[:, columns]), linear.bias)
    model = changed(
        full.model_, reservoir=changed(full.model_.reservoir, blocks=tuple(blocks)), readout=readout
    )
    return full, em.ESNClassifier().adopt(model, {}), columns, X


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("topology", TOPOLOGIES)
def test_a_block_gives_just_the_features_that_it_keeps(topology, seed, tmp_path, monkeypatch):
    needs.programs("gcc")
    full, thin, columns, X = thinned(seed, topology, list(PRECISIONS)[seed % 3])
    X = hard_recordings(X, longest=70)[:11]
    em.save(thin, tmp_path / "m.mote")
    for engine in (em.engine_name(), "numpy"):
        monkeypatch.setenv("ECHOMOTE_ENGINE", engine)
        np.testing.assert_array_equal(
            em.load(tmp_path / "m.mote").transform(X), full.transform(X)[:, columns]
        )
    subprocess.run(["gcc", *STRICT, "-fsyntax-only", em.export(thin, tmp_path)[1]], check=True)
    target = chip("uno" if seed % 3 == 1 else "cortex-m0")
    result = em.verify(thin, X, target=target.name)
    assert result.problems == []
    if thin.model_.integer:
        assert estimate(thin.model_, target, 30).flash_bytes == pytest.approx(result.flash_bytes, rel=0.3)


def test_a_device_keeps_the_same_features():
    needs.package("torch")
    _, thin, _, X = thinned(3, "bank", "int8")
    np.testing.assert_array_equal(thin.transform(X[:4]), thin.set_params(device="cpu").transform(X[:4]))


@pytest.mark.parametrize("kept", [[3, 1], [2, 2], [999]])
def test_features_that_are_not_there_cannot_be_kept(kept):
    reservoir = em.ESNClassifier(units=16).fit(*waves()).model_.reservoir
    with pytest.raises(em.InputError, match="must rise, and exist"):
        changed(reservoir, blocks=(changed(reservoir.blocks[0], kept=np.array(kept, np.uint16)),))


@pytest.mark.parametrize("precision", ["float", "int"])
def test_a_new_pooling_is_one_row_of_the_table_and_then_needs_a_price(precision, monkeypatch):
    lowest = Pooling(
        gather=lambda xp, held, x, old: xp.minimum(held, x),
        member="low",
        statement="if (x < cell->low) cell->low = (Value)x;",
        start=1,
    )
    monkeypatch.setitem(POOLINGS, "min", lowest)
    X, y = waves()
    model = em.ESNClassifier(units=16, pooling=["max", "min"], precision=precision).fit(X, y)
    np.testing.assert_array_equal(model.transform(X)[:, 16:], [each.min(axis=0) for each in model.states(X)])
    assert em.verify(model, X[:4], target=chip("uno").name).problems == []
    with pytest.raises(em.EchomoteError, match="no price for the code of 'min'"):
        estimate(model.model_, get_target("uno"), 40)
