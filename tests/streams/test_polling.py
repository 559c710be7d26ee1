"""What firmware calls beside `push`: the queue, with a real timer interrupt and with threads, and the probabilities."""

import subprocess
from itertools import pairwise
from pathlib import Path

import needs
import numpy as np
import pytest
from chirps import chirps, listener
from proofs import chip
from strategies import waves
from streams_data import reporting, restless, windowed

import echomote as em
from echomote.codegen import emit
from echomote.model.stream import Code
from echomote.targets.firmware import run_firmware

THRESHOLD, QUEUE = 50000, 9
STRICT = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Wconversion", "-Werror"]


@pytest.fixture(scope="module")
def model():
    return reporting(windowed(units=48, hop=8, keep_frames=True), (30000, 2, 1), stir=0.1)


def on_a_timer(model, log, period, stall=(0, 0)):
    """The (answer, confidence) of each poll that gave one, and the samples that were dropped."""
    sources = emit(model.model_, "m") | {"main.c": Path(__file__).with_name("interrupt.c").read_text()}
    settings = np.array([THRESHOLD, len(log), period, *stall], "<u2")
    run = run_firmware(
        chip("uno"), sources, settings.tobytes() + model.model_.signal.counts.of(log).tobytes()
    )
    assert run.fault is None
    words = np.frombuffer(run.output, "<i2")
    return list(zip(words[:-1:2].tolist(), words[1::2].astype("u2").tolist(), strict=True)), words[-1]


def expected(model, log):
    events = model.events(log, min_confidence=THRESHOLD / 65535)
    return [(each.prediction, round(each.confidence * 65535)) for each in events]


def test_interrupts_during_the_slow_part_lose_no_sample_and_change_no_event(model):
    log = restless()
    slowest = em.verify(model, [log], target=chip("uno").name).worst_push
    assert on_a_timer(model, log, slowest // 5) == (expected(model, log), 0)
    assert 5 <= len(expected(model, log)) < len(model.events(log))


@pytest.mark.parametrize("stalled", [QUEUE, QUEUE + 1, 200])
def test_a_late_poll_reports_the_gap_and_starts_anew_with_its_threshold(model, stalled):
    log = np.vstack([restless(15), np.zeros((150, 3)), restless(15, seed=2)])
    stall = len(restless(15)) + 100
    answers, dropped = on_a_timer(model, log, 60000, (stall, stalled))
    assert dropped == stalled - QUEUE
    around = [
        *expected(model, log[: stall + QUEUE]),
        (Code.FULL, 0),
        *expected(model, log[stall + stalled :]),
    ]
    assert answers == (around if dropped else expected(model, log))


def test_a_chip_that_is_too_slow_still_gets_out_of_its_poll(model):
    answers, dropped = on_a_timer(model, restless(), 1000)
    assert dropped > 100 and answers.count((Code.FULL, 0)) > 10


THREADS = """
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#define M_QUEUE_SAMPLES 40
#include "m.h"
static m_queue_t queue;
static volatile int ended;

static void *produce(void *unused)
{
    m_input_t sample[M_CHANNELS];
    while (fread(sample, sizeof sample, 1, stdin)) {
        while ((queue.head + 1u) % M_QUEUE_SLOTS == queue.tail) sched_yield();
        if (m_queue_push(&queue, sample) != M_OK) puts("dropped");
    }
    M_FENCE();
    ended = 1;
    return unused;
}

int main(void)
{
    static m_stream_t stream;
    pthread_t thread;
    m_stream_reset(&stream);
    pthread_create(&thread, NULL, produce, NULL);
    for (;;) {
        const int last = ended, answer = m_stream_poll(&stream, &queue);
        if (answer != M_EMPTY) printf("%d\\n", answer);
        else if (last) return pthread_join(thread, NULL);
        else sched_yield();
    }
}
"""


@pytest.mark.filterwarnings("ignore::echomote.EchomoteWarning")
@pytest.mark.parametrize("is_sound", [False, True])
def test_another_thread_can_fill_the_queue_of_any_stream(is_sound, tmp_path):
    needs.programs("cc")
    model = (
        listener("mel", steps=(2000, 2000), window=2000, hop=640)
        if is_sound
        else windowed(hop=5, teachable=1)
    )
    log = np.vstack(chirps(12, 1)[0]) if is_sound else restless()
    (tmp_path / "main.c").write_text(THREADS)
    source = em.export(model, tmp_path, name="m")[1]
    subprocess.run(["cc", "-O2", *STRICT, "-pthread", "main.c", source], cwd=tmp_path, check=True)
    printed = subprocess.check_output(tmp_path / "a.out", input=model.model_.signal.counts.of(log).tobytes())
    answers = [answer for answer in map(model.stream().push, log) if answer is not None]
    assert list(map(int, printed.split())) == answers and len(set(answers)) == 3


@pytest.mark.parametrize("target", ["cortex-m0", "rv32imc", "xtensa-lx106"])
def test_the_queue_needs_no_library(model, target):
    main = """#include "m.h"\n#include "probe.h"\nstatic m_stream_t stream;\nstatic m_queue_t queue;
    void probe_main(void) {
        m_stream_reset(&stream);
        for (;;) {
            m_input_t sample[M_CHANNELS];
            probe_read(sample, sizeof sample);
            m_queue_push(&queue, sample);
            probe_write_word(m_stream_poll(&stream, &queue));
        }
    }"""
    log = restless(10)
    run = run_firmware(
        chip(target), emit(model.model_, "m") | {"main.c": main}, model.model_.signal.counts.of(log).tobytes()
    )
    assert (
        np.flatnonzero(np.frombuffer(run.output, "<i2") >= 0).tolist()
        == [e.sample for e in model.events(log)]
        != []
    )


def test_a_queue_that_an_avr_cannot_index_does_not_compile(model, tmp_path):
    needs.programs("avr-gcc")
    command = ["avr-gcc", "-mmcu=atmega328p", "-fsyntax-only", em.export(model, tmp_path, name="m")[1]]
    runs = [
        subprocess.run([*command, f"-DM_QUEUE_SAMPLES={n}"], capture_output=True, text=True)
        for n in (254, 255)
    ]
    assert runs[0].returncode == 0 and "at_most_254_samples" in runs[1].stderr


@pytest.mark.parametrize("target", ["uno", "cortex-m4"])
@pytest.mark.parametrize("settings", [{"precision": "int"}, {"precision": "float"}, {"teachable": 2}])
def test_the_chips_probabilities_are_pythons(settings, target):
    X, y = waves()
    model = em.ESNClassifier(units=16, **settings).fit(X, y)
    scores = model.scores([one[:20] + other[:20] for one, other in pairwise(X)] + X)
    main = """#include "m.h"\n#include "probe.h"
    void probe_main(void) {
        for (;;) {
            m_score_t scores[M_CLASSES];
            uint16_t probabilities[M_CLASSES];
            probe_read(scores, sizeof scores);
            m_probabilities(scores, probabilities);
            probe_write(probabilities, sizeof probabilities);
        }
    }"""
    run = run_firmware(chip(target), emit(model.model_, "m") | {"main.c": main}, scores.tobytes())
    found = np.frombuffer(run.output, "<u2").reshape(scores.shape)
    np.testing.assert_array_equal(found, model.model_.softmax.probabilities(scores))
    np.testing.assert_allclose(found[-len(X) :, :3] / 65535, model.predict_proba(X), atol=0.002)
    assert ((found > 1000) & (found < 60000)).any()
