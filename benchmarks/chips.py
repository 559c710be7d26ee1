"""Searches under a chip's budget, measured on simulated firmware."""

import warnings
from pathlib import Path

import numpy as np

import echomote as em
from benchmarks import common
from benchmarks.accuracy import LETTER_SEEDS, letter_parts, spread
from benchmarks.datasets import CLASSIFICATION, classification
from echomote.targets.chips import TARGETS
from echomote.verification.result import Verification

LETTER_BUDGET = {"max_flash": 6144, "max_ram": 512, "max_cycles": 73_920}
SIMULATED_RECORDINGS = 8  # of each of the 13 sets; accuracy is the host's, on the whole test part


def proven(
    search: em.ESNSearch, train: em.Dataset, test: em.Dataset, count: int | None = None
) -> tuple[float, Verification]:
    """The test accuracy, and what the firmware did on `count` evenly spread test recordings, or on all."""
    model = search.fit(train.X, train.y).best_estimator_
    result = em.verify(model, test.X[:: max(1, len(test.X) // (count or len(test.X)))], target=search.target)
    if not result.passed:
        raise SystemExit(" ".join(result.problems))
    return 100 * model.score(test.X, test.y), result


def sizes(results: list[Verification]) -> list[str]:
    """The largest of each over the runs, and all their mismatches."""
    figures = [[each.flash_bytes, each.ram_bytes, each.cycles or each.instructions] for each in results]
    return [
        *(f"{value:,.0f}" for value in np.max(figures, axis=0)),
        str(sum(each.mismatches for each in results)),
    ]


def letters_table(folder: Path) -> str:
    runs = [
        proven(
            em.ESNSearch(
                em.ESNClassifier(random_state=seed), target="uno", random_state=seed, **LETTER_BUDGET
            ),
            *split,
        )
        for seed, *split in letter_parts(folder, LETTER_SEEDS)
    ]
    scores, results = zip(*runs, strict=True)
    row = [spread(list(scores)), *sizes(list(results)), f"{np.mean([each.cycles for each in results]):,.0f}"]
    return common.table(
        ["accuracy %", "most flash", "most RAM", "most cycles", "mismatches", "mean cycles"], [row]
    )


def sets_table(folder: Path) -> str:
    rows, scores = [], []
    for name, target in [*((name, "uno") for name in CLASSIFICATION), ("BasicMotions", "attiny85")]:
        if target != "uno":
            rows.append(["**mean**", "`uno`", f"**{np.mean(scores):.2f}**", "", "", "", ""])
        score, result = proven(
            em.ESNSearch(target=target), *classification(folder, name), SIMULATED_RECORDINGS
        )
        scores.append(score)
        rows.append([name, f"`{target}`", f"{score:.1f}", *sizes([result])])
    return common.table(["set", "target", "accuracy %", "flash", "RAM", "cycles", "mismatches"], rows)


def unit_table() -> str:
    """The worst push of a ring of 48 units less that of one of 16, which leaves the inner loop alone."""
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((4, 20, 3)), [0, 1, 0, 1]
    cases = {
        "8-bit, 1 input, mean": {"precision": "int", "input_fan_in": 1, "leak_rate": 1, "pooling": "mean"},
        "8-bit, 3 inputs, leak, default pooling": {"precision": "int"},
        "the same in 16 bits": {"precision": "int", "state_bits": 16},
        "the same in float": {},
    }
    chips = [name for name, chip in TARGETS.items() if chip.unit and chip.ram_bytes >= 2048]

    def cost(settings: dict[str, object], chip: str) -> str:
        models = (em.ESNClassifier(units=[units], max_steps=100, **settings).fit(X, y) for units in (16, 48))
        small, large = (em.verify(model, X[:1], target=chip).worst_push for model in models)
        return f"{(large - small) / 32:,.0f}"

    rows = [[name, *(cost(settings, chip) for chip in chips)] for name, settings in cases.items()]
    return common.table(["a unit and step", *(f"`{chip}`" for chip in chips)], rows)


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--only", nargs="+", default=["uno-letters", "uno-sets", "unit-cost"])
    options = parser.parse_args()
    warnings.simplefilter("ignore", em.EchomoteWarning)
    tables = {"uno-letters": letters_table, "uno-sets": sets_table, "unit-cost": lambda _: unit_table()}
    for section in options.only:
        common.show(section, tables[section](options.data), options.publish)


if __name__ == "__main__":
    main()
