"""Searches under a chip's budget, measured on simulated firmware."""

import warnings
from functools import partial
from pathlib import Path

import numpy as np

import echomote as em
from benchmarks import common
from benchmarks.accuracy import LETTER_SEEDS, letter_parts, spread
from benchmarks.datasets import CLASSIFICATION, classification
from echomote.verification.result import Verification

LETTER_BUDGET = {"max_flash": 6144, "max_ram": 512, "max_cycles": 73_920}
SIMULATED_RECORDINGS = 8  # of each of the 13 sets; accuracy is the host's, on the whole test part


def proven(search: em.ESNSearch, test: em.Dataset, count: int | None = None) -> tuple[float, Verification]:
    """The test accuracy, and what the firmware did on `count` evenly spread test recordings, or on all."""
    model = search.best_estimator_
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


def letters_row(folder: Path, cycles: int) -> list[str]:
    runs, seconds = [], []
    for seed, train, test in letter_parts(folder, LETTER_SEEDS):
        limits = LETTER_BUDGET | {"max_cycles": cycles}
        search = em.ESNSearch(
            em.ESNClassifier(random_state=seed), target="uno", random_state=seed, n_jobs=1, **limits
        )
        seconds.append(common.best_time(partial(search.fit, train.X, train.y), 1))
        runs.append(proven(search, test))
    scores, results = map(list, zip(*runs, strict=True))
    mean_cycles = np.mean([each.cycles for each in results])
    return [
        f"{cycles:,}",
        spread(scores),
        *sizes(results),
        f"{mean_cycles:,.0f}",
        f"{np.median(seconds):.1f}",
    ]


def letters_table(folder: Path) -> str:
    header = [
        "cycles allowed",
        "accuracy %",
        "most flash",
        "most RAM",
        "most cycles",
        "mismatches",
        "mean cycles",
    ]
    rows = [letters_row(folder, LETTER_BUDGET["max_cycles"] // share) for share in (1, 2)]
    return common.table([*header, "search, s"], rows)


def sets_table(folder: Path) -> str:
    rows, scores = [], []
    for name, target in [*((name, "uno") for name in CLASSIFICATION), ("BasicMotions", "attiny85")]:
        if target != "uno":
            rows.append(
                ["**mean**", "`uno`", *(f"**{each:.2f}**" for each in np.mean(scores, axis=0)), *[""] * 4]
            )
        train, test = classification(folder, name)
        search = em.ESNSearch(target=target).fit(train.X, train.y)
        score, result = proven(search, test, SIMULATED_RECORDINGS)
        scores.append([100 * search.pick(search.front_[-1]["number"]).score(test.X, test.y), score])
        rows.append([name, f"`{target}`", *(f"{each:.1f}" for each in scores[-1]), *sizes([result])])
    header = [
        "set",
        "target",
        "the front's best, %",
        "the kept one, %",
        "flash",
        "RAM",
        "cycles",
        "mismatches",
    ]
    return common.table(header, rows)


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--only", nargs="+", default=["uno-letters", "uno-sets"])
    options = parser.parse_args()
    warnings.simplefilter("ignore", em.EchomoteWarning)
    tables = {"uno-letters": letters_table, "uno-sets": sets_table}
    for section in options.only:
        common.show(section, tables[section](options.data), options.publish)


if __name__ == "__main__":
    main()
