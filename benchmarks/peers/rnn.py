"""Gated recurrent networks on Character Trajectories. PyTorch is needed only for what is not yet cached."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.datasets import letter_split, letters
from benchmarks.peers.cache import cached

EPOCHS = 150
SEEDS = (0, 1, 2)


@dataclass(frozen=True)
class Design:
    cell: str
    units: int
    frame: int = 1  # samples averaged into one step


# Where a kind has several designs, the validation part chooses.
KINDS = {
    "gru": [Design("gru", 60)],
    "fastgrnn": [Design("fastgrnn", 102)],
    "small_gru": [Design("gru", units, frame=8) for units in (16, 24)],
}


@dataclass(frozen=True)
class Result:
    design: Design
    accuracy: float
    validation_accuracy: float
    best_epoch: int
    seconds: float  # of CPU, for this design alone
    parameters: int
    weights: dict[str, np.ndarray]


def rescaled(recording: np.ndarray) -> np.ndarray:
    return recording / np.abs(recording).max()


def frames(recording: np.ndarray, size: int) -> np.ndarray:
    """Means of `size` samples; the last frame is filled up with zeros, as a pen at rest gives."""
    filled = np.pad(recording, ((0, -len(recording) % size), (0, 0)))
    return filled.reshape(-1, size, recording.shape[1]).mean(axis=1)


def trained(folder: Path, design: Design, padded: bool, seed: int) -> Result:
    def compute() -> dict[str, Any]:
        from benchmarks.peers.rnn_training import train

        data = letters(folder, padded)
        X = [frames(rescaled(x), design.frame) for x in data.X]
        return train(design.cell, design.units, X, data.y, letter_split(data.y, seed), seed, EPOCHS)

    stored = cached(compute, "rnn", **vars(design), epochs=EPOCHS, padded=padded, seed=seed)
    weights = {key.removeprefix("weights."): stored.pop(key) for key in list(stored) if "." in key}
    return Result(design, weights=weights, **stored)


def result(folder: Path, kind: str, padded: bool = False, seed: int = 0) -> Result:
    """Of the kind's designs, the best on the validation part, and of equals the smallest."""
    candidates = [trained(folder, design, padded, seed) for design in KINDS[kind]]
    return max(candidates, key=lambda candidate: candidate.validation_accuracy)
