"""The recurrences that a CPU trains with, against torch's own layers."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.nn.utils.rnn import PackedSequence, pack_sequence
from torch.testing import assert_close

from fairseq_delib.ops.recurrence import run_layer, stepper

LENGTHS = st.lists(st.integers(1, 7), min_size=1, max_size=20).map(lambda x: sorted(x)[::-1])
KINDS = pytest.mark.parametrize("kind", [nn.GRU, nn.LSTM])


def inputs(kind, lengths, dtype):
    packed = pack_sequence([torch.randn(length, 3, dtype=dtype) for length in lengths])
    parts = range(2 if kind is nn.LSTM else 1)
    state = tuple(torch.randn(len(lengths), 4, dtype=dtype, requires_grad=True) for _ in parts)
    return packed.data.requires_grad_(), packed.batch_sizes, state


def by_torch(rnn, x, sizes, state):
    initial = tuple(part[None] for part in state)
    output, final = rnn(
        PackedSequence(x, sizes), initial[0] if len(state) == 1 else initial or None
    )
    return output.data, tuple(part[-1] for part in (final if type(final) is tuple else [final]))


def with_gradients(output, final, leaves):
    loss = sum(part.sin().sum() for part in (output, *final))
    return [output, *final, *torch.autograd.grad(loss, leaves)]


@KINDS
@given(LENGTHS, st.sampled_from(["from zero", "from a state", "both ways"]))
def test_a_layer_and_its_gradients_are_torchs(kind, lengths, mode):
    rnn = kind(3, 4, bidirectional=mode == "both ways").double()
    x, sizes, state = inputs(kind, lengths, torch.float64)
    state = state if mode == "from a state" else ()
    leaves = [x, *state, *rnn.parameters()]
    assert_close(
        *(with_gradients(*run(rnn, x, sizes, state), leaves) for run in (run_layer, by_torch))
    )


@KINDS
@given(LENGTHS)
def test_steps_of_a_cell_and_their_gradients_are_torchs(kind, lengths):
    rnn = kind(3, 4).double()
    x, sizes, start = inputs(kind, lengths, torch.float64)
    step, state, outputs = stepper(rnn, sizes.tolist()), start, []
    for rows in x.split(sizes.tolist()):
        state = step(rows, tuple(part[: len(rows)] for part in state))
        outputs.append(state[0])
    leaves = [x, *start, *rnn.parameters()]
    assert_close(
        with_gradients(torch.cat(outputs), (), leaves),
        with_gradients(by_torch(rnn, x, sizes, start)[0], (), leaves),
    )


@KINDS
def test_a_layer_in_bf16_is_near_torchs_in_fp32(kind):
    rnn, (x, sizes, state) = kind(3, 4), inputs(kind, [9] * 17 + [5, 2], torch.float32)
    leaves = [x, *state, *rnn.parameters()]
    with torch.autocast("cpu"):
        rounded = run_layer(rnn, x, sizes, state)
    exact = by_torch(rnn, x, sizes, state)
    for near, wanted in zip(*(with_gradients(*y, leaves) for y in (rounded, exact)), strict=True):
        assert 0 < (near - wanted).norm() < 0.02 * wanted.norm()
