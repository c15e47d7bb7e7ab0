"""Builds an ONNX graph from Python expressions."""

from typing import Any

import numpy as np

from mlsubmit.errors import SetupError

try:
    from onnx import TensorProto, helper, numpy_helper
except ImportError:
    raise SetupError("export needs the package onnx", "pip install 'mlsubmit[onnx]'") from None

TYPES = {
    str: TensorProto.STRING,
    int: TensorProto.INT64,
    float: TensorProto.DOUBLE,
    bool: TensorProto.BOOL,
}
_OPSET, _OPSET_FOR_SPLITTING, _ML_OPSET, _IR_VERSION = 17, 20, 2, 9


class Tensor:
    """A Python number beside it is a double; give numpy's integers for an int64."""

    def __init__(self, graph: "Graph", name: str) -> None:
        self.graph, self.name = graph, name

    def op(self, kind: str, *others: Any, **attributes: Any) -> "Tensor":
        return self.graph.op(kind, self, *others, **attributes)

    def cast(self, kind: type) -> "Tensor":
        return self.op("Cast", to=TYPES[kind])

    def shaped(self, *shape: int) -> "Tensor":
        return self.op("Reshape", np.array(shape))

    def look_up(self, table: Any) -> "Tensor":
        """The rows of `table` that these integers name."""
        return self.graph.op("Gather", table, self)

    def __add__(self, other: Any) -> "Tensor":
        return self.op("Add", other)

    def __sub__(self, other: Any) -> "Tensor":
        return self.op("Sub", other)

    def __mul__(self, other: Any) -> "Tensor":
        return self.op("Mul", other)

    def __truediv__(self, other: Any) -> "Tensor":
        return self.op("Div", other)

    def __floordiv__(self, other: float) -> "Tensor":
        return (self / other).op("Floor")

    def __mod__(self, other: float) -> "Tensor":
        return self - self // other * other

    def __gt__(self, other: Any) -> "Tensor":
        """1.0 or 0.0."""
        return self.op("Greater", other).cast(float)


class Graph:
    def __init__(self, prefix: str) -> None:
        """No input's or output's name may begin with `prefix`."""
        self._prefix = prefix
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        self._inputs: list[Any] = []
        self._outputs: list[Any] = []

    def input(self, name: str, kind: type) -> Tensor:
        self._inputs.append(helper.make_tensor_value_info(name, TYPES[kind], ["rows", 1]))
        return Tensor(self, name)

    def output(self, name: str, column: Tensor, kind: type) -> None:
        self._nodes.append(helper.make_node("Identity", [column.shaped(-1, 1).name], [name]))
        self._outputs.append(helper.make_tensor_value_info(name, TYPES[kind], ["rows", 1]))

    def constant(self, value: Any) -> Tensor:
        array = np.array(float(value) if type(value) is int else value)
        name = f"{self._prefix}constant{len(self._constants)}"
        array = array.astype(object) if array.dtype.kind == "U" else array
        self._constants.append(numpy_helper.from_array(array, name))
        return Tensor(self, name)

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> Tensor:
        names = [
            (each if isinstance(each, Tensor) else self.constant(each)).name for each in inputs
        ]
        name = f"{self._prefix}{len(self._nodes)}"
        outputs = [name, *([f"{name}_counts"] if kind == "StringSplit" else [])]
        domain = "ai.onnx.ml" if kind == "LabelEncoder" else None
        self._nodes.append(helper.make_node(kind, names, outputs, domain=domain, **attributes))
        return Tensor(self, name)

    def serialized(self, name: str, notes: dict[str, str]) -> bytes:
        graph = helper.make_graph(self._nodes, name, self._inputs, self._outputs, self._constants)
        splits = any(node.op_type == "StringSplit" for node in self._nodes)
        opsets = {"": _OPSET_FOR_SPLITTING if splits else _OPSET, "ai.onnx.ml": _ML_OPSET}
        model = helper.make_model(
            graph,
            opset_imports=[helper.make_opsetid(*pair) for pair in opsets.items()],
            ir_version=_IR_VERSION,
            producer_name="mlsubmit",
        )
        helper.set_model_props(model, notes)
        return bytes(model.SerializeToString())
