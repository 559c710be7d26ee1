"""Regression and forecasting: accuracy beside ReservoirPy and rclib, on a chip, under drift, and speed and memory."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.signal import lfilter
from threadpoolctl import threadpool_limits

import echomote as em
from benchmarks import common
from benchmarks.peers.cache import cached
from benchmarks.peers.reservoirs import PEERS, WEIGHTS_A_UNIT, tuned_nmse
from echomote.targets.chips import Target, get_target
from echomote.verification.proof import prove
from echomote.verification.result import Verification
from echomote.verification.transport import Simulator

SEEDS = range(5)
MORE_SEEDS = range(25)  # the laser's error rests on a few rare steps, so five seeds say little
LASER = "Santa Fe laser"
WASHOUT = 200
CUTS = (2000, 7000, 9000)  # the ends of the steps to train, validate and test
TRIALS = 32
LONG_STEPS, LONG_UNITS = 100_000, 400
Parts = list[tuple[np.ndarray, np.ndarray]]


def laser_file(folder: Path) -> Path:
    return folder / "series" / "santafe_laser.csv"


def parts_of(task: str, folder: Path, seed: int) -> Parts:
    if task == "NARMA-10":
        x, y = em.narma10(CUTS[-1], random_state=seed)
    else:
        series = em.read(laser_file(folder), task="forecast").X[0][:, 0].astype(float)
        x, y = series[:-1], series[1:]
    return list(zip(np.split(x, CUTS)[:3], np.split(y, CUTS)[:3], strict=True))


def searched(parts: Parts, seed: int, units: int | None = None, target: str | None = None) -> em.ESNRegressor:
    """The readout sees the units alone, as the peers' do, and learns from the training steps alone."""
    estimator = em.ESNRegressor(units=units, washout=WASHOUT, include_input=False, random_state=seed)
    search = em.ESNSearch(
        estimator, n_trials=TRIALS, n_reservoirs=1, target=target, random_state=seed, n_jobs=1
    )
    return search.fit(*parts[0], validation=parts[1]).best_estimator_  # type: ignore[no-any-return]


def peer_nmse(name: str, task: str, parts: Parts, units: int, seed: int) -> float:
    def compute() -> dict[str, float]:
        return {"nmse": tuned_nmse(PEERS[name], parts, units, WASHOUT, TRIALS, seed)}

    return float(
        cached(compute, name, task=task.replace(" ", ""), units=units, trials=TRIALS, seed=seed)["nmse"]
    )


def spread(values: list[float]) -> str:
    return f"{np.median(values):.4f} ({min(values):.4f}-{max(values):.4f})"


def accuracy(folder: Path) -> str:
    rows = []
    cases = [
        ("NARMA-10", 100, SEEDS),
        ("NARMA-10", 200, SEEDS),
        (LASER, 100, SEEDS),
        (LASER, 100, MORE_SEEDS),
    ]
    for task, units, seeds in cases:
        found: dict[str, list[float]] = {
            name: [] for name in ("echomote", "untuned", *PEERS, "linear", "last_value")
        }
        for seed in seeds:
            parts = parts_of(task, folder, seed)
            scores = searched(parts, seed, units).evaluate(*parts[2])
            plain = em.ESNRegressor(units=units, washout=WASHOUT, random_state=seed, n_jobs=1).fit(*parts[0])
            figures = {
                "echomote": scores["nmse"],
                "untuned": plain.evaluate(*parts[2])["nmse"],
                **scores["baselines"],
            }
            figures |= {name: peer_nmse(name, task, parts, units, seed) for name in PEERS}
            for name, value in figures.items():
                found[name].append(value)
        *models, linear, last = found.values()
        rows.append(
            [
                task,
                units,
                len(seeds),
                *map(spread, models),
                f"{np.median(linear):.3f}",
                f"{np.median(last):.3f}",
            ]
        )
        print(*rows[-1], sep=" | ", file=sys.stderr)
    return common.table(
        ["test NMSE", "units", "seeds", "echomote", "echomote, untuned", *PEERS, "linear", "last value"], rows
    )


def on_uno(folder: Path) -> str:
    results, units = [], []
    for seed in SEEDS:
        parts = parts_of(LASER, folder, seed)
        model = searched(parts, seed, 100, "uno")
        results.append(em.verify(model, *parts[2], target="uno"))
        units.append(model.model_.reservoir.units)
    row = [
        max(units),
        spread([result.nmse for result in results]),
        sum(result.details["mismatched_steps"] for result in results),
        *(
            f"{max(getattr(result, name) for result in results):,.0f}"
            for name in ("flash_bytes", "ram_bytes", "cycles")
        ),
    ]
    return common.table(
        ["units", "the chip's test NMSE", "mismatched steps", "flash, B", "RAM, B", "cycles a step"], [row]
    )


