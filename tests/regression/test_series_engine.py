"""The kernel for one long series, against the NumPy reference."""

import pickle

import numpy as np
import pytest
import strategies

import echomote as em
from echomote import engine
from echomote.engine import native, reference
from echomote.engine.series import Runner

KERNELS = [name for name in engine.available_engines() if name != "numpy"]


@pytest.mark.parametrize("precision", strategies.PRECISIONS)
@pytest.mark.parametrize("topology", strategies.TOPOLOGIES)
@pytest.mark.parametrize(("seed", "most_units"), [(0, 20), (1, 70), (2, 200)])
def test_every_engine_gives_the_reference_states_however_the_series_is_cut(
    topology, precision, seed, most_units, monkeypatch
):
    classifier, X = strategies.random_classifier(seed, topology, precision, most_units)
    signal, reservoir = classifier.model_.signal, classifier.model_.reservoir
    series = np.vstack([each[:9] for each in strategies.hard_recordings(X)]).astype(np.float32)
    expected = reference.states(signal, reservoir, series)
    for name in KERNELS or ["numpy"]:
        monkeypatch.setenv("ECHOMOTE_ENGINE", name)
        runner = Runner(signal, reservoir)
        pieces = [runner.advance(piece) for piece in np.split(series, [1, 2, 37])]
        np.testing.assert_array_equal(np.vstack(pieces), expected, err_msg=name)


@pytest.mark.filterwarnings("ignore:the closed loop leaves")
@pytest.mark.parametrize("precision", strategies.PRECISIONS)
def test_every_engine_fits_predicts_and_forecasts_alike(precision, monkeypatch):
    series, answers = em.mackey_glass(120), []
    for name in engine.available_engines():
        monkeypatch.setenv("ECHOMOTE_ENGINE", name)
        model = em.ESNRegressor(
            topology="random", units=20, horizon=19, **strategies.PRECISIONS[precision]
        ).fit(series)
        answers.append(np.append(model.predict_horizons(series), model.forecast(series, 20, level=0.9)))
    for other in answers[1:]:
        np.testing.assert_array_equal(other, answers[0])


def test_forks_and_pickles_carry_on_from_the_same_state():
    classifier, X = strategies.random_classifier(0, "bank", "int16")
    series = np.vstack(X[:3]).astype(np.float32)
    runner, forks = Runner(classifier.model_.signal, classifier.model_.reservoir), []
    expected = runner.fork().advance(series)
    for piece in (series[:7], series[7:20]):
        runner.advance(piece)
        forks.append(pickle.loads(pickle.dumps(runner)))
    together = Runner.join(forks).advance_all(np.stack([series[7:37], series[20:50]]))
    np.testing.assert_array_equal(together, [expected[7:37], expected[20:50]])


@pytest.mark.skipif(not KERNELS, reason="the native kernels are not built")
@pytest.mark.parametrize("wrong", range(4))
def test_the_binding_refuses_arrays_of_the_wrong_size(wrong):
    model = strategies.random_classifier(0, "random", "float")[0].model_
    kernel = native.extension().Series(native.make_plan(model.signal, model.reservoir), KERNELS[0])
    arrays = [
        np.zeros((2, kernel.memory_size), np.int32),
        np.zeros(2, np.int64),
        np.zeros((2, 5, model.reservoir.channels), np.float32),
        np.zeros((2, 5, model.reservoir.units), np.int32),
    ]
    kernel.run(*arrays)
    arrays[wrong] = arrays[wrong][..., :-1].copy()
    with pytest.raises(ValueError, match="wrong"):
        kernel.run(*arrays)
