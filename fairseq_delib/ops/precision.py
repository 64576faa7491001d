"""The choice of floating-point precision for training."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

import torch
from torch import Tensor

PRECISIONS = ("auto", "fp32", "bf16", "int8")


def cpu_has_bf16() -> bool:
    """The public `get_capabilities` is missing from the older torch that we also allow."""
    return torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()


def training_precision(precision: str, device: torch.device) -> AbstractContextManager[object]:
    """Run matrix products in bf16 if asked to, or under "auto" on a processor that has it.

    Weights, gradients and the optimizer stay in fp32. "auto" leaves a GPU to fairseq's own flags.
    """
    if precision == "bf16" or (precision == "auto" and device.type == "cpu" and cpu_has_bf16()):
        return torch.autocast(device.type, torch.bfloat16)
    return nullcontext()


def product_dtype(tensor: Tensor) -> torch.dtype:
    """The type in which a matrix product of `tensor` would run here."""
    device = tensor.device.type
    converted = torch.is_autocast_enabled(device) and tensor.dtype != torch.float64
    return torch.get_autocast_dtype(device) if converted else tensor.dtype


@contextmanager
def recurrent_precision(tensor: Tensor) -> Iterator[torch.dtype]:
    """Around one of torch's whole-sequence RNNs: the type to convert its inputs to.

    Left to autocast, cuDNN may take fp16 for bf16.
    """
    dtype = product_dtype(tensor)
    if tensor.is_cuda and dtype == torch.bfloat16:
        with torch.autocast("cuda", enabled=False):
            yield torch.float32
    else:
        yield dtype


def sum_dtype(dtype: torch.dtype) -> torch.dtype:
    """The type for softmaxes and sums of log-probabilities: fp32 at least."""
    return torch.promote_types(dtype, torch.float32)
