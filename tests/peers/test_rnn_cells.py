import needs
import pytest

torch = needs.package("torch")

from benchmarks.peers.rnn_cells import GRU, FastGRNN  # noqa: E402


def stock_gru(cell, inputs):
    return torch.nn.GRU.forward(cell, inputs)[0]


def textbook_fastgrnn(cell, inputs):
    state, states = inputs.new_zeros(inputs.shape[1], len(cell.gate_bias)), []
    for sample in inputs:
        shared = sample @ cell.input_weights.T + state @ cell.recurrent_weights.T
        gate, candidate = (shared + cell.gate_bias).sigmoid(), (shared + cell.candidate_bias).tanh()
        state = (cell.zeta.sigmoid() * (1 - gate) + cell.nu.sigmoid()) * candidate + gate * state
        states.append(state)
    return torch.stack(states)


@pytest.mark.parametrize(("kind", "reference"), [(GRU, stock_gru), (FastGRNN, textbook_fastgrnn)])
def test_states_and_gradients_equal_plain_autograd(kind, reference):
    torch.manual_seed(0)
    cell = kind(3, 5, 4).double()
    for parameter in cell.parameters():
        torch.nn.init.normal_(parameter)
    inputs, loss = torch.randn(9, 4, 3).double(), torch.randn(9, 4, 5).double()
    ours, theirs = cell.states(inputs.mT).mT, reference(cell, inputs)
    torch.testing.assert_close(ours, theirs)
    parameters = list(cell.parameters())
    torch.testing.assert_close(*(torch.autograd.grad(states, parameters, loss) for states in (ours, theirs)))
