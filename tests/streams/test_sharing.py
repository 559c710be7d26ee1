"""Overlapping windows share their frames or samples, and still answer as each would alone."""

import re

import numpy as np
import pytest
import released
from chirps import chirps, listener
from proofs import chip, replacing, verify_altered
from strategies import PRECISIONS, waves
from streams_data import reporting, restless, windowed

import echomote as em
from echomote.codegen import emit, layout_of
from echomote.codegen.bank import Bank
from echomote.codegen.stream import StreamLayout
from echomote.targets.firmware import run_firmware

BANK = {"units": 48, "input_fan_in": 3, "keep_frames": True}
SHARED = {
    "a bank's frames": ("frames", BANK | {"hop": 4}),
    "a bank's odd frames": ("frames", BANK | {"window": 40, "hop": 6, "frame": 3}),
    "a bank's single samples": ("frames", BANK | {"hop": 2, "frame": 1}),
    "less than a frame left": ("frames", BANK | {"window": 19, "hop": 16, "frame": 4, "rates": 3}),
    "segments after a washout": ("frames", {"hop": 8, "pooling": "segments", "washout": 4, "state_bits": 16}),
    "float frames": ("frames", {"hop": 4, "keep_frames": True, "precision": "float"}),
    "samples": ("samples", {"hop": 3}),
    "float samples": ("samples", {"hop": 3, "precision": "float", "smoothing": 3}),
    "states on request": ("states", {"hop": 3, "keep_samples": False}),
}


def kind_of(estimator):
    return StreamLayout.of(estimator.model_, layout_of(estimator.model_)).kind


@pytest.mark.parametrize("target", ["host", "uno", "cortex-m4"])
@pytest.mark.parametrize("name", SHARED)
def test_every_way_of_sharing_gives_the_scores_of_separate_windows(name, target):
    chip(target)
    kind, settings = SHARED[name]
    model = windowed(**settings)
    assert kind_of(model) == kind and isinstance(layout_of(model.model_), Bank) == ("units" in settings)
    if (name, target) == ("float samples", "uno"):
        model = windowed(**settings | {"units": 8})
    result = em.verify(model, [restless(4), 1e9 * restless(1)], target=target)
    assert result.problems == [] and result.details["decisions"] > 15


def test_verify_sees_a_first_frame_that_keeps_its_difference():
    model, edit = (
        windowed(**BANK | {"hop": 4}),
        lambda text: re.sub(r"state->frames\d+\[\d+\] = 0;", "", text),
    )
    assert verify_altered(model, [restless(4)], target="host", edit=edit).mismatches
    edit = replacing("stream->wait = 3u", "stream->wait = 4u")
    assert verify_altered(windowed(hop=3), [restless(4)], target="host", edit=edit).mismatches


@pytest.mark.parametrize("settings", [{"keep_samples": True}, {"frame": 1, "keep_frames": True}])
@pytest.mark.parametrize("kind", ["mel", "octaves"])
def test_spectra_are_shared_too(kind, settings):
    chip("cortex-m4")
    model = listener(kind, steps=(2000, 2000), window=2000, hop=320, **{"frame": 4} | settings)
    assert kind_of(model) == ("samples" if "keep_samples" in settings else "frames")
    result = em.verify(model, [np.vstack(chirps(4, 1)[0])], target="cortex-m4")
    assert result.problems == [] and result.details["decisions"] > 15


def test_a_hop_of_a_tenth_takes_about_the_ram_of_one_window():
    chip("uno")
    X, y = waves(60, steps=(100, 100))
    searches = [
        em.ESNSearch(em.ESNClassifier(window=100, hop=hop), target="uno", n_trials=0) for hop in (100, 10)
    ]
    alone, shared = (search.fit(X, y, sample_rate=50).best_estimator_ for search in searches)
    assert kind_of(shared) == "frames"
    results = [em.verify(model, X[:6], y[:6], target="uno") for model in (alone, shared)]
    assert (
        results[1].accuracy == 1 and results[1].keeps_up and results[1].ram_bytes < 2 * results[0].ram_bytes
    )


def sized_models():
    yield from (em.load(path) for path in released.MODELS.values() if em.load(path).model_.reservoir)
    yield from (windowed(**settings) for _, settings in SHARED.values())
    yield windowed(hop=16, teachable=2, units=48)
    yield windowed(hop=16, topology="deep", rates=None, **PRECISIONS["int16"])
    yield reporting(windowed(**BANK | {"hop": 4}), (60000, 3, 2), stir=0.1)
    yield reporting(em.ESNClassifier(trigger=True, units=8, precision="int").fit(*waves()), (60000,))
    yield listener("octaves", channels=2, trigger=True)


@pytest.mark.filterwarnings("ignore::echomote.EchomoteWarning")
@pytest.mark.parametrize("target", ["uno", "cortex-m0"])
def test_the_header_states_the_real_sizes(target):
    sources, stated, sizes = {}, [], []
    for number, estimator in enumerate(sized_models()):
        header = sources[f"m{number}.h"] = emit(estimator.model_, f"m{number}")[f"m{number}.h"]
        for usual, avr, kind in re.findall(
            r"([\d,]+) B(?: \(([\d,]+) B on an AVR\))? for (m\d+(?:_stream)?_t)", header
        ):
            if int(usual.replace(",", "")) < 20_000:
                stated.append(int((avr if avr and target == "uno" else usual).replace(",", "")))
                sizes.append(f"probe_write_word(sizeof({kind}));")
    includes = "".join(f'#include "{name}"\n' for name in [*sources, "probe.h"])
    run = run_firmware(
        chip(target), sources | {"main.c": f"{includes}void probe_main(void) {{ {''.join(sizes)} }}"}
    )
    assert len(stated) > 30 and np.frombuffer(run.output, "<u2").tolist() == stated
