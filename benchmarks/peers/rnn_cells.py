"""GRU and FastGRNN in PyTorch, with back-propagation through time written out.

Autograd spends most of a small network's time on bookkeeping, step by step. A peer deserves its best
training time, so each recurrence is one autograd function here; the tests hold both to plain autograd.
Arrays are (time, rows, batch). A `tape` row stacks the state before a step on that step's input and a 1.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn


def new_tape(inputs: Tensor, units: int) -> Tensor:
    steps, channels, batch = inputs.shape
    tape = inputs.new_zeros(steps + 1, units + channels + 1, batch)
    tape[:-1, units:-1] = inputs
    tape[:, -1] = 1
    return tape


def back_through_time(loss: Tensor, recurrent: Tensor, slopes: Tensor, keep: Tensor) -> Tensor:
    """Gives each state's gradient, and turns `slopes` (of a state, by its sums) into the sums' gradients."""
    steps, units, batch = loss.shape
    gradients, transposed = loss.clone(), recurrent.T.contiguous()
    state, flat, kept = gradients.unbind(), slopes.unbind(), keep.unbind()
    by_gate = slopes.view(steps, -1, units, batch).unbind()
    for step in reversed(range(steps)):
        by_gate[step].mul_(state[step])
        if step:
            state[step - 1].addcmul_(state[step], kept[step]).addmm_(transposed, flat[step])
    return gradients


def weight_gradient(sums: Tensor, tape: Tensor) -> Tensor:
    return torch.addbmm(sums.new_zeros(sums.shape[1], tape.shape[1]), sums, tape.mT)


class GRUSteps(torch.autograd.Function):
    @staticmethod
    def forward(saved: Any, inputs: Tensor, weights: Tensor, drives: Tensor) -> Tensor:
        units = drives.shape[1]
        tape, candidates = new_tape(inputs, units), drives.clone()
        sums = inputs.new_empty(len(inputs), 3 * units, inputs.shape[2])
        states = tape[:, :units]
        for row, total, gates, reset, update, echo, candidate, state, following in zip(
            tape, sums, sums[:, : 2 * units], *sums.chunk(3, 1), candidates, states, states[1:], strict=False
        ):
            torch.mm(weights, row, out=total)
            gates.sigmoid_()
            torch.lerp(candidate.addcmul_(reset, echo).tanh_(), state, update, out=following)
        saved.save_for_backward(weights, tape[:-1], sums, candidates)
        return states[1:]

    @staticmethod
    def backward(saved: Any, loss: Tensor) -> tuple[None, Tensor, Tensor]:
        weights, tape, sums, candidate = saved.saved_tensors
        units = candidate.shape[1]
        reset, update, echo = sums.chunk(3, 1)
        slopes = torch.empty_like(sums)
        by_reset, by_update, by_echo = slopes.chunk(3, 1)
        renew = 1 - update
        by_drive = torch.ops.aten.tanh_backward(renew, candidate)
        torch.mul(by_drive, reset, out=by_echo)
        torch.mul(by_echo, echo, out=by_reset).addcmul_(by_reset, reset, value=-1)
        torch.sub(tape[:, :units], candidate, out=by_update).mul_(update).mul_(renew)
        states = back_through_time(loss, weights[:, :units], slopes, update)
        return None, weight_gradient(slopes, tape), by_drive.mul_(states)


class FastGRNNSteps(torch.autograd.Function):
    """`weights` holds the candidate's bias, and `offset` is how far the gate's lies above it."""

    @staticmethod
    def forward(
        saved: Any, inputs: Tensor, weights: Tensor, offset: Tensor, zeta: Tensor, nu: Tensor
    ) -> Tensor:
        units = len(weights)
        tape, scale, top = new_tape(inputs, units), zeta.item(), (zeta + nu).item()
        gates, candidates = inputs.new_empty(2, len(inputs), units, inputs.shape[2])
        states, offsets = tape[:, :units], offset[:, None].expand_as(gates[0]).contiguous()
        for row, gate, candidate, state, following in zip(
            tape, gates, candidates, states, states[1:], strict=False
        ):
            torch.mm(weights, row, out=candidate)
            torch.add(candidate, offsets, out=gate).sigmoid_()
            torch.sub(state, candidate.tanh_(), alpha=scale, out=following).mul_(gate).add_(
                candidate, alpha=top
            )
        saved.save_for_backward(weights, tape[:-1], gates, candidates, zeta, nu)
        return states[1:]

    @staticmethod
    def backward(saved: Any, loss: Tensor) -> tuple[None, Tensor, Tensor, Tensor, Tensor]:
        weights, tape, gate, candidate, zeta, nu = saved.saved_tensors
        units, renew = len(weights), 1 - gate
        by_gate = torch.sub(tape[:, :units], candidate, alpha=zeta.item()).mul_(gate).mul_(renew)
        slopes = torch.ops.aten.tanh_backward(torch.add(nu, renew, alpha=zeta.item()), candidate).add_(
            by_gate
        )
        states = back_through_time(loss, weights[:, :units], slopes, gate)
        offset = by_gate.mul_(states).sum((0, 2))
        by_share = states.mul_(candidate)
        return None, weight_gradient(slopes, tape), offset, by_share.ravel() @ renew.ravel(), by_share.sum()


def memory_biases(units: int, steps: int) -> Tensor:
    """Gate biases that start units with memories of 1 to `steps` steps (Tallec and Ollivier, 2018)."""
    return torch.empty(units).uniform_(1, steps).log()


class GRU(nn.GRU):
    weight_ih_l0: Tensor
    weight_hh_l0: Tensor
    bias_ih_l0: Tensor
    bias_hh_l0: Tensor

    def __init__(self, channels: int, units: int, steps: int) -> None:
        super().__init__(channels, units)
        with torch.no_grad():
            self.weight_ih_l0.uniform_(-1, 1)
            self.bias_hh_l0[units : 2 * units] = memory_biases(units, steps)

    def states(self, inputs: Tensor) -> Tensor:
        affine = torch.column_stack([self.weight_ih_l0, self.bias_ih_l0])
        gates, drive = affine.split(2 * self.hidden_size)
        weights = torch.column_stack([self.weight_hh_l0, torch.cat([gates, torch.zeros_like(drive)])])
        weights[:, -1] += self.bias_hh_l0
        drives = torch.bmm(drive.expand(len(inputs), -1, -1), new_tape(inputs, 0)[:-1])
        return GRUSteps.apply(inputs, weights, drives)


class FastGRNN(nn.Module):
    """Kusupati et al., 2018, with full matrices; a sigmoid keeps zeta and nu in (0, 1)."""

    def __init__(self, channels: int, units: int, steps: int) -> None:
        super().__init__()
        self.input_weights = nn.Parameter(torch.empty(units, channels).uniform_(-1, 1))
        self.recurrent_weights = nn.Parameter(torch.randn(units, units) * 0.5 / units**0.5)
        self.gate_bias = nn.Parameter(memory_biases(units, steps))
        self.candidate_bias = nn.Parameter(torch.zeros(units))
        self.zeta = nn.Parameter(torch.tensor(1.0))
        self.nu = nn.Parameter(torch.tensor(-4.0))

    def states(self, inputs: Tensor) -> Tensor:
        weights = torch.column_stack([self.recurrent_weights, self.input_weights, self.candidate_bias])
        offset = self.gate_bias - self.candidate_bias
        return FastGRNNSteps.apply(inputs, weights, offset, self.zeta.sigmoid(), self.nu.sigmoid())


class Network(nn.Module):
    """A cell, and a linear readout of each recording's last state."""

    def __init__(self, cell: str, channels: int, units: int, classes: int, steps: int = 2) -> None:
        super().__init__()
        self.cell = GRU(channels, units, steps) if cell == "gru" else FastGRNN(channels, units, steps)
        self.readout = nn.Linear(units, classes)

    def forward(self, recordings: Sequence[Tensor]) -> Tensor:
        states = self.cell.states(nn.utils.rnn.pad_sequence(list(recordings)).mT)
        ends = [len(recording) - 1 for recording in recordings]
        return self.readout(states[ends, :, range(len(ends))])
