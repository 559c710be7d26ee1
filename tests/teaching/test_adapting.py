"""Adapting trained classes to a wearer: which rule training picks, and the cautious one in Python and on chips."""

import copy

import needs
import numpy as np
import pytest
from proofs import replacing, verify_altered
from strategies import hard_recordings

import echomote as em
from echomote.model import changed
from echomote.targets.chips import get_target

SMALL = {"units": 32, "ring_size": 8, "rates": 1, "max_steps": 500, "teachable": 3}
EACH = 9  # recordings of a class in a sitting

pytestmark = pytest.mark.filterwarnings("ignore::echomote.EchomoteWarning")


def sitting(rng, level, classes=(0, 1), noise=0.6):
    """A class is a level of the first channel, from which a whole sitting is off by `level`."""
    y = np.repeat(classes, EACH)
    return [rng.normal([label + level, 0], noise, (20, 2)) for label in y], y


def wearers(levels, seed=0):
    """Each has a sitting at each of its levels."""
    rng = np.random.default_rng(seed)
    sittings = [(*sitting(rng, level), wearer) for wearer, own in enumerate(levels) for level in own]
    X = [x for recordings, _, _ in sittings for x in recordings]
    y = np.concatenate([labels for _, labels, _ in sittings])
    return X, y, np.repeat([wearer for _, _, wearer in sittings], 2 * EACH)


TWO_ARMS = [(-0.38, 0.38)] * 6
OWN_WAYS = [(level, level) for level in np.linspace(-0.6, 0.6, 6)]


def trained(levels, grouped=True, **settings):
    X, y, groups = wearers(levels)
    return em.ESNClassifier(**SMALL | settings).fit(X, y, groups=groups if grouped else None)


def before_and_after(model, taught_at, used_at):
    rng = np.random.default_rng(1)
    lessons, test = sitting(rng, taught_at), sitting(rng, used_at)
    return model.score(*test), copy.copy(model).partial_fit(*lessons).score(*test)


def odd_lessons():
    """Of a trained class and a new one, with recordings to ask that are both like them and like training."""
    rng = np.random.default_rng(1)
    lessons, (alike, _) = (sitting(rng, -2, classes=(0, 5), noise=0.1) for _ in range(2))
    return *lessons, alike + sitting(rng, 0)[0]


def test_lessons_with_one_arm_do_not_spoil_the_other():
    before, after = before_and_after(trained(TWO_ARMS), -0.38, 0.38)
    assert after >= before >= 0.9
    assert before_and_after(trained(TWO_ARMS, teach_prior=0), -0.38, 0.38)[1] < 0.8


def test_means_move_where_each_wearer_has_one_way():
    model = trained(OWN_WAYS)
    before, after = before_and_after(model, 0.6, 0.6)
    assert not model.model_.readout.cautious and after > before + 0.1


def test_without_groups_means_move():
    assert not trained(TWO_ARMS, grouped=False).model_.readout.cautious


def test_a_cautious_model_says_so_and_still_learns_a_way_that_is_far_from_training():
    model, rng = trained(TWO_ARMS), np.random.default_rng(2)
    lessons, test = (sitting(rng, 3, classes=[0], noise=0.1) for _ in range(2))
    assert model.score(*test) == 0
    with pytest.warns(em.EchomoteWarning, match="teach_prior=0"):
        assert model.partial_fit(*lessons).score(*test) == 1


def test_a_cautious_class_scores_by_the_nearer_of_two_means(tmp_path):
    model, (X, y, test) = trained(TWO_ARMS), odd_lessons()
    readout = model.model_.readout
    lessons, points = (readout.embedding.points(model._features(each)).astype(int) for each in (X, test))
    em.save(model.partial_fit(X, y), tmp_path / "model.mote")
    fine = model.model_.readout.head.slots.means[:2]
    np.testing.assert_allclose(fine / 16, [lessons[y == label].mean(axis=0) for label in (0, 5)], atol=0.3)
    kept, other, adapted, new = (
        np.square(points - mean).sum(axis=1) for mean in (*readout.head.trained, *((fine + 8) >> 4))
    )
    assert (kept < 4 * adapted).any() and (kept > 4 * adapted).any()
    expected = -np.column_stack([np.minimum(kept, 4 * adapted), other, new - readout.head.head_start])
    np.testing.assert_array_equal(em.load(tmp_path / "model.mote").scores(test)[:, :3], expected)


@pytest.mark.parametrize("target", ["host", "uno", "cortex-m4"])
def test_chips_are_as_cautious_as_python(target):
    needs.programs(*get_target(target).missing_tools())
    model, (X, y, test) = trained(TWO_ARMS), odd_lessons()
    readout = model.model_.readout
    model.adopt(model.model_.with_readout(changed(readout, head=changed(readout.head, head_start=500))))
    hard = hard_recordings(test, longest=100)[4:11]
    result = em.verify(model, test[::3] + hard, target=target, learn=([*X[::3], hard[0]], [*y[::3], 1]))
    assert readout.cautious and result.problems == [] and result.details["memory_matches"]


def test_a_model_file_cannot_ask_for_a_caution_that_would_overflow():
    model = trained(TWO_ARMS).model_
    readout = model.readout
    with pytest.raises(em.InputError, match="caution"):
        model.with_readout(changed(readout, head=changed(readout.head, caution=5)))


def test_verify_sees_a_chip_that_is_less_cautious():
    needs.programs(*get_target("host").missing_tools())
    X, y, test = odd_lessons()
    edit = replacing("#define CAUTION 4u", "#define CAUTION 3u")
    assert verify_altered(trained(TWO_ARMS), test, target="host", learn=(X, y), edit=edit).mismatches > 0
