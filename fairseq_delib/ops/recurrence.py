"""Running torch's GRU and LSTM layers: by its kernels or, to train on a CPU, by their equations.

There, torch's own loop makes a weight's gradient at each step, and for each step clears a buffer
as large as the whole sequence.
"""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from fairseq_delib.ops.linear import StepProducts, linear
from fairseq_delib.ops.precision import recurrent_precision

# One layer's state: (h,) for a GRU and (h, c) for an LSTM, each (rows, H).
State = tuple[Tensor, ...]
Step = Callable[[Tensor, State], State]


def stepper(weights: Sequence[Tensor], sizes: Sequence[int] | None = None) -> Step:
    """A cell with torch's four `weights`. If it is given `sizes`, its steps have so many rows."""
    if not _trains_on_cpu(weights[0]):
        return partial(_torch_step, weights)
    from_input = _products(weights[0], weights[2], sizes)
    from_state = _products(weights[1], weights[3], sizes)
    return lambda x, state: _next_state(from_input(x), from_state(state[0]), state)


def run_layer(rnn: nn.RNNBase, x: Tensor, sizes: Tensor, state: State) -> tuple[Tensor, State]:
    """Each row's output and each sentence's final state, the backward one if there is one."""
    if not _trains_on_cpu(x):
        return _torch_layer(rnn, x, sizes, state)
    zeros = x.new_zeros(int(sizes[0]), rnn.hidden_size, dtype=rnn.all_weights[0][0].dtype)
    state = state or (zeros,) * (2 if isinstance(rnn, nn.LSTM) else 1)
    outputs, finals = zip(
        *(
            _one_way(weights, x, sizes.tolist(), state, way)
            for weights, way in zip(rnn.all_weights, (1, -1), strict=False)
        ),
        strict=True,
    )
    return torch.cat(outputs, dim=1), finals[-1]


def _trains_on_cpu(tensor: Tensor) -> bool:
    """Drafts are made without gradient, but under training's autocast."""
    return tensor.is_cpu and (torch.is_grad_enabled() or torch.is_autocast_enabled("cpu"))


def _products(
    weight: Tensor, bias: Tensor, sizes: Sequence[int] | None
) -> Callable[[Tensor], Tensor]:
    if sizes is None:
        return lambda x: linear(x, weight, bias).to(weight.dtype)
    return StepProducts(weight, bias, sizes)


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
    weights: Sequence[Tensor], x: Tensor, sizes: list[int], state: State, way: int
) -> tuple[Tensor, State]:
    """`way` is 1 for forward and -1 for backward."""
    from_state, outputs = _products(weights[1], weights[3], sizes[::way]), []
    for from_input in _products(weights[0], weights[2], None)(x).split(sizes)[::way]:
        count = len(from_input)
        if count == len(state[0]):
            state = new = _next_state(from_input, from_state(state[0]), state)
        else:  # The other sentences have ended, or have not begun, and keep their state.
            old = tuple(part[:count] for part in state)
            new = _next_state(from_input, from_state(old[0]), old)
            state = tuple(torch.cat([a, b[count:]]) for a, b in zip(new, state, strict=True))
        outputs.append(new[0])
    return torch.cat(outputs[::way]), state


def _torch_step(weights: Sequence[Tensor], x: Tensor, state: State) -> State:
    if len(state) == 2:
        return torch.lstm_cell(x, state, *weights)
    return (torch.gru_cell(x, state[0], *weights),)


def _torch_layer(rnn: nn.RNNBase, x: Tensor, sizes: Tensor, state: State) -> tuple[Tensor, State]:
    with recurrent_precision(x) as dtype:
        initial = tuple(part[None].to(dtype).contiguous() for part in state)
        output, final = rnn(
            PackedSequence(x.to(dtype), sizes), initial[0] if len(initial) == 1 else initial or None
        )
    return output.data, tuple(part[-1] for part in (final if type(final) is tuple else [final]))
