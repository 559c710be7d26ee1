"""A peer as C. Each has peer_reset, peer_push and peer_classify, and leaves its working in peer_values."""

import ctypes
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

SOURCES = Path(__file__).parent / "c"


@dataclass(frozen=True)
class Program:
    header: str
    body: str
    input_type: type  # np.int16 or np.float32
    channels: int


def program(file: str, input_type: type, channels: int, sizes: Mapping[str, object], model: str) -> Program:
    integer = input_type is np.int16
    defined = {"PEER_INTEGER": int(integer), "PEER_CHANNELS": channels, **sizes}
    head = "".join(f"#define {name} {value}\n" for name, value in defined.items())
    head += f"#include <stdint.h>\ntypedef {'int16_t' if integer else 'float'} peer_input_t;\n"
    head += "void peer_reset(void);\nvoid peer_push(const peer_input_t *sample);\nint peer_classify(void);\n"
    return Program(head, (SOURCES / file).read_text().replace("/* MODEL */", model), input_type, channels)


def run_on_host(
    peer: Program, X: Sequence[np.ndarray], value_type: type = np.int16, count: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Each recording's answer, and the first `count` of its peer_values."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "peer.so"
        command = ["cc", "-x", "c", "-O2", "-shared", "-fPIC", "-o", str(path), "-"]
        subprocess.run(command, input=peer.header + peer.body, text=True, check=True)
        library = ctypes.CDLL(str(path))
    exposed = (np.ctypeslib.as_ctypes_type(value_type) * count).in_dll(library, "peer_values")
    answers, values = [], []
    for recording in X:
        samples: np.ndarray = np.ascontiguousarray(recording, dtype=peer.input_type)
        start, stride = samples.ctypes.data, samples.itemsize * peer.channels
        library.peer_reset()
        for address in range(start, start + samples.nbytes, stride):
            library.peer_push(ctypes.c_void_p(address))
        answers.append(library.peer_classify())
        values.append(exposed[:])
    return np.array(answers), np.array(values, dtype=value_type)
