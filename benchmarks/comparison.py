"""echomote against gated RNNs on the letters.

A search takes seconds and there are many, so each result is kept in benchmarks/cache. To measure a changed product,
delete the `echomote-*` folders there, as `make benchmarks` does.
"""

import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np

import echomote as em
from benchmarks import common
from benchmarks.accuracy import LETTER_SEEDS, letter_parts, spread
from benchmarks.chips import LETTER_BUDGET
from benchmarks.peers import chip, rnn, rnn_on_chip
from benchmarks.peers.cache import cached

LETTER_TARGETS = ("cortex-a53", "cortex-m4", "uno")
TIMED_RECORDINGS = 5
M4_INSTRUCTIONS = 37_000  # just under a hundredth of the published GRU's
RNN_NAMES = {
    "gru": "GRU, 60 units",
    "fastgrnn": "FastGRNN, 102 units",
    "small_gru": "small GRU on frames of 8",
}


def published_search(topology: str, **space: Any) -> Callable[[int], em.ESNSearch]:
    """The paper's search and limits. Its readout saw one number a unit, so this pools by the mean alone."""

    def search(seed: int) -> em.ESNSearch:
        estimator = em.ESNClassifier(
            topology=topology, pooling="mean", readout="ridge", alpha=0.001, random_state=seed
        )
        return em.ESNSearch(estimator, space=space, sampler="gp", n_trials=12, random_state=seed, n_jobs=1)

    return search


def own_search(**options: Any) -> Callable[[int], em.ESNSearch]:
    return lambda seed: em.ESNSearch(
        em.ESNClassifier(random_state=seed), random_state=seed, n_jobs=1, **options
    )


PUBLISHED = {
    "ESN, CRJ": published_search("crj", units=(400, 800), jump=(2, 40)),
    "ESN, random": published_search("random", units=(300, 400), density=(0.01, 0.2)),
    "DeepESN": published_search("deep", units=(450, 600), density=(0.01, 0.2)),
}
OWN = {
    "echomote, default `train`": own_search(),
    "echomote, for `uno`": own_search(target="uno", **LETTER_BUDGET),
    "echomote, for `cortex-m4`": own_search(target="cortex-m4", max_cycles=M4_INSTRUCTIONS),
}


def free_parameters(classifier: em.ESNClassifier) -> int:
    """As the paper counts them: the readout, the input weights and the non-zero recurrent weights."""
    fixed = sum(
        np.count_nonzero(layer.input) + np.count_nonzero(layer.recurrent)
        for layer in classifier.layer_weights()
    )
    return int(fixed + classifier.model_.readout.weights.size)


def firmware(classifier: em.ESNClassifier, X: list[np.ndarray], target: str) -> dict[str, float]:
    """NaN where it does not fit."""
    try:
        result = em.verify(classifier, chip.typical(X, TIMED_RECORDINGS), target=target)
    except em.BudgetError:
        return {target: np.nan, "flash": np.nan}
    if result.mismatches and "stack overflow" not in result.problems[0]:
        raise SystemExit(" ".join(result.problems))
    return {
        target: (result.cycles or result.instructions) if result.passed else np.nan,
        "flash": result.flash_bytes,
    }


def searched(
    search: em.ESNSearch, train: em.Dataset, test: em.Dataset, targets: tuple[str, ...], rescale: bool = False
) -> dict[str, Any]:
    X, unseen = ([rnn.rescaled(x) if rescale else x for x in part.X] for part in (train, test))
    start = time.process_time()
    classifier = search.fit(X, train.y).best_estimator_
    result = {"seconds": time.process_time() - start, "accuracy": 100 * classifier.score(unseen, test.y)}
    for target in targets:
        result |= firmware(classifier, unseen, target)
    return result | {"parameters": free_parameters(classifier)}


def esn_results(folder: Path, name: str, padded: bool) -> list[dict[str, Any]]:
    """One for each split. Firmware is measured for the first."""
    make, results = (PUBLISHED | OWN)[name], []
    for seed, train, test in letter_parts(folder, LETTER_SEEDS, padded):
        job = partial(
            searched, make(seed), train, test, LETTER_TARGETS if seed == 0 else (), name in PUBLISHED
        )
        results.append(cached(job, "echomote-letters", model=name, padded=padded, seed=seed))
    return results


def letter_row(name: str, results: list[dict[str, Any]]) -> list[str]:
    means = [np.mean([result[key] for result in results]) for key in ("seconds", "parameters")]
    costs = ["-" if np.isnan(cost := results[0][target]) else f"{cost:,.0f}" for target in LETTER_TARGETS]
    return [
        name,
        spread([float(r["accuracy"]) for r in results]),
        str(len(results)),
        f"{means[0]:.1f}",
        f"{means[1]:,.0f}",
        *costs,
    ]


def rnn_results(folder: Path, kind: str, padded: bool) -> list[dict[str, Any]]:
    costs = {target: rnn_on_chip.cost(folder, kind, target, padded) for target in LETTER_TARGETS}
    runs = [rnn.result(folder, kind, padded, seed) for seed in rnn.SEEDS]
    means = {target: cost.mean if cost else np.nan for target, cost in costs.items()}
    return [
        {"accuracy": 100 * run.accuracy, "seconds": run.seconds, "parameters": run.parameters} | means
        for run in runs
    ]


def letters_section(folder: Path, padded: bool, publish: bool) -> None:
    results = {name: rnn_results(folder, kind, padded) for kind, name in RNN_NAMES.items()}
    results |= {name: esn_results(folder, name, padded) for name in PUBLISHED | OWN}
    header = [
        "model",
        "accuracy %",
        "splits",
        "training, CPU s",
        "parameters",
        *(f"`{name}`" for name in LETTER_TARGETS),
    ]
    rows = [letter_row(name, each) for name, each in results.items()]
    common.show("padded-letters" if padded else "rnn-letters", common.table(header, rows), publish)
    if publish and not padded:
        plot_letters(results)


def plot_letters(results: dict[str, list[dict[str, Any]]]) -> None:
    figure, axes = plt.subplots(figsize=(7.5, 3.8), layout="constrained")
    for (name, runs), marker in zip(results.items(), "os^os^o*D", strict=True):
        scores, colour = (
            [run["accuracy"] for run in runs],
            "C0" if name in OWN else "C7" if name in PUBLISHED else "C1",
        )
        error = np.std(scores, ddof=1) / np.sqrt(len(scores))
        axes.errorbar(
            runs[0]["cortex-m4"],
            np.mean(scores),
            error,
            fmt=marker,
            color=colour,
            label=name.replace("`", ""),
        )
    axes.set(
        xscale="log", xlabel="instructions a letter on a Cortex-M4", ylabel="accuracy, % (± standard error)"
    )
    axes.set_title("Character Trajectories", loc="left")
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right center", frameon=False, fontsize=9)
    figure.savefig(common.FIGURES / "letters.png", dpi=110)


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--only", nargs="+", default=["letters", "padded"])
    options = parser.parse_args()
    warnings.simplefilter("ignore", em.EchomoteWarning)
    for part in options.only:
        letters_section(options.data, part == "padded", options.publish)


if __name__ == "__main__":
    main()
