#include "formats/tflite/convert.h"

#include <bit>

#include "formats/tflite/convolution.h"
#include "formats/tflite/recurrence.h"

namespace wasmfit::tflite {
namespace {

using enum Builtin;

// Each of these ends with the operator that computes the result.

void spell_norm(const Editor& edit, const Operator& op) {
  const int rank = edit.shape(op.inputs[0]).rank();
  const bool instance = op.code == INSTANCE_NORM;
  require_supported(!instance || rank == 3 || rank == 4, "an INSTANCE_NORM whose input has no declared shape has no ",
                    "TFLite form; export it as Circle");
  const auto aligned = [&](int vector) {
    const int count = edit[vector].values ? edit[vector].shape.count() : kFreeAxis;
    const Shape shape = instance && rank == 3 ? Shape{count, 1} : Shape{count};
    return edit[vector].shape == shape ? vector : edit.reshape(vector, shape);
  };
  const int y = edit.normalize(op.inputs[0], instance && rank == 4 ? Dims{1, 2} : Dims{-1},
                               std::bit_cast<float>(op.options.fields[0]), instance);
  const int scaled = edit.add(MUL, {y, aligned(op.inputs[1])});
  if (op.input(2) != kAbsent) edit.add(ADD, {scaled, aligned(op.inputs[2])});
  if (instance) edit.graph().operators.back().options.fields[0] = *fused_activation(op);
}

void spell_gru(const Editor& edit, const Operator& op) {
  const bool time_major = gru_is_time_major(edit.graph(), op);
  Recurrence layer{.return_sequences = op.options.fields[1] != 0,
                   .kernel = op.inputs[1],
                   .bias = op.inputs[2],
                   .initial_output = op.inputs[5],
                   .recurrent_kernel = edit[op.inputs[3]]};
  if (op.inputs[4] != kAbsent) layer.recurrent_bias = edit[op.inputs[4]];
  require_supported(layer.recurrent_kernel.values && (!layer.recurrent_bias || layer.recurrent_bias->values),
                    "a GRU whose recurrent weights are computed has no TFLite form; export it as Circle");
  const int y = add_recurrence(edit, time_major ? op.inputs[0] : edit.swap_leading_axes(op.inputs[0]), layer);
  // None of these names an extent, since the batch and the length may be free.
  const int time = time_major ? 0 : 1;
  if (!layer.return_sequences) {
    edit.add(EXPAND_DIMS, {y, edit.integer(time)}, edit.shape(y).inserted(time, 1));
  } else if (time_major) {
    edit.add(TRANSPOSE, {y, edit.integers({0, 1, 2})});
  } else {
    edit.swap_leading_axes(y);
  }
}

void spell_transposed_with_bias(const Editor& edit, const Operator& op) {
  const Shape result = edit[op.outputs[0]].shape;
  edit.add(TRANSPOSE_CONV, {edit.integers(result), op.inputs[1], op.inputs[0], op.input(2)}, result,
           Dims(transposed_with_bias_options(op)));
}

}  // namespace

void convert(Model& model, Format format) {
  require_supported(format != Format::Onnx, "a TFLite or Circle model cannot be exported as ONNX");
  if (format == model.format) return;
  model.format = format;
  if (format == Format::Tflite) model.version = 3;  // The runtime checks it.

  bool changed = false;
  for (int index = 0, count = static_cast<int>(model.subgraphs.size()); index < count; index++) {
    Editor edit(model, index, "");
    for (Operator& op : std::exchange(edit.graph().operators, {})) {
      if (format == Format::Tflite ? op.code >= ADD : op.code != CUSTOM) {
        edit.graph().operators.push_back(std::move(op));
        continue;
      }
      const bool complete =
          op.input(0) != kAbsent && op.input(1) != kAbsent && (op.code != GRU || op.input(3) != kAbsent);
      require_valid(complete && op.outputs.size() == 1, type_of(op), " lacks an operand");
      edit.scope = edit[op.outputs[0]].name;
      const size_t first = edit.graph().operators.size();
      (op.code == GRU ? spell_gru : op.code == CUSTOM ? spell_transposed_with_bias : spell_norm)(edit, op);
      edit.redirect(op.outputs[0]);
      for (Operator& part : std::span(edit.graph().operators).subspan(first)) part.id = op.id;
      changed = true;
    }
  }
  if (changed) prune(model);
}

}  // namespace wasmfit::tflite
