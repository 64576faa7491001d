"""A traced function of a model's layers, run by ONNX Runtime.

A small model's work is hundreds of tiny operations, and in torch most of its time goes on calling
them.
"""

import os
from typing import Any

from numpy.typing import NDArray

from fairseq_delib.search.tracing import Traceable, cached_trace


class Graph:
    """Runs on numpy arrays and one thread. Threads may share it."""

    def __init__(self, function: Traceable, int8: bool) -> None:
        # ONNX Runtime reports to its maker unless this is set before it loads (its Privacy.md).
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnx
        import onnxruntime

        from fairseq_delib.search.int8 import quantise

        model = onnx.load_from_string(cached_trace(function))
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
