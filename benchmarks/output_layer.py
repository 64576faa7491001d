"""The output layer and its loss: ours, in blocks, beside `fairseq.modules.cross_entropy`.

python -m benchmarks.output_layer [DEVICE]
"""

import sys
import time
from collections.abc import Callable
from functools import partial

import torch
from fairseq import modules
from torch import Tensor

from fairseq_delib.ops.cross_entropy import Targets, cross_entropy

TOKENS = 4096
SIZES = [(128, 8000), (512, 32000)]  # features and words: Transformer-Tiny, and the base model


def fairseqs(features: Tensor, weight: Tensor, words: Tensor) -> Tensor:
    return modules.cross_entropy(features @ weight.T, words, reduction="sum")


def ours(features: Tensor, weight: Tensor, words: Tensor) -> Tensor:
    return cross_entropy(features, weight, None, Targets(words, torch.ones_like(words)))[0]


def seconds(loss: Callable[[], Tensor], device: str) -> float:
    """The best of three forward and backward passes. On a CPU, the time of one thread."""
    clock = time.process_time if device == "cpu" else time.perf_counter
    times = []
    for _ in range(3):
        start = clock()
        result = loss()
        result.backward()
        result.item()  # waits for a GPU
        times.append(clock() - start)
    return min(times)


def main(device: str = "cpu") -> None:
    torch.set_num_threads(1)
    for dim, vocabulary in SIZES:
        features = torch.randn(TOKENS, dim, device=device, requires_grad=True)
        weight = (torch.randn(vocabulary, dim, device=device) * dim**-0.5).requires_grad_()
        words = torch.randint(vocabulary, (TOKENS,), device=device)
        losses = (partial(loss, features, weight, words) for loss in (fairseqs, ours))
        stock, own = (seconds(loss, device) for loss in losses)
        print(
            f"{dim} features, {vocabulary} words: fairseq {1000 * stock:.0f} ms, "
            f"ours {1000 * own:.0f} ms ({stock / own:.2f}x)"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
