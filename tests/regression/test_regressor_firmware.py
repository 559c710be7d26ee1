"""The exported C, built by real compilers and run in simulators."""

import subprocess

import needs
import numpy as np
import pytest
import strategies
from proofs import replacing, verify_altered

import echomote as em
from echomote.targets.chips import get_target

U, Y = em.narma10(700)
X = np.column_stack([U, 1000 * np.roll(U, 3)])
TARGETS = np.column_stack([Y, 101_325 + U])
WARNINGS = ["-std=c99", "-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Werror"]
LEARNERS = [("nlms", "float"), ("rls", "float"), ("nlms", "int16"), ("nlms", "int8")]


def chip(name):
    needs.programs(*get_target(name).missing_tools())
    return name


def fitted(precision, y=TARGETS, **settings):
    return em.ESNRegressor(**{"units": 16, "washout": 10} | strategies.PRECISIONS[precision] | settings).fit(
        X, y
    )


def hard_series():
    rails = np.where(np.arange(60)[:, None] // [1, 7] % 2, 1e9, -1e9)
    return [np.vstack([X[:280], rails, X[:20]]), X[:1]]


@pytest.mark.parametrize("target", ["host", "uno"])
@pytest.mark.parametrize("precision", strategies.PRECISIONS)
@pytest.mark.parametrize(
    "settings",
    [
        {"horizon": 3},
        {"ring_size": 4, "rates": 2, "frame": 3, "differences": True, "washout": 0},
        {"topology": "random", "include_input": False},
        {"topology": "deep", "layer_topology": "crj"},
    ],
    ids=["horizons", "rates", "random", "deep"],
)
def test_the_chip_gives_the_hosts_outputs_at_every_step(settings, precision, target):
    target = "cortex-m4" if (target, precision) == ("uno", "float") else target
    result = em.verify(fitted(precision, **settings), hard_series(), target=chip(target))
    assert result.passed, result.problems
    assert result.details["steps"] == 361


@pytest.mark.parametrize("on_host", [True, False])
@pytest.mark.parametrize(("online", "precision"), LEARNERS)
def test_the_chip_learns_the_hosts_weights_even_from_wild_targets(online, precision, on_host):
    target = "host" if on_host else "cortex-m4" if precision == "float" else "uno"
    series = hard_series()
    y = [1.5 * TARGETS[: len(each)] - [0, 50_000] for each in series]
    y[0][100:130] = np.where(np.arange(30)[:, None] % 3, 1e29, -1e29)
    result = em.verify(fitted(precision, online=online), series, y, target=chip(target))
    assert result.passed, result.problems
    assert result.details["memory_matches"]


def test_verify_reports_the_chips_own_error_and_learning_helps():
    fixed, learner, shifted = fitted("int16", Y), fitted("int16", Y, online="nlms"), Y + 0.5
    assert em.verify(fixed, X, shifted, target=chip("host")).nmse == pytest.approx(
        fixed.evaluate(X, shifted)["nmse"]
    )
    assert em.verify(learner, X, shifted, learn=(X, shifted)).nmse < em.verify(fixed, X, shifted).nmse / 5


@pytest.mark.parametrize("target", ["host", "cortex-m0"])
def test_a_wrong_output_is_caught(target):
    edit = replacing("Sum sum = 0;", "Sum sum = state->steps == 50;")
    result = verify_altered(fitted("int16", Y), X[:99], target=target, edit=edit)
    assert (result.mismatches, result.details["mismatched_steps"]) == (1, 1)


@pytest.mark.parametrize("precision", ["float", "int"])
def test_one_number_a_recording_on_the_chip(precision):
    recordings, classes = strategies.waves()
    model = em.ESNRegressor(units=16, precision=precision).fit(recordings, classes * 10.0)
    for target in ("host", "cortex-m0"):
        result = em.verify(model, recordings, classes * 10.0, target=chip(target))
        assert result.passed, result.problems
        assert result.nmse == pytest.approx(model.evaluate(recordings, classes * 10.0)["nmse"], rel=1e-3)


PROGRAM = """
#include <math.h>
#include <stdio.h>
#include <string.h>
#include "soft_self_test.h"
static soft_t state, state_before;
static soft_memory_t memory, memory_before;
int main(void)
{
    float sample[2] = {0.25f, 250.0f}, targets[2] = {0.4f, 101325.0f}, bad[2] = {0.25f, NAN}, outputs[SOFT_OUTPUTS];
    printf("%d ", soft_self_test(&state));
    soft_reset(&state);
    soft_memory_reset(&memory);
    printf("%d ", soft_outputs(&state, outputs));
    soft_push_float(&state, sample);
    printf("%d ", soft_learn(&state, &memory, targets));
    for (int i = 0; i < 2000; ++i) {
        const float wild[2] = {i % 3 ? 1e30f : -1e30f, i % 2 ? 1e30f : -1e30f};
        soft_push_float(&state, i < 1000 ? sample : wild);
        soft_learn(&state, &memory, wild);
    }
    memcpy(&state_before, &state, sizeof state);
    memory_before = memory;
    printf("%d %d ", soft_push_float(&state, bad), soft_learn(&state, &memory, bad));
    printf("%d %d ", memcmp(&state, &state_before, sizeof state), memcmp(&memory, &memory_before, sizeof memory));
    printf("%d ", soft_outputs_with(&state, &memory, outputs));
    printf("%d", isfinite(outputs[0]) && isfinite(outputs[1]));
    return 0;
}
"""


@pytest.mark.parametrize(("online", "precision"), LEARNERS)
def test_the_c_is_clean_refuses_nan_and_never_overflows(online, precision, tmp_path):
    needs.programs("gcc")
    em.export(fitted(precision, online=online), tmp_path, name="soft", self_test=True)
    (tmp_path / "main.c").write_text(PROGRAM)
    checks = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    subprocess.run(["gcc", *WARNINGS, *checks, *tmp_path.glob("*.c"), "-o", tmp_path / "main"], check=True)
    assert subprocess.check_output([tmp_path / "main"], text=True) == "0 -1 -2 -4 -4 0 0 0 1"


@pytest.mark.parametrize("online", [None, "nlms"])
def test_a_search_stays_within_a_budget(online):
    limits = {"target": chip("uno"), "max_ram": 400, "max_cycles": 30_000}
    model = em.ESNSearch(em.ESNRegressor(online=online), n_trials=4, **limits).fit(U, Y).best_estimator_
    result = em.verify(model, U[:300], Y[:300], target="uno")
    assert model.model_.integer
    assert result.passed
    assert result.ram_bytes <= 400
    assert 12_000 < result.cycles <= 30_000
