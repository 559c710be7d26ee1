"""The device code, with PyTorch on the CPU, and on a GPU too where there is one."""

import needs
import numpy as np
import pytest
from strategies import PRECISIONS, TOPOLOGIES, hard_recordings, random_classifier, waves

import echomote as em
from echomote import engine
from echomote.cli import main
from echomote.compute import device as device_engine
from echomote.compute.pytorch import TorchBackend
from echomote.engine import reference

pytestmark = pytest.mark.filterwarnings("ignore:a recording has")
X, y = waves(200)


@pytest.fixture
def device():
    return "cuda" if needs.package("torch").cuda.is_available() else "cpu"


@pytest.fixture
def passes(monkeypatch):
    """The units of each reservoir that the reference engine ran in PyTorch."""
    seen, real = [], reference.pooled_sums

    def counted(signal, reservoir, recordings, backend=None):
        if backend is None:
            return real(signal, reservoir, recordings)
        assert backend.xp.__name__ == "torch"
        seen.append(reservoir.units)
        return real(signal, reservoir, recordings, backend)

    monkeypatch.setattr(reference, "pooled_sums", counted)
    return seen


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("topology", TOPOLOGIES)
def test_features_equal_the_native_engines_bit_for_bit(topology, precision, seed, device, passes):
    classifier, recordings = random_classifier(seed, topology, precision)
    recordings = hard_recordings(recordings, seed, longest=140)[:-1]
    expected = classifier.transform(recordings)
    np.testing.assert_array_equal(classifier.set_params(device=device).transform(recordings), expected)
    assert passes


@pytest.mark.parametrize("precision", PRECISIONS)
def test_no_array_is_left_behind_on_the_host(precision):
    """PyTorch's "meta" device computes nothing, but like a GPU it refuses to mix with the host's arrays."""
    needs.package("torch")

    class Hollow(TorchBackend):
        def get(self, array):
            assert array.device.type == "meta"
            return np.zeros(array.shape)

    settings = {
        "pooling": ["last", "max", "positive", "change", "segments"],
        "activation": "tanh",
        "frame": 1,
    }
    classifier, recordings = random_classifier(0, "bank", precision, most_units=12, washout=0, **settings)
    model, packed = classifier.model_, engine.pack([recordings[0][:4], recordings[1][:3]])
    wide, _ = device_engine.fuse([model.reservoir])
    sums = reference.pooled_sums(model.signal, wide, packed, Hollow("meta"))
    assert sums.shape == (2, model.reservoir.features)


@pytest.mark.parametrize("precision", ["float", "int"])
def test_the_model_file_is_the_same(precision, device, tmp_path, passes):
    for name in (None, device):
        em.save(em.ESNClassifier(units=96, precision=precision, device=name).fit(X, y), tmp_path / str(name))
    assert passes == [96]
    assert (tmp_path / "None").read_bytes() == (tmp_path / device).read_bytes()


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize(("precision", "tolerance"), [("float", 1e-4), ("int", 0)])
def test_batches_are_summed_on_the_device(precision, tolerance, device, passes):
    here, there = (
        em.ESNClassifier(units=32, precision=precision, device=each).fit(X, y) for each in (None, device)
    )
    assert len(passes) == 5  # the sample, and four batches
    np.testing.assert_allclose(there.scores(X), here.scores(X), atol=tolerance)


@pytest.mark.parametrize("topology", ["random", "deep"])
def test_a_search_runs_a_settings_reservoirs_in_one_pass(topology, device, passes):
    estimator = em.ESNClassifier(topology=topology, units=24)
    here, there = (
        em.ESNSearch(estimator, n_trials=3, device=each).fit(X[:60], y[:60]) for each in (None, device)
    )
    assert there.trials_ == here.trials_
    assert set(passes[:-1]) == {3 * 24}


def test_the_regressor_sums_on_the_device(device, passes):
    series = em.mackey_glass(1500)
    here, there = (em.ESNRegressor(units=32, alpha=1e-3, device=each).fit(series) for each in (None, device))
    np.testing.assert_allclose(there.predict(series), here.predict(series), atol=1e-5)
    here, there = (em.ESNRegressor(units=32, device=each).fit(X, 1.0 * y) for each in (None, device))
    np.testing.assert_array_equal(there.predict(X), here.predict(X))
    assert passes


def test_train_takes_a_device(folder, device, tmp_path, passes):
    command = ["train", str(folder), "--trials", "0", "--units", "32", "-o"]
    assert main([*command, str(tmp_path / "here")]) == 0 and not passes
    assert main([*command, str(tmp_path / "there"), "--device", device]) == 0 and passes
    assert (tmp_path / "here").read_bytes() == (tmp_path / "there").read_bytes()


@pytest.mark.parametrize(
    ("name", "message"), [("cuda:99", "CUDA GPU"), ("gpu", "no device"), ("meta", "cannot")]
)
def test_a_missing_device_is_an_error(name, message, device):
    with pytest.raises(em.EchomoteError, match=message):
        em.ESNClassifier(device=name).fit(X, y)
