"""Every kind of model's C, under other compilers and flags than `verify`'s own."""

import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import needs
import numpy as np
import pytest
import released
from proofs import chip, chip_answers

import echomote as em
from echomote.targets.firmware import run_firmware
from echomote.verification.proof import prove

WARNINGS = ["-Wall", "-Wextra", "-Werror"]
LEARNERS = sorted((released.TESTS / "releases").glob("*/dumps/*.mote"))
MODELS = [*released.MODELS.values(), *LEARNERS]
FLOATS = [path for path in MODELS if not em.load(path).model_.integer]


def source_of(path, folder):
    return em.export(em.load(path), folder, name="m")[1]


@pytest.mark.parametrize("path", MODELS, ids=lambda path: path.stem)
def test_it_compiles_as_cpp(path, tmp_path):
    needs.programs("g++", "avr-g++")
    for compiler in (["g++"], ["avr-g++", "-mmcu=atmega328p", "-std=gnu++11"]):
        subprocess.run(
            [*compiler, "-x", "c++", *WARNINGS, "-fsyntax-only", source_of(path, tmp_path)], check=True
        )


@dataclass
class Clang:
    """Compiles the model, which GCC then links with the driver."""

    target: Any
    folder: Path

    def run(self, sources, requests, seconds):
        for name, text in sources.items():
            (self.folder / name).write_text(text)
        flags = [
            "--target=avr",
            *self.target.flags,
            "-Os",
            "-ffunction-sections",
            "-Wno-avr-rtlib-linking-quirks",
        ]
        subprocess.run(
            ["clang", *flags, *WARNINGS, "-isystem", "/usr/lib/avr/include", "-c", "model.c"],
            cwd=self.folder,
            check=True,
        )
        others = {name: text for name, text in sources.items() if name != "model.c"}
        return run_firmware(
            self.target, others, requests, flags=[str(self.folder / "model.o")], timeout=seconds
        )


@pytest.mark.parametrize("name", released.MODELS)
def test_clang_builds_it_for_an_avr_with_the_same_answers(name, tmp_path):
    needs.programs("clang")
    model = em.load(released.MODELS[name])
    exam = model.exam(released.frozen_inputs(name))
    assert prove(model.model_, exam, Clang(chip("uno"), tmp_path)).problems == []


@pytest.mark.parametrize("target", ["cortex-m4", "cortex-a53"])
def test_floats_are_pythons_to_the_last_bit_on_a_chip_that_could_fuse_them(target):
    u, y = em.narma10(1000)
    model = em.ESNRegressor().fit(u, y)
    _, answers = chip_answers(model, u[:400], y[:400], target)
    np.testing.assert_array_equal(
        model.model_.readout.targets.values(answers.scores)[:, 0], model.predict(u[:400])
    )


@pytest.mark.parametrize("path", FLOATS, ids=lambda path: path.stem)
@pytest.mark.parametrize(
    "compiler", ["arm-none-eabi-gcc -Os", "arm-none-eabi-gcc -O2", "clang --target=arm-none-eabi -O2"]
)
def test_no_compiler_fuses_floats_by_default(compiler, path, tmp_path):
    needs.programs(compiler.split()[0])
    flags = [
        "-mcpu=cortex-m4",
        "-mthumb",
        "-mfloat-abi=hard",
        "-mfpu=fpv4-sp-d16",
        "-ffreestanding",
        "-S",
        "-o-",
    ]
    assembly = subprocess.check_output(
        [*compiler.split(), *flags, *WARNINGS, source_of(path, tmp_path)], text=True
    )
    assert "vmul" in assembly or "vmla" in assembly
    assert not [word for word in ("vfma", "vfms", "vfnm", "memset") if word in assembly]
