"""The processor or GPU, and how fast it can multiply matrices."""

import re
import time
from collections.abc import Callable
from pathlib import Path

import torch
from torch.utils.flop_counter import FlopCounterMode

from fairseq_delib.ops.precision import cpu_has_bf16

SIDES = {"cpu": 1536, "cuda": 8192}
CPU_INFO = Path("/proc/cpuinfo")


def threads() -> int:
    return torch.get_num_threads()


def device() -> str:
    """The first GPU, if one is visible."""
    return "cuda" if torch.cuda.is_available() else "cpu"


def product_rates() -> dict[str, float]:
    """Operations a second in large products, for each precision that the processor has."""
    dtypes, side, rates = {"fp32": torch.float32}, SIDES[device()], {}
    if device() == "cpu" and cpu_has_bf16():  # On a GPU, the default is fp32.
        dtypes["bf16"] = torch.bfloat16
    for name, dtype in dtypes.items():
        matrix, times = torch.randn(side, side, dtype=dtype, device=device()), []
        for _ in range(12):
            started = time.perf_counter()
            (matrix @ matrix)[0, 0].item()  # Reading a value waits for a GPU.
            times.append(time.perf_counter() - started)
        rates[name] = 2 * side**3 / min(times)
    return rates


def product_operations(work: Callable[[], object]) -> int:
    """The operations in `work`'s matrix products."""

    def in_place_addmm(_: object, left: torch.Size, right: torch.Size, **__: object) -> int:
        return 2 * left.numel() * right[1]

    mapping = {torch.ops.aten.addmm_: in_place_addmm}
    counter = FlopCounterMode(display=False, custom_mapping=mapping)
    with (
        torch.backends.mkldnn.flags(False, allow_tf32=None),
        counter,
    ):  # oneDNN hides an LSTM's products.
        work()
    return counter.get_total_flops()


def describe(rates: dict[str, float]) -> str:
    products = ", ".join(f"{rate / 1e9:.0f} GFLOP/s in {dtype}" for dtype, rate in rates.items())
    name = next(iter(re.findall(r"model name\s*: (.*)", CPU_INFO.read_text())), "A processor")
    bf16 = "with" if cpu_has_bf16() else "without"
    setting = f"{threads()} threads, torch {torch.__version__}"
    if device() == "cuda":
        return f"{torch.cuda.get_device_name()}, {setting}: {products}."
    return f"{name} {bf16} bf16 instructions, {setting}: {products}."
