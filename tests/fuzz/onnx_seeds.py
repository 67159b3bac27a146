"""Writes ONNX's own operator tests as seeds: python tests/fuzz/onnx_seeds.py FOLDER"""

import sys
from pathlib import Path

import numpy as np
import onnx
from onnx.backend.test.case.node import collect_testcases

LARGEST_SEED = 6000


def seed_of(case):
    """The case's model with all inputs but the first stored, as shapes must be, and that one scaled by a weight."""
    model = case.model
    graph = model.graph
    if not graph.input or not all(port.type.HasField("tensor_type") for port in graph.input):
        return None
    inputs, _ = case.data_sets[0]
    for port, given in zip(graph.input[1:], inputs[1:], strict=True):
        tensor = given if isinstance(given, onnx.TensorProto) else onnx.numpy_helper.from_array(np.asarray(given))
        tensor.name = port.name
        graph.initializer.append(tensor)
    del graph.input[1:]
    first = graph.input[0]
    shape = [axis.dim_value for axis in first.type.tensor_type.shape.dim]
    if first.type.tensor_type.elem_type == onnx.TensorProto.FLOAT and shape:
        values = [1 + i / 8 for i in range(shape[-1])]
        graph.initializer.append(onnx.helper.make_tensor("scale", onnx.TensorProto.FLOAT, shape[-1:], values))
        graph.node.insert(0, onnx.helper.make_node("Mul", ["unscaled", "scale"], [first.name]))
        first.name = "unscaled"
    return model.SerializeToString()


folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
for case in collect_testcases(None):
    seed = None if "expanded" in case.name else seed_of(case)
    if seed and len(seed) <= LARGEST_SEED:
        (folder / f"{case.name}.onnx").write_bytes(seed)
