"""A bank's own C: every kernel and form of frame against Python, at the extremes, and what a unit costs."""

import subprocess

import needs
import numpy as np
import pytest
from proofs import chip, verify_altered
from strategies import waves

import echomote as em
from benchmarks.banks import random_bank
from benchmarks.kernels import inner_loop
from echomote.codegen import layout_of
from echomote.codegen.bank import Bank
from echomote.model import changed
from echomote.targets.chips import TARGETS
from echomote.targets.costs import estimate

pytestmark = pytest.mark.filterwarnings("ignore:a recording has")
STRICT = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-Werror"]
SANITISED = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
STEPPED = {"keep_frames": False, "segmented": 0}

SHAPES = {
    "mixed": {"classes": 7, "rings": 9},
    "narrowest sums": {
        "channels": 1,
        "steps": 255,
        "taps": [(1, False), (64, True)],
        "shift": 3,
        "kept": 0.9,
    },
    "in pieces": {"channels": 1, "steps": 1100, "taps": [(1, False), (8, True)], "rings": 6, "shift": 4},
    "odd frames": {"taps": [(3, True), (12, False)], "segmented": 1, "readout_bits": 16, "amplitude": 9},
    "stepped": {**STEPPED, "channels": 7, "steps": 300, "inputs": 3, "rings": 5, "classes": 2},
    "long rings": {"units": 16, "rings": 3, "inputs": 3, "segmented": 0, "kept": 0.1, "shift": 6},
}


def extremes(X):
    """Too few frames for the segments, none at all, one sample too many, and inputs that saturate either way."""
    longest, channels = X[0].shape
    high = np.full((longest + 1, channels), 32767.0)
    swinging = high * np.where(np.arange(longest + 1) % 2, 1, -1)[:, None]
    return [X[0], *(X[1][:length] for length in (1, 2, 3, 7, 23)), high, -high - 1, swinging]


def harsh(model):
    """The same with every other ring's drives at their bound, and some features that saturate."""
    reservoir, linear = model.model_.reservoir, model.model_.readout
    blocks = list(reservoir.blocks)
    for index, block in list(enumerate(blocks))[::2]:
        read = np.sign(block.input_weights)
        room = 257 - abs(block.recurrence.weight) - np.abs(block.bias.astype(int))
        weights = read * np.minimum(room // np.abs(read).sum(axis=1), 127)[:, None]
        blocks[index] = changed(block, input_weights=weights.astype(np.int8))
    gain = np.resize(np.array([300, 32767, 1000], np.int16), reservoir.features)
    readout = changed(linear, standardiser=changed(linear.standardiser, gain=gain))
    reservoir = changed(reservoir, blocks=tuple(blocks))
    return em.ESNClassifier().adopt(changed(model.model_, reservoir=reservoir, readout=readout), {})


def made(shape):
    model, X = random_bank(1, **SHAPES[shape])
    assert isinstance(layout_of(model.model_), Bank)
    return harsh(model), extremes(X)


@pytest.mark.parametrize(
    ("shape", "target"),
    [
        *((shape, target) for shape in SHAPES for target in ("cortex-m4", "uno")),
        ("in pieces", "cortex-m0"),
        ("long rings", "rv32imc"),
        ("odd frames", "attiny85"),
    ],
)
def test_each_kernel_gives_pythons_answers(shape, target):
    assert em.verify(*made(shape), target=chip(target).name).problems == []


@pytest.mark.parametrize(
    ("kind", "settings"),
    [(em.ESNRegressor, {}), (em.ESNClassifier, {"teachable": 2, "window": 40, "hop": 20})],
)
def test_other_readouts_and_streams_run_on_a_bank(kind, settings):
    X, y = waves(steps=(40, 40))
    rings = [[2, 0, 0, 0, 5, 9, 14], [4, 1, 1, 1, 6, 12]]
    model = kind(chosen_rings=rings, topology="bank", precision="int", **settings).fit(X, y)
    assert isinstance(layout_of(model.model_), Bank)
    assert em.verify(model, X[:2], y[:2], target=chip("cortex-m4").name).problems == []


def test_a_block_with_segments_and_other_poolings_is_right_under_the_sanitisers():
    model, X = made("mixed")
    reservoir = model.model_.reservoir
    spread = np.linspace(0, 15, reservoir.blocks[0].features).astype(np.uint16)
    both = changed(reservoir.blocks[0], pooling=("max", "segments"), segments=4, kept=spread)
    model.adopt(changed(model.model_, reservoir=changed(reservoir, blocks=(both, *reservoir.blocks[1:]))), {})
    assert len(layout_of(model.model_).members) == len(reservoir.blocks) + 1
    assert verify_altered(model, X, target="host", flags=SANITISED).problems == []


@pytest.mark.parametrize("shape", SHAPES)
def test_the_c_is_clean_and_has_a_price_on_every_chip(shape, tmp_path):
    needs.programs("arm-none-eabi-gcc", "avr-g++")
    model, _ = made(shape)
    source = em.export(model, tmp_path)[1]
    arm = ["arm-none-eabi-gcc", "-mthumb", "-ffreestanding", *STRICT]
    avr = ["avr-g++", "-mmcu=atmega328p", "-x", "c++", "-Wall", "-Wextra", "-Werror"]
    # Unoptimised builds leave the assembly the fewest registers.
    for compiler in (
        [*arm, "-mcpu=cortex-m4", "-c"],
        [*arm, "-mcpu=cortex-m0", "-fsyntax-only"],
        [*avr, "-c"],
    ):
        subprocess.run([*compiler, source], cwd=tmp_path, check=True)
    assert all(estimate(model.model_, target, 1100).cost > 0 for target in TARGETS.values())


@pytest.mark.parametrize(
    ("target", "most"), [("cortex-m4", 18), ("cortex-m0", 40), ("rv32imc", 30), ("uno", 85)]
)
def test_a_unit_keeps_to_its_cost(target, most):
    assert inner_loop(chip(target).name, precision="int") <= most


@pytest.mark.parametrize("target", ["cortex-m4", "uno"])
def test_the_cost_model_is_within_a_twentieth(target):
    model, X = random_bank(2, steps=120, classes=20, rings=10, taps=[(4, True), (8, False), (16, False)])
    result, guess = em.verify(model, X, target=chip(target).name), estimate(model.model_, chip(target), 120)
    measured = [result.flash_bytes, result.ram_bytes, result.cycles or result.instructions]
    np.testing.assert_allclose([guess.flash_bytes, guess.ram_bytes, guess.cost], measured, rtol=0.05)
