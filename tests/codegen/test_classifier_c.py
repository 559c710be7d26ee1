import subprocess

import needs
import numpy as np
import pytest
from proofs import verify_altered
from strategies import PRECISIONS, TOPOLOGIES, hard_recordings, random_classifier, waves

import echomote as em

STRICT = ["-pedantic", "-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-Werror"]
SANITISED = ["-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"]

pytestmark = pytest.mark.filterwarnings("ignore:a recording has")


def run(folder, *command):
    result = subprocess.run(command, cwd=folder, capture_output=True, timeout=120, check=False)
    assert result.returncode == 0, result.stderr.decode()
    return result.stdout


@pytest.fixture(autouse=True)
def _compilers():
    needs.programs("gcc", "g++")


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("topology", TOPOLOGIES)
def test_the_c_is_clean_and_right_under_the_sanitisers(topology, precision, tmp_path):
    classifier, X = random_classifier(7 + len(precision), topology, precision)
    recordings = hard_recordings(X)
    em.export(classifier, tmp_path, name="model")
    run(tmp_path, "gcc", "-std=c99", *STRICT, *SANITISED, "-c", "model.c")
    assert verify_altered(classifier, recordings, target="host", flags=SANITISED).problems == []


@pytest.mark.parametrize("seed", range(30, 36))
def test_no_mix_of_options_warns_or_needs_a_library(seed, tmp_path):
    for index, topology in enumerate(TOPOLOGIES):
        precision = list(PRECISIONS)[(seed + index) % 3]
        em.export(random_classifier(seed, topology, precision)[0], tmp_path, name=topology)
    run(
        tmp_path,
        "gcc",
        "-std=c99",
        *STRICT,
        "-fno-stack-protector",
        "-c",
        *(f"{name}.c" for name in TOPOLOGIES),
    )
    for name in TOPOLOGIES:
        symbols = run(tmp_path, "nm", "--extern-only", f"{name}.o").decode().splitlines()
        assert all(line.split()[-1].startswith(f"{name}_") for line in symbols)


TWO_MODELS = """
#include <cmath>
#include <cstdio>
#include "first.h"
#include "second.h"
int main() {
    first_t a; second_t b;
    char label[FIRST_LABEL_SIZE], brief[3];
    first_reset(&a); second_reset(&b);
    std::printf("%d\\n", first_classify(&a) == FIRST_EMPTY);
    const float bad[2] = {0, NAN};
    for (int t = 0; t < 50; ++t) {
        const float sample[2] = {std::sin(0.5f * (float)t), 2 * std::cos(0.5f * (float)t)};
        if (first_push_float(&a, sample) || second_push_float(&b, sample)) return 1;
        if (first_push_float(&a, bad) != FIRST_ERROR || second_push_float(&b, bad) != SECOND_ERROR) return 2;
    }
    std::printf("%d %d\\n", first_classify(&a), second_classify(&b));
    for (int answer = -2; answer <= FIRST_CLASSES; ++answer)
        std::printf("%s|", first_label(answer, label, sizeof label));
    std::printf("%s", first_label(FIRST_CLASSES - 1, brief, sizeof brief));
}
"""
NASTY = sorted(['*/ "x" \\', "a b", "a-b", "int", "??/\n/*", "%s", "", "unsure", "éa€"[1:], "é€"])


def test_two_models_with_any_labels_link_into_cpp(tmp_path):
    X, y = waves(count=90, channels=2, classes=len(NASTY))
    for name, precision in (("first", "int"), ("second", "float")):
        classifier = em.ESNClassifier(units=96, precision=precision)
        em.export(classifier.fit(X, np.array(NASTY)[y], channels=["*/", "*/"]), tmp_path, name=name)
    (tmp_path / "main.cpp").write_text(TWO_MODELS)
    run(tmp_path, "gcc", "-std=c99", *STRICT, "-c", "first.c")
    run(
        tmp_path,
        "g++",
        "-std=c++11",
        *STRICT,
        "main.cpp",
        "first.o",
        "-x",
        "c++",
        "second.c",
        "-o",
        "program",
    )
    assert run(tmp_path, "./program").decode() == "1\n1 1\n" + "|".join(
        ["unsure (no class)", "empty", *NASTY, "error", "é"]
    )


@pytest.mark.parametrize("name", ["my-model", "2fast", "", "../up", "size", "uint8", "stdint"])
def test_an_unusable_name_is_refused_and_nothing_is_written(name, tmp_path):
    with pytest.raises(em.InputError, match="Try '"):
        em.export(em.ESNClassifier(units=8).fit(*waves()), tmp_path / "out", name=name)
    assert not list(tmp_path.iterdir())
