"""Turns a trained network into C: as it is in floats, or with int8 weights and a scale for each row."""

from collections.abc import Iterable, Mapping

import numpy as np

from benchmarks.peers.program import Program, program
from benchmarks.peers.rnn import Design

# Rows summed at once. The int8 form is for AVR, whose registers hold only two 32-bit sums.
FLOAT_BLOCK, INTEGER_BLOCK = 12, 2
ONE = 4096
# An operand is Q7 and a row's scale is Q13, so their product shifted by 8 is Q12.
SCALE_UNIT = 2.0**-13


def samples(recording: np.ndarray, integer: bool) -> np.ndarray:
    """A recording within [-1, 1], as the C takes it."""
    return np.rint(recording * ONE).astype(np.int16) if integer else recording.astype(np.float32)


def literal(value: float, integer: bool) -> str:
    return f"{round(float(value) * ONE)}L" if integer else f"{value:.8e}f"


def table(kind: str, name: str, entries: Iterable[object]) -> str:
    return f"static const {kind} {name}[] FLASH = {{{', '.join(map(str, entries))}}};\n"


def layer(name: str, weights: np.ndarray, biases: np.ndarray, integer: bool) -> str:
    block = INTEGER_BLOCK if integer else FLOAT_BLOCK
    spare = -len(weights) % block
    weights, biases = np.pad(weights, ((0, spare), (0, 0))), np.pad(biases, (0, spare))
    rows = [literal(bias, integer) for bias in biases]
    if integer:
        scales = np.maximum(np.ceil(np.abs(weights).max(axis=1) / 127 / SCALE_UNIT), 1).astype(int)
        weights = np.rint(weights / (scales[:, None] * SCALE_UNIT)).astype(int)
        rows = [f"{bias}, {scale}" for bias, scale in zip(rows, scales, strict=True)]
    blocked = weights.reshape(-1, block, weights.shape[1]).mT.ravel()
    entries = blocked if integer else [literal(weight, False) for weight in blocked]
    return table("operand_t", f"{name}_weights", entries) + table(
        "row_t", f"{name}_rows", (f"{{{row}}}" for row in rows)
    )


def export(design: Design, weights: Mapping[str, np.ndarray], integer: bool, headroom: int = 0) -> Program:
    """With `headroom`, the 8-bit copy of the state spans ±2^headroom: a FastGRNN's state can pass 1."""
    cell = {name.removeprefix("cell."): value for name, value in weights.items()}
    sizes: dict[str, object] = {
        "IS_GRU": int(design.cell == "gru"),
        "UNITS": design.units,
        "FRAME": design.frame,
        "CLASSES": len(weights["readout.bias"]),
        "BLOCK": INTEGER_BLOCK if integer else FLOAT_BLOCK,
        "HEADROOM": headroom,
    }
    model = (
        table("uint16_t", "tanh_table", np.rint(np.tanh(np.arange(65) / 16) * ONE).astype(int))
        if integer
        else ""
    )
    if design.cell == "gru":
        drive, drive_bias = cell["weight_ih_l0"], cell["bias_ih_l0"]
        echo, echo_bias = cell["weight_hh_l0"], cell["bias_hh_l0"]
    else:
        drive, drive_bias = cell["input_weights"], cell["candidate_bias"]
        echo, echo_bias = cell["recurrent_weights"], np.zeros(design.units)
        model += table(
            "value_t", "gate_offsets", (literal(x, integer) for x in cell["gate_bias"] - drive_bias)
        )
        sizes |= {name.upper(): literal(1 / (1 + np.exp(-cell[name])), integer) for name in ("zeta", "nu")}
    span = 2**headroom if integer else 1
    model += layer("input", drive, drive_bias, integer)
    model += layer("recurrent", echo * span, echo_bias, integer)
    model += layer("readout", weights["readout.weight"] * span, weights["readout.bias"], integer)
    return program("rnn.c", np.int16 if integer else np.float32, drive.shape[1], sizes, model)
