"""A trained network as C: its accuracy, and what a letter costs. Letters are rescaled beforehand, free."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.datasets import letter_split, letters
from benchmarks.peers import chip, rnn, rnn_export
from benchmarks.peers.program import Program, run_on_host
from echomote.targets.chips import get_target

LETTERS_TIMED = 5
HEADROOMS = {"gru": (0,), "fastgrnn": (0, 1, 2, 3)}

_letters = cache(letters)


@dataclass(frozen=True)
class Exported:
    peer: Program
    accuracy: float  # of the C, on the whole test part
    timed: list[np.ndarray]  # the same letters for every seed


@cache
def exported(folder: Path, kind: str, integer: bool, padded: bool = False, seed: int = 0) -> Exported:
    network, data = rnn.result(folder, kind, padded, seed), _letters(folder, padded)
    X = [rnn_export.samples(rnn.rescaled(x), integer) for x in data.X]
    codes = np.unique(data.y, return_inverse=True)[1]
    _, validation, test = letter_split(data.y, seed)

    def accuracy(peer: Program, part: np.ndarray) -> float:
        return float(np.mean(run_on_host(peer, [X[i] for i in part])[0] == codes[part]))

    headrooms = HEADROOMS[network.design.cell] if integer else (0,)
    peers = [rnn_export.export(network.design, network.weights, integer, bits) for bits in headrooms]
    peer = max(peers, key=lambda peer: accuracy(peer, validation)) if len(peers) > 1 else peers[0]
    return Exported(peer, accuracy(peer, test), chip.typical(X, LETTERS_TIMED))


def cost(folder: Path, kind: str, target: str, padded: bool = False, seed: int = 0) -> chip.Cost | None:
    """The mean over five letters that span the lengths: in floats where the chip has them, else in int8."""
    network = exported(folder, kind, not get_target(target).has_fpu, padded, seed)
    return chip.fastest(network.peer, network.timed, target)
