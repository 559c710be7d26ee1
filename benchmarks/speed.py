"""Speed and memory of the classifier on the host, beside rclib, ReservoirPy and MiniRocket. Run it alone."""

import os
import subprocess
import sys
from collections.abc import Callable
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

import echomote as em
from benchmarks import common
from benchmarks.datasets import letter_split, letters
from benchmarks.peers.minirocket import MiniRocket
from echomote import compute, engine

SHAPES = [(100, 5), (100, 40), (400, 5), (400, 40)]  # units, and weights a unit
PEER_SHARE = 8  # the peers run every eighth letter, and their time is scaled by the steps
LEAK = 0.5

PEAK_MEMORY = """
import resource, sys, numpy as np, echomote as em
X = np.random.default_rng(0).standard_normal((600, int(sys.argv[1]), 3), np.float32)
em.ESNClassifier().fit(X, np.arange(600) % 3).predict(X)
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024, X.nbytes)
"""


def rclib_runner(X: list[np.ndarray], units: int, weights: int) -> Callable[[], object]:
    """Its quickest way through a recording is `predict`, which loops in C++; the readout has one output."""
    from rclib import ESN, readouts, reservoirs

    model = ESN()
    model.add_reservoir(reservoirs.RandomSparse(units, 0.9, weights / units, LEAK, include_bias=True))
    model.set_readout(readouts.Ridge(1.0, include_bias=False))
    model.fit(X[0], X[0][:, :1])
    return lambda: [model.predict(x) for x in X]


def reservoirpy_runner(X: list[np.ndarray], units: int, weights: int) -> Callable[[], object]:
    from reservoirpy.nodes import Reservoir

    node = Reservoir(units, lr=LEAK, sr=0.9, rc_connectivity=weights / units, input_connectivity=1.0, seed=0)
    node.run(X[0])
    return lambda: node.run(X)


def on_engine(name: str, job: Callable[[], object]) -> float:
    os.environ["ECHOMOTE_ENGINE"] = name
    try:
        return common.best_time(job, 20)
    finally:
        del os.environ["ECHOMOTE_ENGINE"]


def kernel_table(data: em.Dataset) -> str:
    engines, few, rows = engine.available_engines()[:-1], data.X[::PEER_SHARE], []
    steps = sum(map(len, data.X))
    for units, weights in SHAPES:
        settings = {
            "units": units,
            "density": weights / units,
            "leak_rate": LEAK,
            "pooling": "last",
            "n_jobs": 1,
        }
        classifier = em.ESNClassifier(topology="random", **settings).fit(few, data.y[::PEER_SHARE])
        ours = [on_engine(name, partial(classifier.transform, data.X)) for name in engines]
        peers = [
            common.best_time(runner(few, units, weights), 5) * steps / sum(map(len, few))
            for runner in (rclib_runner, reservoirpy_runner)
        ]
        cells = [f"{1000 * time:.0f} ({peers[0] / time:.1f}, {peers[1] / time:.0f})" for time in ours]
        rows.append([f"{units} x {weights}", *(f"{1000 * time:,.0f}" for time in peers), *cells])
    header = [
        "units x weights",
        "rclib, ms",
        "ReservoirPy, ms",
        *(f"{name}, ms (times each)" for name in engines),
    ]
    return common.table(header, rows)


def format_table(data: em.Dataset) -> str:
    packed, rows = engine.pack(data.X), []
    for topology, settings in {"bank": {}, "random": {"units": 400, "density": 0.025}}.items():
        times = []
        for precision in ({}, {"precision": "int", "state_bits": 8}, {"precision": "int", "state_bits": 16}):
            model = (
                em.ESNClassifier(topology=topology, **settings, **precision)
                .fit(data.X[::8], data.y[::8])
                .model_
            )
            run = partial(compute.features, model.signal, model.reservoir, packed)
            times += [
                common.best_time(partial(run, threads), 7) for threads in ([1] if precision else [1, 2])
            ]
        one, two, *integers = times
        rows.append(
            [f"`{topology}`", *(f"{1000 * time:.0f}" for time in [one, *integers]), f"{one / two:.2f}"]
        )
    return common.table(["topology", "float, ms", "8-bit, ms", "16-bit, ms", "two threads against one"], rows)


def fit_table(data: em.Dataset) -> str:
    train = data.subset(letter_split(data.y, 0)[0])
    MiniRocket().fit(train.X[::20], train.y[::20])  # Numba compiles
    peer = common.best_time(lambda: MiniRocket().fit(train.X, train.y), 2)
    fit = common.best_time(lambda: em.ESNClassifier(n_jobs=1).fit(train.X, train.y))
    search = common.best_time(lambda: em.ESNSearch(n_jobs=1).fit(train.X, train.y), 1)
    rows = {"MiniRocket with its ridge": peer, "default fit": fit, "default search and fit": search}
    for_chip = partial(em.ESNSearch(target="uno", n_jobs=1).fit, train.X, train.y)
    rows["search for `uno`, with its firmware measured"] = common.best_time(for_chip, 2)
    header = ["one thread", "seconds", "times MiniRocket's"]
    return common.table(header, [[name, f"{time:.2f}", f"{time / peer:.2f}"] for name, time in rows.items()])


def memory_table() -> str:
    def measured(steps: int) -> np.ndarray:
        output = subprocess.check_output([sys.executable, "-c", PEAK_MEMORY, str(steps)])
        return np.array(output.split(), float) / 1e6

    short, long = measured(2000), measured(20_000)
    peak, data = long - short
    row = [f"{data:.0f}", f"{peak:.0f}", f"{peak / data:.2f}"]
    return common.table(["data added, MB", "peak memory added, MB", "ratio"], [row])


def main() -> None:
    options = common.parser(__doc__).parse_args()
    common.show(
        "memory", memory_table(), options.publish
    )  # first, as a child's peak starts at its parent's size
    data = letters(options.data)
    with threadpool_limits(1):
        for section, make in {
            "kernels": kernel_table,
            "formats": format_table,
            "fit-time": fit_table,
        }.items():
            common.show(section, make(data), options.publish)


if __name__ == "__main__":
    main()
