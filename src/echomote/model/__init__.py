"""The description of a trained model, its validation, and its file."""

from echomote.model.description import Decision, Model, Saved
from echomote.model.formats import FLOAT, FORMATS, INT8, INT16, Format
from echomote.model.front_end import FrontEnd
from echomote.model.pooling import POOLINGS
from echomote.model.readout import Label, Linear, Readout, Standardiser
from echomote.model.reservoir import Activation, Block, Reservoir, Ring, Sparse, Tap
from echomote.model.signal import Counts, Signal
from echomote.model.stage import Array, Stage, changed
from echomote.model.stream import Events

__all__ = [
    "FLOAT",
    "FORMATS",
    "INT8",
    "INT16",
    "POOLINGS",
    "Activation",
    "Array",
    "Block",
    "Counts",
    "Decision",
    "Events",
    "Format",
    "FrontEnd",
    "Label",
    "Linear",
    "Model",
    "Readout",
    "Reservoir",
    "Ring",
    "Saved",
    "Signal",
    "Sparse",
    "Stage",
    "Standardiser",
    "Tap",
    "changed",
]
