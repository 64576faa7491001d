"""A function of a model's layers, traced from its own code and run by ONNX Runtime.

A small model's work is hundreds of tiny operations, and in torch most of its time goes on calling
them. The traced graph holds no weights, so one cached file serves every model of a shape.
"""

import gzip
import hashlib
import inspect
import io
import os
import warnings
import zlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import platformdirs
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from fairseq_delib.text.files import replacing

OPSET = 17


class Traceable(nn.Module):
    """`forward` takes tensors and returns a list of them."""

    def example(self) -> Sequence[Tensor]:
        """Inputs in which no size is 0 or 1, which the tracer might take for a rule."""
        raise NotImplementedError


class Graph:
    """Runs on numpy arrays and one thread. Threads may share it."""

    def __init__(self, function: Traceable, int8: bool) -> None:
        # ONNX Runtime reports to its maker unless this is set before it loads (its Privacy.md).
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnx
        import onnxruntime

        from fairseq_delib.search.int8 import quantise

        model = onnx.load_from_string(_cached_trace(function))
        graph = model.graph
        weights = {name: weight.numpy() for name, weight in function.state_dict().items()}
        for given in [given for given in graph.input if given.name in weights]:
            graph.input.remove(given)
        if int8:
            weights |= quantise(model, weights)
        used = weights.keys() & {name for node in graph.node for name in node.input}
        graph.initializer.extend(onnx.numpy_helper.from_array(weights[x], x) for x in sorted(used))

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.enable_mem_pattern = False  # It would keep a plan for every shape that it meets.
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(
            model.SerializeToString(), options, providers=["CPUExecutionProvider"]
        )
        names = [given.name for given in self._session.get_inputs()]
        self._inputs = [(name, int(name.removeprefix("input"))) for name in names]
        self._outputs = [output.name for output in self._session.get_outputs()]

    def __call__(self, *arrays: NDArray[Any]) -> list[NDArray[Any]]:
        return self._session.run(self._outputs, {name: arrays[i] for name, i in self._inputs})


def _cached_trace(function: Traceable) -> bytes:
    path = platformdirs.user_cache_path("fairseq-delib") / f"{_key(function)}.onnx.gz"
    with suppress(OSError, EOFError, zlib.error):  # gzip's checksum tells a damaged file.
        return gzip.decompress(path.read_bytes())
    graph = _trace(function)
    with suppress(OSError):  # A read-only home costs only the time to trace again.
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as partial:
            partial.write_bytes(gzip.compress(graph, compresslevel=1))
    return graph


def _key(function: Traceable) -> str:
    """A digest of all that the graph depends on: the shape of the model, and the code."""
    configs = [getattr(part, "config", None) for part in function.children()]
    digest = hashlib.sha256(f"{torch.__version__} {configs} {function}".encode())
    package = Path(__file__).parent.parent
    files = {file for part in ("models", "ops", "search") for file in package.glob(f"{part}/*.py")}
    classes = {base for module in function.modules() for base in type(module).__mro__[:-1]}
    files |= {Path(inspect.getfile(each)) for each in classes}
    for content in sorted(file.read_bytes() for file in files):
        digest.update(content)
    return digest.hexdigest()[:32]


def _trace(function: Traceable) -> bytes:
    example = tuple(tensor.clone() for tensor in function.example())
    names = [f"input{index}" for index in range(len(example))]
    sizes = {
        name: {axis: f"{name}_{axis}" for axis in range(tensor.dim())}
        for name, tensor in zip(names, example, strict=True)
    }
    graph = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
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
    return graph.getvalue()
