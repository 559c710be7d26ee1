"""What a peer's C costs in the simulators that measure echomote's own."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from benchmarks.peers.cache import cached
from benchmarks.peers.program import SOURCES, Program, run_on_host
from echomote.targets.firmware import TooBigError, run_firmware


@dataclass(frozen=True)
class Cost:
    mean: float  # for a recording: reset, every push and the answer; cycles on AVR, otherwise instructions
    flash_bytes: int
    ram_bytes: int
    optimisation: str


def typical(X: Sequence[np.ndarray], count: int) -> list[np.ndarray]:
    """The middle recording of each of `count` equal groups by length."""
    groups = np.array_split(np.argsort([len(x) for x in X], kind="stable"), min(count, len(X)))
    return [X[group[len(group) // 2]] for group in groups]


def measure(peer: Program, X: Sequence[np.ndarray], target: str, optimisation: str) -> Cost | None:
    """None if it does not fit. The chip must give the host's answers."""
    sources = {"peer.h": peer.header, "peer.c": f'#include "peer.h"\n{peer.body}'}
    sources["driver.c"] = (SOURCES / "driver.c").read_text()
    stream = b"".join(len(x).to_bytes(2, "little") + x.astype(peer.input_type).tobytes() for x in X)

    def compute() -> dict[str, Any]:
        try:
            run = run_firmware(target, sources, stream, flags=[optimisation])
        except TooBigError:
            return {}
        if run.fault == "stack overflow":
            return {}
        if run.fault or list(run.output) != run_on_host(peer, X)[0].tolist():
            raise RuntimeError(f"{target} at {optimisation}: {run.fault or 'answers differ from the host'}")
        mean = sum(slot.total for slot in run.costs.values()) / len(X)
        return {"mean": mean, "flash_bytes": run.flash_bytes, "ram_bytes": run.ram_bytes}

    digest = hashlib.sha256("".join(sources.values()).encode() + stream).hexdigest()[:16]
    stored = cached(compute, "cost", target=target, optimisation=optimisation.lstrip("-"), code=digest)
    return Cost(optimisation=optimisation, **stored) if stored else None


def fastest(peer: Program, X: Sequence[np.ndarray], target: str) -> Cost | None:
    """At the compiler setting that suits the peer best."""
    costs = [measure(peer, X, target, optimisation) for optimisation in ("-O2", "-O3")]
    return min(filter(None, costs), key=lambda cost: cost.mean, default=None)
