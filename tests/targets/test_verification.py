"""What `verify` means, whatever the kind of model and whatever carries its script."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import released
from boards import SerialBoard
from proofs import chip, replacing, verify_altered
from strategies import waves

import echomote as em
from echomote.targets.firmware import RUN_SECONDS, Run, build_firmware
from echomote.verification.proof import prove

UART_PROBE = """
#include <avr/io.h>
#include <stddef.h>
#define PROBE_BEGIN(slot)
#define PROBE_END(slot)
void probe_main(void);
int main(void) { UCSR0B = 1 << RXEN0 | 1 << TXEN0; probe_main(); }
static uint8_t probe_read_byte(void) { while (!(UCSR0A & 1 << RXC0)) {} return UDR0; }
static void probe_read(void *data, size_t size) { for (uint8_t *byte = data; size--;) *byte++ = probe_read_byte(); }
static void probe_write(const void *data, size_t size) {
    for (const uint8_t *byte = data; size--; UDR0 = *byte++) while (!(UCSR0A & 1 << UDRE0)) {}
}
static int16_t probe_read_word(void) { int16_t word; probe_read(&word, 2); return word; }
static void probe_write_word(int word) { probe_write(&word, 2); }
"""


@dataclass
class Uart:
    """A serial port of a simulated Uno."""

    folder: Path

    @property
    def target(self):
        return chip("uno")

    def run(self, sources, requests, seconds):
        for name, text in (sources | {"probe.h": UART_PROBE}).items():
            (self.folder / name).write_text(text)
        subprocess.run(
            ["avr-gcc", *self.target.flags, "-std=gnu99", "-Os", "model.c", "driver.c", "-o", "f.elf"],
            cwd=self.folder,
            check=True,
        )
        with SerialBoard(self.folder / "f.elf") as board:
            board.write(requests)
            output = board.run(0.5)
            return Run(
                board.sizes.flash_bytes, board.sizes.static_ram_bytes, board.stack_bytes, output, {}, None
            )


@pytest.mark.parametrize("name", ["teachable", "windows", "regressor_online_int", "perceptron_pull"])
def test_the_same_script_and_driver_run_over_a_serial_port(name, tmp_path):
    model = em.load(released.MODELS[name])
    result = prove(model.model_, model.exam(released.frozen_inputs(name)), Uart(tmp_path))
    assert result.problems == [] and result.recordings > 0 and result.cycles is None


@pytest.mark.parametrize("name", released.MODELS)
def test_mismatches_counts_recordings_and_a_silent_chip_gets_them_all_wrong(name):
    model, edit = em.load(released.MODELS[name]), replacing("    for (;;) {", "    while (0) {")
    result = verify_altered(model, released.frozen_inputs(name), target="host", edit=edit)
    assert result.mismatches == result.recordings > 0 and not result.passed


def test_lessons_are_no_recordings():
    X = np.random.default_rng(0).normal(size=(300, 2))
    y = X[:, 0] * X[:, 1] > 0
    model, edit = (
        em.BudgetKernelPerceptron(rule="grid", model_bytes=64).fit(X, y),
        replacing("MARGIN 512", "MARGIN -9999"),
    )
    result = verify_altered(model, X[:5], target="host", learn=(X, y), edit=edit)
    assert (result.mismatches, result.recordings, result.details["memory_matches"]) == (5, 5, False)


def test_the_time_limit_grows_with_the_work_for_rows_too():
    X = np.random.default_rng(0).normal(size=(2000, 8))
    model, limits = em.BudgetKernelPerceptron(rule="pull", budget=200).fit(X, X[:, 0] * X[:, 1] > 0), []

    class Timed:
        target = chip("uno")

        def run(self, sources, requests, seconds):
            limits.append(seconds - RUN_SECONDS)
            return Run(0, 0, 0, b"", {}, "crash")

    for count in (100, 2000):
        prove(model.model_, model.exam(X[:count]), Timed())
    assert limits[1] == pytest.approx(20 * limits[0]) and limits[0] > 0


TAUGHT_STREAM = """
#include "m.h"
#include "probe.h"
static m_stream_t stream;
static m_memory_t memory;
void probe_main(void) {
    m_input_t sample[M_CHANNELS];
    m_memory_reset(&memory);
    m_stream_reset(&stream);
    m_stream_use(&stream, &memory);
    for (;;) {
        probe_read(sample, sizeof sample);
        if (m_stream_push(&stream, sample) != M_EMPTY) m_teach(m_stream_recording(&stream), &memory, probe_read_byte());
    }
}
"""


def test_the_flash_of_a_teachable_stream_holds_its_teaching(tmp_path):
    X, y = waves(steps=(30, 30))
    model = em.ESNClassifier(units=16, window=30, teachable=2).fit(X, y)
    sources = {path.name: path.read_text() for path in em.export(model, tmp_path, name="m")}
    needed = build_firmware(chip("uno"), sources | {"main.c": TAUGHT_STREAM}).flash_bytes
    result = em.verify(model, X[:2], target="uno")
    assert result.passed and needed <= result.flash_bytes < needed + 400


@pytest.mark.parametrize("form", [list, lambda y: y[:, None], pd.Series, pd.DataFrame])
def test_labels_may_come_in_any_form_that_fit_takes(form):
    X, y = waves()
    model = em.ESNClassifier(units=16, teachable=1).fit(X, y)
    assert em.verify(model, X, form(y), learn=()).accuracy == model.score(X, y) > 0.5
