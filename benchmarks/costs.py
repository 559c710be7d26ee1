"""The cost model against simulated firmware, on random models. With --calibrate, fits its prices first."""

import warnings
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from scipy.optimize import nnls

import echomote as em
from benchmarks import common
from echomote.codegen.layout import Layout
from echomote.model import POOLINGS, Model
from echomote.targets import costs, prices, workload
from echomote.targets.chips import get_target
from echomote.verification.result import Verification

CHIPS = ["attiny85", "uno", "cortex-m0", "cortex-m4", "rv32imc", "xtensa-lx106", "cortex-a53"]
CALIBRATION_MODELS = {8: 48, 16: 24, 32: 24}
CHECK_SEED = 1000  # models from here on were never calibrated on


def random_model(seed: int, bits: int, small: bool) -> tuple[em.ESNClassifier, list[np.ndarray]]:
    rng = np.random.default_rng(seed)

    def pick(*choices):  # type: ignore[no-untyped-def]
        return choices[rng.integers(len(choices))]

    channels, classes, steps = pick(1, 2, 3, 3, 6, 12), pick(2, 3, 4, 7, 10, 20), pick(24, 48, 96)
    X = [np.cumsum(rng.standard_normal((steps, channels)), axis=0) for _ in range(40)]
    classifier = em.ESNClassifier(
        topology=pick("bank", "bank", "bank", "random", "crj", "deep"),
        units=pick(9, 12, 16, 24) if small else pick(12, 24, 48, 96),
        ring_size=pick(4, 8, 16, 32),
        frame=pick(1, 1, 2, 3, 4, 8),
        rates=pick(1, 2, 3),
        differences=pick(True, False),
        leak_rate=pick(None, 1.0, 0.5),
        activation=pick(None, "hardtanh"),
        input_fan_in=pick(None, None, 1, 2),
        density=pick(0.1, 0.2),
        pooling=[str(kind) for kind in rng.choice(list(POOLINGS), pick(1, 2, 3, 4), replace=False)],
        segments=pick(2, 3, 4),
        max_steps=pick(steps, steps, 400),
        precision="float" if bits == 32 else "int",
        state_bits=None if bits == 32 else bits,
        readout_bits=pick(8, 8, 8, 8, 16),
        n_jobs=1,
    )
    return classifier.fit(X, np.arange(len(X)) % classes), X[:2]


def measurements(chip: str, bits: int, count: int, seed: int) -> Iterator[tuple[Model, int, Verification]]:
    """The first `count` random models that fit the chip."""
    target, found = get_target(chip), 0
    for attempt in range(seed, seed + 20 * count):
        classifier, X = random_model(attempt, bits, small=target.ram_bytes < (1024 if bits == 8 else 4096))
        if Layout(classifier.model_.reservoir).state_bytes() > 0.7 * target.ram_bytes:
            continue
        try:
            result = em.verify(classifier, X, target=chip)
        except em.BudgetError:
            continue
        if result.passed:
            yield classifier.model_, len(X[0]), result
            if (found := found + 1) == count:
                return


def fit_prices(
    rows: Sequence[tuple[workload.Counts, float, float]], prior: dict[str, float]
) -> dict[str, float]:
    """Non-negative prices with the least error relative to each row's third figure, held loosely to `prior`."""
    names = sorted({name for counts, _, _ in rows for name in +counts} | set(prior))
    matrix = np.array([[counts[name] / size for name in names] for counts, _, size in rows])
    wanted = np.array([measured / size for _, measured, size in rows])
    start = np.array([prior.get(name, 0.0) for name in names])
    start *= np.median(wanted / (matrix @ start)) if prior else 1
    pull = (0.1 if prior else 0.01) * np.maximum(np.sqrt(np.square(matrix).mean(axis=0)), 1e-9)
    found = nnls(np.vstack([matrix, np.diag(pull)]), np.concatenate([wanted, pull * start]), maxiter=10_000)[
        0
    ]
    return {name: round(float(price), 2) for name, price in zip(names, found, strict=True)}


def calibrate(chip: str, bits: int, prior: dict[str, dict[str, float]]) -> dict[str, dict[str, float]]:
    target = get_target(chip)
    rows: dict[str, list[tuple[workload.Counts, float, float]]] = {"time": [], "code": [], "stack": []}
    for model, steps, result in measurements(chip, bits, CALIBRATION_MODELS[bits], 0):
        layout, linear, cost = Layout(model.reservoir), model.readout, result.cycles or result.instructions
        tables, aligned = layout.table_bytes() + linear.table_bytes, target.family != "avr"
        rows["time"].append((workload.recording_work(layout, linear, steps), cost, cost))
        rows["time"].append(
            (workload.push_work(layout, worst=True), result.worst_push, 1.5 * result.worst_push)
        )
        rows["code"].append(
            (workload.code_parts(layout, linear.outputs), result.flash_bytes - tables, result.flash_bytes)
        )
        stack = result.ram_bytes - layout.state_bytes(aligned) - tables * target.tables_in_ram
        rows["stack"].append((workload.stack_parts(layout, linear.outputs, aligned), stack, result.ram_bytes))
    return {kind: fit_prices(rows[kind], prior.get(kind, {})) for kind in rows}


def check(chip: str, bits: int, count: int) -> list[str]:
    errors = []
    for model, steps, result in measurements(chip, bits, count, CHECK_SEED):
        guess = costs.estimate(model, get_target(chip), steps)
        measured = [result.flash_bytes, result.ram_bytes, result.cycles or result.instructions]
        errors.append(np.abs(np.divide([guess.flash_bytes, guess.ram_bytes, guess.cost], measured) - 1))
    return [
        f"{100 * mean:.1f} / {100 * worst:.1f}"
        for mean, worst in zip(np.mean(errors, 0), np.max(errors, 0), strict=True)
    ]


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument(
        "--calibrate", action="store_true", help="rewrite the prices, as is due when a kernel changes"
    )
    parser.add_argument("--chips", nargs="+", default=CHIPS)
    parser.add_argument("--bits", nargs="+", type=int, default=[8, 16, 32])
    parser.add_argument("--models", type=int, default=6, help="to check on, for each chip and format")
    options = parser.parse_args()
    warnings.simplefilter("ignore", em.EchomoteWarning)
    for chip in options.chips if options.calibrate else []:
        for bits in options.bits:
            table = pd.read_csv(prices.FITTED, index_col=[0, 1, 2])
            prior = (
                {}
                if bits == 8
                else {
                    measure: part.droplevel(0).to_dict()
                    for measure, part in table.loc[8, chip].dropna().groupby("measure")
                }
            )
            for measure, fitted in calibrate(chip, bits, prior).items():
                for item, price in fitted.items():
                    table.loc[(bits, measure, item), chip] = price
            table.sort_index().to_csv(prices.FITTED, float_format="%g")
    rows = [
        [f"`{chip}`", "float" if bits == 32 else f"{bits}-bit", *check(chip, bits, options.models)]
        for chip in options.chips
        for bits in options.bits
    ]
    header = ["target", "states", "flash, mean / worst %", "RAM", "time"]
    common.show("cost-model", common.table(header, rows), options.publish)


if __name__ == "__main__":
    main()
