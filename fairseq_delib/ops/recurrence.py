"""Running torch's GRU and LSTM layers: by its kernels or, to train on a CPU, by their equations.

There, torch's own loop makes a weight's gradient at each step, and for each step clears a buffer
as large as the whole sequence.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from fairseq_delib.ops.linear import StepProducts, linear
from fairseq_delib.ops.precision import recurrent_precision

# One layer's state: (h,) for a GRU and (h, c) for an LSTM, each (rows, H).
State = tuple[Tensor, ...]
Step = Callable[[Tensor, State], State]


class _Affine(NamedTuple):
    weight: Tensor
    bias: Tensor

    def apply(self, x: Tensor) -> Tensor:
        return linear(x, self.weight, self.bias).to(self.weight.dtype)

    def for_steps(self, sizes: Sequence[int] | None) -> Callable[[Tensor], Tensor]:
        return self.apply if sizes is None else StepProducts(self.weight, self.bias, sizes)


class _Cell(NamedTuple):
    from_input: _Affine
    from_state: _Affine

    @staticmethod
    def of(module: nn.RNNCellBase | nn.RNNBase, backward: bool = False) -> "_Cell":
        suffix = "_l0" + "_reverse" * backward if isinstance(module, nn.RNNBase) else ""
        names = (f"{kind}_{side}{suffix}" for side in ("ih", "hh") for kind in _Affine._fields)
        parts = [getattr(module, name) for name in names]
        return _Cell(_Affine(*parts[:2]), _Affine(*parts[2:]))


def stepper(module: nn.RNNCellBase | nn.RNNBase, sizes: Sequence[int] | None = None) -> Step:
    """Steps of a cell or of one layer. If `sizes` is given, they have so many rows."""
    cell = _Cell.of(module)
    if not _by_equations(cell.from_input.weight):
        return partial(_torch_step, cell)
    from_input, from_state = (part.for_steps(sizes) for part in cell)
    return lambda x, state: _next_state(from_input(x), from_state(state[0]), state)


def run_layer(rnn: nn.RNNBase, x: Tensor, sizes: Tensor, state: State) -> tuple[Tensor, State]:
    """Each row's output and each sentence's final state, the backward one if there is one."""
    assert rnn.num_layers == 1
    if not _by_equations(x):
        return _torch_layer(rnn, x, sizes, state)
    cell = _Cell.of(rnn)
    zeros = cell.from_state.weight.new_zeros(int(sizes[0]), rnn.hidden_size)
    state = state or (zeros,) * (2 if isinstance(rnn, nn.LSTM) else 1)
    output, final = _one_way(cell, x, sizes.tolist(), state, way=1)
    if rnn.bidirectional:
        backward, final = _one_way(_Cell.of(rnn, backward=True), x, sizes.tolist(), state, way=-1)
        output = torch.cat([output, backward], dim=1)
    return output, final


def _by_equations(tensor: Tensor) -> bool:
    """In training on a CPU, where drafts are made without gradient, but under autocast."""
    return tensor.is_cpu and (torch.is_grad_enabled() or torch.is_autocast_enabled("cpu"))


def _next_state(from_input: Tensor, from_state: Tensor, state: State) -> State:
    old = state[-1].to(from_state.dtype)
    if len(state) == 2:
        enter, forget, new, show = (from_input + from_state).chunk(4, dim=1)
        cell = torch.addcmul(forget.sigmoid() * old, enter.sigmoid(), new.tanh())
        return show.sigmoid() * cell.tanh(), cell
    parts = [2 * old.size(1), old.size(1)]
    (gates, new), (old_gates, recalled) = from_input.split(parts, 1), from_state.split(parts, 1)
    reset, keep = (gates + old_gates).sigmoid_().chunk(2, dim=1)
    return (torch.addcmul(new, reset, recalled).tanh_().lerp(old, keep),)


def _one_way(
    cell: _Cell, x: Tensor, sizes: list[int], state: State, way: int
) -> tuple[Tensor, State]:
    """`way` is 1 for forward and -1 for backward."""
    from_state, outputs = cell.from_state.for_steps(sizes[::way]), []
    for from_input in cell.from_input.apply(x).split(sizes)[::way]:
        count = len(from_input)
        if count == len(state[0]):
            state = new = _next_state(from_input, from_state(state[0]), state)
        else:  # The other sentences have ended, or have not begun, and keep their state.
            old = tuple(part[:count] for part in state)
            new = _next_state(from_input, from_state(old[0]), old)
            state = tuple(torch.cat([a, b[count:]]) for a, b in zip(new, state, strict=True))
        outputs.append(new[0])
    return torch.cat(outputs[::way]), state


def _torch_step(cell: _Cell, x: Tensor, state: State) -> State:
    weights, biases = zip(*cell, strict=True)
    if len(state) == 2:
        return torch.lstm_cell(x, state, *weights, *biases)
    return (torch.gru_cell(x, state[0], *weights, *biases),)


def _torch_layer(rnn: nn.RNNBase, x: Tensor, sizes: Tensor, state: State) -> tuple[Tensor, State]:
    with recurrent_precision(x) as dtype:
        initial = tuple(part[None].to(dtype).contiguous() for part in state)
        output, final = rnn(
            PackedSequence(x.to(dtype), sizes), initial[0] if len(initial) == 1 else initial or None
        )
    return output.data, tuple(part[-1] for part in (final if type(final) is tuple else [final]))
