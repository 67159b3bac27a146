// Small TFLite and Circle models for tests, written with the product's own editor.
#pragma once

#include "formats/tflite/editor.h"
#include "formats/tflite/wire.h"
#include "tests/support/files.h"

namespace wasmfit::test {

using tflite::Builtin;
using tflite::Editor;
using tflite::kAbsent;
using tflite::TensorType;

/// A model with one input, to which a test adds operators.
struct Sketch {
  explicit Sketch(const Shape& shape, Format format = Format::Tflite, TensorType type = TensorType::FLOAT32)
      : model{.format = format, .subgraphs = {{}}}, x(edit.tensor("input", type, shape)) {
    model.main().inputs = {x};
  }
  Sketch(const Sketch&) = delete;

  int weight(const std::string& name, const Shape& shape) {
    return edit.constant(name, random_tensor(shape, static_cast<uint32_t>(model.main().tensors.size())));
  }

  int dense(int from, const std::string& name, int units, tflite::Activation activation = tflite::kLinear) {
    const int kernel = weight(name + "/kernel", {units, edit.shape(from)[-1]});
    const int y = edit.dense(from, kernel, weight(name + "/bias", {units}), activation);
    edit[y].name = name;
    return y;
  }

  Bytes file(int output) {
    model.main().outputs = {output};
    return tflite::write_model(model);
  }

  tflite::Model model;
  Editor edit{model, 0, "test"};
  int x;
};

inline std::vector<Builtin> operators_of(const Bytes& file) {
  const tflite::Model model = tflite::read_model(file);
  std::vector<Builtin> codes;
  for (const tflite::Operator& op : model.main().operators) codes.push_back(op.code);
  return codes;
}

}  // namespace wasmfit::test
