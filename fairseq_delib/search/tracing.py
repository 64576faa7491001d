"""Trace a function of a model's layers from its own code, and keep the graph for the next run.

The graph holds no weights, so one cached file serves every model of a shape.
"""

import gzip
import hashlib
import io
import warnings
import zlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import platformdirs
import torch
from torch import Tensor, nn

from fairseq_delib.text.files import replacing

OPSET = 17
PACKAGE, TORCH = Path(__file__).parent.parent, Path(torch.__file__).parent
KNOWN_LIBRARIES = ("fairseq_delib", "fairseq", "torch", "builtins")


class Traceable(nn.Module):
    """`forward` takes tensors and returns a list of them."""

    def example(self) -> Sequence[Tensor]:
        """Inputs in which no size is 0 or 1, which the tracer might take for a rule."""
        raise NotImplementedError


def cached_trace(function: Traceable) -> bytes:
    if not _is_all_ours(function):  # No key could cover all that a user's code may depend on.
        return _trace(function)
    path = platformdirs.user_cache_path("fairseq-delib") / f"{_key(function)}.onnx.gz"
    with suppress(OSError, EOFError, zlib.error):  # gzip's checksum tells a damaged file.
        return gzip.decompress(path.read_bytes())
    graph = _trace(function)
    with suppress(OSError):  # A read-only home costs only the time to trace again.
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as partial:
            partial.write_bytes(gzip.compress(graph, compresslevel=1))
    return graph


def _configs(function: Traceable) -> list[object]:
    return [getattr(part, "config", None) for part in function.children()]


def _is_all_ours(function: Traceable) -> bool:
    parts = [*function.modules(), *_configs(function)]
    classes = {base for part in parts for base in type(part).__mro__}
    return all(each.__module__.partition(".")[0] in KNOWN_LIBRARIES for each in classes)


def _key(function: Traceable) -> str:
    """A digest of all that the graph depends on: the shape of the model, and the code."""
    digest = hashlib.sha256(f"{torch.__version__} {_configs(function)} {function}".encode())
    for part in ("models", "ops", "search"):
        for file in sorted(PACKAGE.glob(f"{part}/*.py")):
            digest.update(file.read_bytes())
    return digest.hexdigest()[:32]


def _trace(function: Traceable) -> bytes:
    example = tuple(tensor.clone() for tensor in function.example())
    names = [f"input{index}" for index in range(len(example))]
    sizes = {
        name: {axis: f"{name}_{axis}" for axis in range(tensor.dim())}
        for name, tensor in zip(names, example, strict=True)
    }
    graph = io.BytesIO()
    with warnings.catch_warnings(record=True, action="always") as doubts:
        # The tracing exporter, because it takes only about a second.
        torch.onnx.export(
            function.eval(),
            example,
            graph,  # type: ignore[arg-type]
            input_names=names,
            dynamic_axes=sizes,
            opset_version=OPSET,
            export_params=False,
            # Or the exporter merges weights that happen to be equal in this one model.
            keep_initializers_as_inputs=True,
            do_constant_folding=False,
            dynamo=False,
        )
    _refuse_frozen_values(doubts)
    return graph.getvalue()


def _refuse_frozen_values(doubts: Sequence[warnings.WarningMessage]) -> None:
    """A trace keeps whatever Python computed from the example, such as `len(tensor)`.

    Our code and torch's do that only with sizes that never change. A user's may not.
    """
    for doubt in doubts:
        file = Path(doubt.filename)
        if doubt.category is torch.jit.TracerWarning and not {PACKAGE, TORCH} & {*file.parents}:
            raise ValueError(f"line {doubt.lineno} of {file} turns a tensor into a Python value")