def on_chip(
    estimator: em.ESNRegressor, x: np.ndarray, y: np.ndarray, chip: Target
) -> tuple[Verification, np.ndarray]:
    """The verdict, and the chip's own answers."""
    kept: list[np.ndarray] = []
    exam = replace(estimator.exam(x, y), grade=lambda answers: kept.append(answers.scores) or {})
    result = prove(estimator.model_, exam, Simulator(chip))
    return result, estimator.model_.readout.targets.by_lead(kept[0])


def shifting_sensor(steps: int, shift_at: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """A slow, saturating, noisy sensor's readings and the quantity behind them. Its gain and offset then jump."""
    rng = np.random.default_rng(seed)
    quantity = lfilter([0.02], [1, -1.8, 0.81], rng.standard_normal(steps))
    quantity /= quantity.std()
    reading = np.tanh(lfilter([0.3], [1, -0.7], quantity) / 2)
    reading[shift_at:] = 1.3 * reading[shift_at:] + 0.25
    return reading + 0.01 * rng.standard_normal(steps), quantity


def drift() -> str:
    """Mean squared errors on the chip, over the 2,000 steps before the shift and from 1,000 to 3,000 after it."""
    rows, chip, fixed_before = [], get_target("cortex-m4"), []
    learners = {
        "fixed": {},
        "RLS": {"online": "rls"},
        "NLMS": {"online": "nlms"},
        "NLMS, integer": {"online": "nlms", "precision": "int"},
        "NLMS, integer, `learning_rate=0.9`": {"online": "nlms", "precision": "int", "learning_rate": 0.9},
    }
    for name, settings in learners.items():
        before, after, mismatches = [], [], 0
        for seed in SEEDS:
            x, y = shifting_sensor(7200, 4200, seed)
            estimator = em.ESNRegressor(units=32, washout=WASHOUT, random_state=seed, **settings)
            result, answers = on_chip(estimator.fit(x[:2000], y[:2000]), x[2000:], y[2000:], chip)
            errors = np.square(answers.ravel() - y[2000:])
            before.append(errors[WASHOUT:2200].mean())
            after.append(errors[3200:].mean())
            mismatches += result.details["mismatched_steps"]
        fixed_before = fixed_before or before
        ratios = [f"{np.median(np.divide(after, base)):.2f}" for base in (before, fixed_before)]
        rows.append(
            [
                name,
                f"{np.median(before):.4f}",
                f"{np.median(after):.4f}",
                *ratios,
                mismatches,
                f"{result.instructions:,.0f}",
                f"{result.ram_bytes:,}",
            ]
        )
    header = ["readout", "MSE before", "MSE after", "after / before", "after / the fixed one's before"]
    return common.table([*header, "mismatched steps", "instructions a step", "RAM, B"], rows)


def speed() -> str:
    x, y = (part[:, None] for part in em.narma10(LONG_STEPS))
    times = {}
    for name, kind in PEERS.items():
        peer = kind(LONG_UNITS, 0)
        fitted = []
        fitting = common.best_time(lambda: fitted.append(peer.fit(x, y, WASHOUT, 1e-6)), 2)  # noqa: B023
        times[name] = fitting, common.best_time(lambda: peer.predict(fitted[0], x), 2)  # noqa: B023
    fastest = np.min(list(times.values()), axis=0)
    for name, topology in (
        (f"echomote, random, {WEIGHTS_A_UNIT} weights a unit", "random"),
        ("echomote, default bank", "bank"),
    ):
        model = em.ESNRegressor(topology=topology, units=LONG_UNITS, washout=WASHOUT, n_jobs=1)
        times[name] = common.best_time(lambda: model.fit(x, y)), common.best_time(lambda: model.predict(x))  # noqa: B023
    rows = [
        [name, *(f"{each:.3f}" for each in pair), *(f"{ratio:.1f}" for ratio in fastest / pair)]
        for name, pair in times.items()
    ]
    return common.table(["", "fit, s", "run, s", "fit, times the faster peer's speed", "run, times"], rows)


_PEAK = """
import sys, numpy as np, echomote as em
x = np.random.default_rng(0).random(int(sys.argv[1]))
y = np.roll(x, 3)
em.ESNRegressor(units=int(sys.argv[2]), n_jobs=1).fit(x, y)
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""


def memory() -> str:
    rows = []
    for steps in (LONG_STEPS, 10 * LONG_STEPS):
        peak = subprocess.check_output([sys.executable, "-c", _PEAK, str(steps), str(LONG_UNITS)], text=True)
        rows.append([f"{steps:,}", f"{16 * steps / 1e6:.1f}", f"{int(peak) * 1024 / 1e6:.1f}"])
    return common.table(["steps", "data, MB", "the process's peak, MB"], rows)


def main() -> None:
    parser = common.parser(__doc__)
    parts = ("accuracy", "uno", "drift", "memory", "speed")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    options = parser.parse_args()
    jobs = (lambda: accuracy(options.data), lambda: on_uno(options.data), drift, memory, speed)
    with threadpool_limits(1):
        for name, job in zip(parts, jobs, strict=True):
            if name in options.only:
                common.show(f"regression-{name}", job(), options.publish)


if __name__ == "__main__":
    main()
