// Small ONNX files for tests, written field by field so that they can be wrong in any way.
#pragma once

#include "formats/onnx/reader.h"
#include "tests/support/files.h"

namespace wasmfit::test {

using onnx::Attribute;
using onnx::ElementType;
using onnx::Writer;
using Names = std::vector<std::string>;

inline Writer key_and_value(std::string_view key, std::string_view value) {
  return Writer().bytes(onnx::entry_proto::kKey, key).bytes(onnx::entry_proto::kValue, value);
}

inline Attribute graph_attribute(const std::string& name, const Writer& graph) {
  return {name, Writer().message(onnx::attribute_proto::kGraph, graph).encoded()};
}

/// A TensorProto without its values.
inline Writer tensor_header(std::string_view name, const Shape& shape, ElementType type = ElementType::Float32) {
  using namespace onnx::tensor_proto;
  Writer tensor;
  for (const int extent : shape) tensor.integer(kDims, extent);
  return tensor.integer(kType, static_cast<int>(type)).bytes(kName, name);
}

struct OnnxSketch {
  OnnxSketch& port(int tag, std::string_view name, const Shape& shape, ElementType type = ElementType::Float32) {
    using namespace onnx;
    Writer axes;
    for (const int extent : shape) {
      axes.message(shape_proto::kDimension, extent == kFreeAxis ? Writer().bytes(shape_proto::kSymbol, "batch")
                                                                : Writer().integer(shape_proto::kExtent, extent));
    }
    const Writer tensor =
        Writer().integer(type_proto::kElement, static_cast<int>(type)).message(type_proto::kShape, axes);
    graph.message(tag, Writer()
                           .bytes(value_info_proto::kName, name)
                           .message(value_info_proto::kType, Writer().message(type_proto::kTensor, tensor)));
    return *this;
  }

  OnnxSketch& input(std::string_view name, const Shape& shape, ElementType type = ElementType::Float32) {
    return port(onnx::graph_proto::kInput, name, shape, type);
  }
  OnnxSketch& output(std::string_view name) { return port(onnx::graph_proto::kOutput, name, {}); }

  OnnxSketch& initializer(const Writer& tensor) {
    graph.message(onnx::graph_proto::kInitializer, tensor);
    return *this;
  }

  OnnxSketch& stored(std::string_view name, const Tensor& values) {
    const ElementType type = values.dtype() == DType::Float ? ElementType::Float32 : ElementType::Int32;
    return initializer(
        tensor_header(name, values.shape(), type).bytes(onnx::tensor_proto::kRaw, onnx::characters(values.bytes())));
  }

  OnnxSketch& node(std::string_view type, const Names& inputs, const Names& outputs,
                   const std::vector<Attribute>& attributes = {}) {
    using namespace onnx::node_proto;
    Writer encoded;
    for (const std::string& name : inputs) encoded.bytes(kInput, name);
    for (const std::string& name : outputs) encoded.bytes(kOutput, name);
    for (const Attribute& attribute : attributes)
      encoded.message(kAttribute, Writer().bytes(onnx::attribute_proto::kName, attribute.name).fields(attribute.rest));
    graph.message(onnx::graph_proto::kNode, encoded.bytes(kType, type));
    return *this;
  }

  /// With "y" as its output.
  Bytes file(int opset = 17, int ir_version = 8) const {
    using namespace onnx::model_proto;
    Writer model = header;
    model.integer(kIrVersion, ir_version).message(kGraph, OnnxSketch(*this).output("y").graph);
    return model.message(kOpsetImport, Writer().integer(onnx::opset_proto::kVersion, opset)).finish();
  }

  Writer header, graph;
};

/// With an input "x".
inline OnnxSketch onnx_taking(const Shape& shape) { return OnnxSketch().input("x", shape); }

inline std::vector<float> values_of(const Tensor& tensor) { return {tensor.floats().begin(), tensor.floats().end()}; }

}  // namespace wasmfit::test
