"""Runs each file of a fuzzer's corpus in LiteRT or ONNX Runtime, and prints a line of JSON for compare_outputs.mjs.

usage: python run_in_runtimes.py CORPUS    Needs ai-edge-litert and onnxruntime.
"""

import json
import os
import resource
import signal
import sys
from pathlib import Path

import numpy as np
import onnxruntime
from ai_edge_litert.interpreter import Interpreter, OpResolverType

MOST_ELEMENTS = 100_000
FREE_EXTENT = 2
ONNX_TYPES = {"tensor(float)": np.float32, "tensor(double)": np.float64, "tensor(bool)": np.bool_}


def made_up(shape, dtype):
    if np.prod(shape, dtype=float) > MOST_ELEMENTS:
        raise ValueError("too large")
    values = np.random.default_rng(int(np.prod(shape))).uniform(-1, 1, shape)
    return np.array(values if np.issubdtype(dtype, np.floating) else values > 0, dtype)


def run_litert(file):
    kernels = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    model = Interpreter(model_content=file, experimental_op_resolver_type=kernels)
    if any(tensor["quantization_parameters"]["scales"].size for tensor in model.get_tensor_details()):
        raise ValueError("we do not round as integer kernels do")
    inputs = [made_up(port["shape"], port["dtype"]) for port in model.get_input_details()]
    model.allocate_tensors()
    for port, x in zip(model.get_input_details(), inputs, strict=True):
        model.set_tensor(port["index"], x)
    model.invoke()
    return inputs, [model.get_tensor(port["index"]) for port in model.get_output_details()]


def run_onnx_runtime(file):
    if any(name in file for name in (b"QuantizeLinear", b"QLinear", b"MatMulInteger")):
        raise ValueError("we do not round as integer kernels do")
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    model = onnxruntime.InferenceSession(file, options, enable_fallback=False)
    feed = {
        port.name: made_up(
            [extent if isinstance(extent, int) else FREE_EXTENT for extent in port.shape],
            ONNX_TYPES.get(port.type) or np.dtype(port.type.removeprefix("tensor(").removesuffix(")")),
        )
        for port in model.get_inputs()
    }
    return list(feed.values()), model.run(None, feed)


def report(path):
    file = path.read_bytes()
    inputs, outputs = (run_litert if file[4:8] == b"TFL3" else run_onnx_runtime)(file)
    if sum(y.size for y in outputs) > MOST_ELEMENTS:
        return
    x, y = (
        [{"shape": array.shape, "data": array.astype(np.float64).ravel().tolist()} for array in arrays]
        for arrays in (inputs, outputs)
    )
    print(json.dumps({"path": str(path), "x": x, "y": y}, allow_nan=False), flush=True)


def report_apart(path):
    """A runtime may refuse a file, crash on it or hang, and then there is nothing to compare."""
    if os.fork():
        os.wait()
        return
    try:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())
        resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))
        signal.alarm(3)
        report(path)
    finally:
        os._exit(0)


if __name__ == "__main__":
    for entry in sorted(Path(sys.argv[1]).iterdir()):
        report_apart(entry)
