"""How a stream is laid out in C: what its windows share, and its struct. The cost model reads it too."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from echomote.codegen import front_end
from echomote.codegen.bank import Bank
from echomote.codegen.layout import Layout
from echomote.codegen.structs import Field, as_field, packed_size
from echomote.codegen.text import unsigned_type
from echomote.model import Model
from echomote.model.stream import Trigger, Windows

LEAST_QUEUE = 8  # samples, so that the main loop may do something else for a while


def state_fields(model: Model, layout: Bank | Layout, aligned: bool) -> list[Field]:
    """Of NAME_t."""
    is_endless = model.readout.answers_each == "step"
    own = layout.fields(aligned, is_endless) if isinstance(layout, Layout) else layout.fields(aligned)
    return own + front_end.fields(model.front_end, aligned)


@dataclass(frozen=True)
class StreamLayout:
    model: Model
    layout: Bank | Layout
    cut: Windows | Trigger

    @classmethod
    def of(cls, model: Model, layout: Bank | Layout) -> "StreamLayout":
        assert model.stream is not None
        return cls(model, layout, model.stream.cut)

    @cached_property
    def kind(self) -> str:
        """The name of its template. Every kind of windows gives the same answers.

        "frames": one recording slides along, so each frame is made and stored once.
        "samples": a window's samples are kept, and are run through one state at its end.
        "states": each open window has a state.
        """
        cut, layout, reservoir = self.cut, self.layout, self.layout.reservoir
        if isinstance(cut, Trigger):
            return "trigger"
        divides = all(cut.hop % rate.frame == 0 for rate in layout.rates)
        if cut.overlap > 1 and layout.replayed and divides and reservoir.max_steps >= cut.length:
            return "frames"
        spared = (cut.overlap - 1) * packed_size(state_fields(self.model, layout, False))
        return "samples" if cut.keep_samples and self._inputs("", cut.length).size < spared else "states"

    @property
    def states(self) -> int:
        return self.cut.overlap if self.kind == "states" else 1

    def fields(self, aligned: bool) -> list[Field]:
        """Of NAME_stream_t."""
        model, states = self.model, self.states
        recordings = as_field(
            f"{{name}}_t recordings[{states}]", state_fields(model, self.layout, aligned), aligned, states
        )
        scores = Field("{name}_score_t scores[{NAME}_CLASSES]", 4 * model.readout.outputs, 4)
        memory = [Field("const {name}_memory_t *memory", 4 if aligned else 2, 4)] * bool(
            model.readout.memory_bytes
        )
        return [recordings, scores, *memory, *self.own_fields(), Field.of("uint8_t", "scored")]

    def own_fields(self) -> list[Field]:
        cut, events = self.cut, self.model.events
        fields = self._trigger_fields(cut) if isinstance(cut, Trigger) else self._window_fields(cut)
        if events:
            fields.append(Field.of("uint16_t", "threshold, confidence", 2))
        if events and isinstance(cut, Windows):
            fields += [
                Field.of("int16_t", "running", note="the last event, while each window since has been sure"),
                Field.of(
                    unsigned_type(events.hold), "held", note="windows in which no event is yet reported"
                ),
            ]
        if events and events.wait:
            fields += [
                Field.of("int16_t", "surest"),
                Field.of(unsigned_type(events.wait + 1), "awaited", note="windows until that is reported"),
            ]
        if events:
            fields.append(
                Field.of("uint8_t", "judged", note="set whenever the scores are new, for `echomote verify`")
            )
        return fields

    def _inputs(self, declarator: str, count: int, note: str = "") -> Field:
        size = 2 if self.model.integer else 4
        return Field(
            f"{{name}}_input_t {declarator}", count * self.layout.reservoir.channels * size, size, note
        )

    def _window_fields(self, cut: Windows) -> list[Field]:
        steps, overlap = "spectra" if self.model.front_end else "samples", cut.overlap
        if self.kind == "states":
            fields = [
                Field.of(
                    unsigned_type(cut.length),
                    f"left[{overlap}]",
                    overlap,
                    f"{steps} that each recording still takes",
                ),
                Field.of(unsigned_type(cut.hop), "wait", note=f"{steps} until the next one starts"),
                Field.of(unsigned_type(overlap), "next, ended", 2),
            ]
        elif self.kind == "samples":
            fields = [
                self._inputs(f"kept[{cut.length}][{{WIDTH}}]", cut.length),
                Field.of(unsigned_type(cut.length), "oldest"),
                Field.of(unsigned_type(cut.length), "wait", note=f"{steps} until the next window ends"),
            ]
        else:
            fields = []
        if cut.stir is not None:
            fields += [
                self._inputs("low[{WIDTH}], high[{WIDTH}]", 2, "in this hop"),
                Field.of(
                    unsigned_type(overlap), "awake", note="windows that will still hold a hop that stirred"
                ),
            ]
        return fields

    def _trigger_fields(self, cut: Trigger) -> list[Field]:
        return [
            Field.of(
                "int32_t" if self.model.integer else "float", "rest[{WIDTH}]", self.layout.reservoir.channels
            ),
            *[self._inputs(f"delayed[{cut.lead}][{{WIDTH}}]", cut.lead)] * bool(cut.lead),
            Field.of(unsigned_type(max(cut.longest, cut.shortest, cut.least_motion)), "length, moved", 2),
            Field.of(unsigned_type(cut.quiet), "still"),
            Field.of("uint8_t", "oldest, begun", 2) if cut.lead else Field.of("uint8_t", "begun"),
        ]

    def context(self) -> dict[str, Any]:
        cut = self.cut
        return {
            "cut": cut,
            "events": self.model.events,
            "windowed": isinstance(cut, Windows),
            "stir": cut.stir if isinstance(cut, Windows) else None,
            "stream_kind": self.kind,
            "stream_fields": self.fields(True),
            "stream_sizes": [as_field("", self.fields(aligned), aligned).size for aligned in (True, False)],
            "least_queue": LEAST_QUEUE,
        }
