"""The front ends on the host: against SciPy in float, and the native kernels against the reference."""

import needs
import numpy as np
import pytest
import scipy.signal

from echomote import compute, engine
from echomote.engine import native
from echomote.engine.front_end import Listener
from echomote.model import Counts, Signal
from echomote.training.front_end.design import FULL_LEVEL, design

LAYOUTS = {
    "mel": ("mel", 8000, 8000, 1),
    "mel of 512": ("mel", 16_000, 16_000, 2),
    "mel of 1024": ("mel", 32_000, 32_000, 1),
    "bands": ("bands", None, 4000, 3),
    "bands of 32": ("bands", None, 120, 1),
    "bands of 64": ("bands", None, 250, 2),
    "bands of 128": ("bands", None, 500, 1),
    "octaves": ("octaves", 8000, 8000, 1),
    "longest octaves": ("octaves", 200_000, 200_000, 2),
}
each_layout = pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)


def signal_of(channels):
    counts = Counts(np.zeros(channels, np.float32), np.ones(channels, np.float32))
    return Signal(tuple(map(str, range(channels))), counts)


def levels(front_end, counts):
    return compute.spectra(front_end, signal_of(front_end.channels), engine.pack([counts])).values


def float_levels(front_end, counts):
    """Of one channel, from the definition, with no rounding."""
    if front_end.name != "octaves":
        size = front_end.size
        *_, bins = scipy.signal.spectrogram(
            counts,
            window="hann",
            nperseg=size,
            noverlap=size - front_end.hop,
            scaling="spectrum",
            mode="complex",
        )
        peaks = np.arange(1, front_end.bands + 1)[:, None]
        triangles = np.maximum(1 - np.abs(front_end.places / 256 - peaks), 0)
        energies = (triangles @ np.abs(23_000 * bins[1:-1]) ** 2).T
        return FULL_LEVEL * (energies / 2.0**57) ** (1 / 8)
    sums, samples, spectra = [], counts - counts[0], len(counts) // front_end.hop
    for octave in range(4):
        rung = [
            scipy.signal.lfilter([1, -2, 0, 2, -1], [1, halves / 2, 0.75], samples) for halves in range(4)
        ]
        kept = np.abs(rung)[:, : spectra * front_end.hop >> octave]
        sums.insert(0, kept.reshape(4, spectra, -1).sum(axis=2).T)
        samples = scipy.signal.lfilter([1, 3, 3, 1], 8, samples)[1::2]
    return FULL_LEVEL * (np.hstack(sums) / front_end.hop / 2.0**19) ** (1 / 4)


def hardest(front_end, seed):
    """Full-scale squares at many pitches, steps, noise, and one count of noise."""
    rng, shape = np.random.default_rng(seed), (front_end.samples_for(3), front_end.channels)
    time = np.arange(shape[0])[:, None] + rng.integers(9, size=shape[1])
    pitches = [*front_end.frequencies, 0.25, 0.5, 0.125, 1 / shape[0]]
    squares = [np.where(np.cos(2 * np.pi * pitch * time + 0.1) > 0, 32767, -32768) for pitch in pitches]
    lone = [np.where(time == shape[0] // 3, -rest - 1, rest) for rest in (32767, -32768)]
    noises = [rng.choice([-32768, 32767], shape), rng.integers(2, size=shape), np.full(shape, -32768)]
    return [each.astype(np.float32) for each in (*squares, *lone, *noises)]


@each_layout
def test_every_instruction_set_equals_the_reference_whose_numbers_cannot_wrap(layout, monkeypatch):
    needs.unless(native.extension(), "the native engine is not built")
    front_end = design(*layout)
    arguments = (front_end, signal_of(front_end.channels), engine.pack(hardest(front_end, 0)))
    monkeypatch.setenv("ECHOMOTE_ENGINE", "numpy")
    expected = compute.spectra(*arguments).values
    assert expected.min() == 0 and expected.max() > FULL_LEVEL * 0.9
    for name in engine.available_engines()[:-1]:
        monkeypatch.setenv("ECHOMOTE_ENGINE", name)
        np.testing.assert_array_equal(compute.spectra(*arguments, 3).values, expected, err_msg=name)


@pytest.mark.parametrize("decibels", [0, -20, -40, -60])
@pytest.mark.parametrize("kind, allowed_db", [("mel", 0.5), ("bands", 0.5), ("octaves", 1.7)])
def test_it_agrees_with_scipy_from_full_scale_to_a_thousandth(kind, allowed_db, decibels):
    front_end, noise = design(kind, 8000, 8000, 1), np.random.default_rng(0).uniform(-1, 1, 8000)
    counts = np.rint(32767 * 10 ** (decibels / 20) * noise)
    errors = 80 * np.log10(levels(front_end, counts[:, None]) / float_levels(front_end, counts))
    assert np.abs(errors).max() < allowed_db and np.abs(errors).mean() < 0.35


@each_layout
def test_a_tone_lights_the_band_that_is_named_for_it(layout):
    front_end = design(*layout[:3], 1)
    time = np.arange(front_end.samples_for(3))[:, None]
    for band in range(1, front_end.bands, 3):
        tone = np.rint(9000 * np.sin(2 * np.pi * front_end.frequencies[band] * time))
        assert levels(front_end, tone)[-1].argmax() == band


@each_layout
def test_the_offset_of_a_microphone_changes_nothing(layout):
    front_end = design(*layout)
    counts = np.random.default_rng(0).integers(-40, 40, (front_end.samples_for(4), front_end.channels))
    for offset in (512, -30_000):
        np.testing.assert_array_equal(levels(front_end, counts + offset), levels(front_end, counts))


@each_layout
def test_a_sample_at_a_time_gives_the_spectra_of_the_whole(layout):
    front_end = design(*layout)
    shape = (front_end.samples_for(3) + 5, front_end.channels)
    counts = np.random.default_rng(0).integers(-9000, 9000, shape).astype(np.float32)
    listener = Listener(front_end, signal_of(front_end.channels).counts)
    pushed = np.concatenate([listener.feed(sample[None]) for sample in counts])
    np.testing.assert_array_equal(pushed, levels(front_end, counts))
