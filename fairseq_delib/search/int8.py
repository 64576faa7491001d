"""Rewrite a graph's large products with weights as products of 8-bit integers.

Each row of the input has a scale of its own. ONNX Runtime's quantiser has one for the whole input,
which would make a sentence's translation depend on the others in its batch.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import ModelProto, NodeProto
from onnx.helper import make_node, make_opsetid

# In a smaller product, scaling the input costs what the integers save.
FEWEST_WEIGHTS = 200_000
# Seven bits, because AVX2 adds pairs of products in 16 bits, and saturates.
LARGEST_WEIGHT = 63
RUNTIME = "com.microsoft"

Arrays = dict[str, NDArray[Any]]
CONSTANTS: Arrays = {
    "int8.step": np.array(1 / 127, np.float32),
    "int8.zero": np.array(128, np.uint8),
    "int8.tiny": np.array(1e-20, np.float32),
}


def quantise(model: ModelProto, weights: Mapping[str, NDArray[Any]]) -> Arrays:
    """Change `model` in place, and return the new weights that it needs."""
    matrices, added = dict(weights), dict(CONSTANTS)
    nodes: list[NodeProto] = []
    for node in model.graph.node:
        if node.op_type == "Transpose" and node.input[0] in weights:
            matrices[node.output[0]] = weights[node.input[0]].T
        matrix = matrices.get(node.input[1]) if node.op_type in ("Gemm", "MatMul") else None
        if matrix is None or matrix.ndim != 2 or matrix.size < FEWEST_WEIGHTS:
            nodes.append(node)
            continue
        if any(option.name == "transB" and option.i for option in node.attribute):
            matrix = matrix.T
        name, scales = node.output[0], np.abs(matrix).max(axis=0).clip(min=1e-20) / LARGEST_WEIGHT
        added[f"{name}.matrix"] = (matrix / scales).round().astype(np.int8)
        added[f"{name}.scales"] = scales
        nodes += _product(name, node.input[0], *node.input[2:])

    # A weight's transpose that nothing reads any more would keep the weight in memory.
    read = {name for node in nodes for name in node.input}
    del model.graph.node[:]
    model.graph.node.extend(x for x in nodes if x.output[0] in read or x.output[0] not in matrices)
    if all(opset.domain != RUNTIME for opset in model.opset_import):
        model.opset_import.append(make_opsetid(RUNTIME, 1))
    return added


def _product(name: str, rows: str, bias: str | None = None) -> list[NodeProto]:
    """`name` = `rows` @ its matrix + `bias`"""
    nodes: list[NodeProto] = []

    def then(operator: str, *inputs: str, **options: Any) -> str:
        nodes.append(make_node(operator, inputs, [f"{name}.{len(nodes)}"], **options))
        return nodes[-1].output[0]

    largest = then("Max", then("ReduceMax", then("Abs", rows), axes=[-1]), "int8.tiny")
    integers = then("QuantizeLinear", then("Div", rows, largest), "int8.step", "int8.zero")
    factors = integers, f"{name}.matrix", "int8.step", f"{name}.scales", "int8.zero"
    result = then("Mul", then("MatMulIntegerToFloat", *factors, domain=RUNTIME), largest)
    if bias:
        then("Add", result, bias)
    nodes[-1].output[0] = name
    return nodes
