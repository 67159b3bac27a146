#include "train/signature.h"

#include <algorithm>

#include "base/limits.h"
#include "compiler/passes.h"
#include "compiler/rebatch.h"
#include "graph/leaves.h"
#include "ops/elementwise.h"
#include "ops/indexing.h"
#include "ops/layout.h"
#include "train/scores.h"

namespace wasmfit {
namespace {

/// Sizes to try for free axes, until the model accepts one.
constexpr int kProbeSizes[] = {32, 64, 224, 256, 512, 16, 8, 1, 1024, 16000};

/// One way to read the first input. Other inputs follow it.
struct Reading {
  int axis;
  int batch;  // kFreeAxis if any.
  bool independent = true;
  /// Tried at the first size alone: a length of 1 would also suit a file whose batch of 1 is baked in.
  bool is_hunch = false;
};

int axis_named(const FilePort& port, std::string_view part) {
  for (int axis = 0; axis < std::min<int>(port.axis_names.size(), port.shape.rank()); ++axis) {
    if (port.shape[axis] == kFreeAxis && port.axis_names[axis].contains(part)) return axis;
  }
  return kNoAxis;
}

/// From the likeliest to the last resort, which is that there is no batch axis.
std::vector<Reading> readings_of(const FilePort& port) {
  const Shape& shape = port.shape;
  const int named = axis_named(port, "batch"), first = named != kNoAxis ? named : 0;
  std::vector<Reading> readings;
  if (shape.rank() > 0) {
    const bool free = shape[first] == kFreeAxis, has_features = shape.rank() > 1, maybe_time_first = shape.rank() == 3;
    if (free || shape[0] == 1 || has_features) readings.push_back({first, shape[first]});
    if (maybe_time_first && first == 0 && shape[1] != 1) readings.push_back({1, shape[1]});
    // PyTorch's default layout, exported with a free length and a batch of 1.
    if (maybe_time_first && free && named == kNoAxis && shape[1] == 1) readings.push_back({1, 1, true, true});
    if (free) readings.push_back({first, kFreeAxis, false});
    // Some files call the batch free, but have a 1 baked into their reshapes.
    if (free && has_features) readings.push_back({first, 1});
    if (maybe_time_first && shape[1] == 1) readings.push_back({1, 1});
    const bool is_one_image = shape.rank() == 3 && shape[2] <= 4;
    if (!free && has_features && !is_one_image) readings.push_back({0, shape[0], false});
  }
  readings.push_back({kNoAxis, 1});
  return readings;
}

int batch_axis_of(const FilePort& port, const FilePort& first, const Reading& reading) {
  const Shape& shape = port.shape;
  if (&port == &first || reading.axis == kNoAxis) return reading.axis;
  const int wanted = first.shape[reading.axis];
  if (wanted == kFreeAxis && reading.axis < std::ssize(first.axis_names) && !first.axis_names[reading.axis].empty()) {
    const auto same = std::ranges::find(port.axis_names, first.axis_names[reading.axis]);
    if (same - port.axis_names.begin() < std::min<int>(port.axis_names.size(), shape.rank())) {
      return static_cast<int>(same - port.axis_names.begin());
    }
  }
  if (const int named = axis_named(port, "batch"); named != kNoAxis) return named;
  if (shape.rank() == first.shape.rank() && shape[reading.axis] == wanted) return reading.axis;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] == wanted || (axis == 0 && shape[axis] == kFreeAxis)) return axis;
  }
  return kNoAxis;
}

Signature propose(const ModelFile& file, const FilePort& first, const Reading& reading, int probe_size) {
  const bool free = reading.batch == kFreeAxis;
  Signature signature{.batch = free ? 2 : reading.batch, .free_batch = free, .independent = reading.independent};
  for (const FilePort& declared : file.inputs()) {
    Port& port = signature.inputs.emplace_back(Port{declared, batch_axis_of(declared, first, reading)});
    port.shared =
        port.batch_axis == kNoAxis && &declared != &first && (reading.axis != kNoAxis || declared.shape.rank() == 0);
    Shape sample = port.batch_axis == kNoAxis ? declared.shape : declared.shape.without(port.batch_axis);
    std::ranges::replace(sample, kFreeAxis, probe_size);
    signature.probe.push_back(sample);
    if (port.batch_axis != kNoAxis) port.file.shape[port.batch_axis] = kFreeAxis;
  }
  return signature;
}

struct FileTrace {
  Values batched_inputs, outputs;
};

FileTrace trace_file(const ModelFile& file, const Signature& signature, Tracer& tracer,
                     std::span<const Shape> sample_shapes, int batch, int first_slot) {
  FileTrace trace;
  Values inputs;
  for (const Port& port : signature.inputs) {
    const int index = static_cast<int>(inputs.size());
    const Shape shape = port.shared ? sample_shapes[index] : Shape{batch} + sample_shapes[index];
    const Value x = tracer.graph().input(first_slot + index, port.file.dtype, shape);
    if (!port.shared) trace.batched_inputs.push_back(x);
    const Value in_file = port.shared                  ? x
                          : port.batch_axis == kNoAxis ? ops::squeeze(x, 0)
                                                       : ops::move_axis(x, 0, port.batch_axis);
    inputs.push_back(tracer.define(port.file.name, in_file));
  }
  trace.outputs = file.trace(tracer, inputs);
  tracer.graph().enter(Origin{});
  return trace;
}

/// A model that divides by its batch size, say, or returns its input's shape, shows it here.
Bytes numbers_in(std::span<const Value> outputs, std::span<const Value> counterparts) {
  Bytes numbers;
  const auto note = [&](Value x) { std::ranges::copy(evaluate(x).bytes(), std::back_inserter(numbers)); };
  for (const Value node : ancestors(outputs)) {
    for (const Value x : node.inputs()) {
      if (!is_static(node) && constant_scalar(x)) note(x);
    }
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Value y = outputs[i];
    if (is_static(y) && y.count() <= Dims::kCapacity && y.shape() == counterparts[i].shape()) note(y);
  }
  return numbers;
}

int axis_of_one(const Shape& shape, int preferred) {
  if (preferred == kNoAxis) return kNoAxis;
  const int candidates = std::max(shape.rank() - 1, std::min(shape.rank(), 1));
  if (preferred < candidates && shape[preferred] == 1) return preferred;
  for (int axis = 0; axis < candidates; ++axis) {
    if (shape[axis] == 1) return axis;
  }
  return kNoAxis;
}

/// Each output's batch axis, if the trace bears the reading out.
std::optional<std::vector<int>> find_output_axes(const ModelFile& file, const Signature& signature, int input_axis,
                                                 const FileTrace& trace) {
  std::vector<int> axes;
  if (signature.batch == 1) {
    for (const Value y : trace.outputs) axes.push_back(axis_of_one(y.shape(), input_axis));
    return axes;
  }
  const std::optional<BatchPlaces> places = track_batch(trace.outputs, {trace.batched_inputs, signature.batch});
  if (signature.independent && !places) return std::nullopt;
  PlainTracer tracer;
  const Values other =
      signature.free_batch ? trace_file(file, signature, tracer, signature.probe, 3, 0).outputs : Values();
  if (signature.independent && signature.free_batch &&
      numbers_in(other, trace.outputs) != numbers_in(trace.outputs, other))
    return std::nullopt;

  for (const Value y : trace.outputs) {
    const Value larger = signature.free_batch ? other[axes.size()] : y;
    const std::optional<BatchPlace> place = places ? (*places)[y] : std::nullopt;
    int axis = place ? y.shape().index(place->axis) : 0;
    while (!place && signature.free_batch && axis < std::min(y.rank(), larger.rank()) &&
           y.dim(axis) == larger.dim(axis))
      ++axis;
    const bool found = axis < y.rank() && y.dim(axis) == signature.batch &&
                       (!signature.free_batch || larger.shape() == y.shape().with(axis, 3));
    if (!found && (!is_static(y) || y.shape() != larger.shape())) return std::nullopt;
    axes.push_back(found ? axis : kNoAxis);
  }
  return axes;
}

void find_index_limits(std::span<const Value> outputs, std::vector<Port>& inputs) {
  for (const Value node : ancestors(outputs)) {
    if (!ops::is_gather(node) || !is_static(node.input(0))) continue;
    // Through a cast, and through Keras's select(index < 0, index + rows, index).
    Value index = node.input(1);
    while (ops::is_reshape(index) || ops::transpose_order(index) ||
           (ops::is_elementwise(index) && (index.inputs().size() == 3 || index.op().name() == "Cast"))) {
      index = index.inputs().back();
    }
    if (const auto* input = index.as<Input>()) {
      int& limit = inputs[input->slot].index_limit;
      limit = limit == 0 ? node.input(0).dim(-2) : std::min(limit, node.input(0).dim(-2));
    }
  }
}

/// `other` is its shape for other sizes of the inputs.
Port describe_output(const FilePort& declared, Value y, int batch_axis, const Shape& other, Format format) {
  Port port{declared, batch_axis};
  port.file.dtype = y.dtype();
  port.file.shape = y.shape();
  for (int axis = 0; axis < y.rank(); ++axis) {
    const bool varies = other.rank() == y.rank() && other[axis] != y.dim(axis);
    if (varies || axis == batch_axis) port.file.shape[axis] = kFreeAxis;
  }
  if (y.rank() > (batch_axis == kNoAxis ? 0 : 1)) {
    const Scores scores = read_scores(y);
    const bool channels_may_lead = format == Format::Onnx && y.rank() > 2 && scores.kind != Scores::Kind::Softmax;
    port.class_axis = y.shape().index(channels_may_lead ? channel_axis(y) : scores.axis);
    if (port.class_axis == batch_axis) port.class_axis = batch_axis == y.rank() - 1 ? y.rank() - 2 : y.rank() - 1;
  }
  return port;
}

bool has_free_sizes(const Signature& signature) {
  return std::ranges::any_of(signature.inputs, [](const Port& port) {
    return std::ranges::count(port.file.shape, kFreeAxis) > (port.batch_axis == kNoAxis ? 0 : 1);
  });
}

/// The outputs' shapes for `sample_shapes`, or as the file declares them if it cannot take those.
std::vector<Shape> output_shapes(const ModelFile& file, const Signature& signature,
                                 std::span<const Shape> sample_shapes) {
  std::vector<Shape> shapes;
  try {
    PlainTracer tracer;
    for (const Value y : trace_file(file, signature, tracer, sample_shapes, signature.batch, 0).outputs)
      shapes.push_back(y.shape());
  } catch (const Error&) {
    for (const FilePort& port : file.outputs()) shapes.push_back(port.shape);
  }
  return shapes;
}

bool confirm(const ModelFile& file, Signature& signature, Tracer& tracer, int input_axis,
             std::span<const Shape> larger_probe) {
  const FileTrace trace = trace_file(file, signature, tracer, signature.probe, signature.batch, 0);
  const std::optional<std::vector<int>> axes = find_output_axes(file, signature, input_axis, trace);
  if (!axes) return false;
  find_index_limits(trace.outputs, signature.inputs);
  const Values outputs = recognize_composites(sink_transposes(trace.outputs));
  const std::vector<Shape> others =
      has_free_sizes(signature) ? output_shapes(file, signature, larger_probe) : std::vector<Shape>(outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    signature.outputs.push_back(describe_output(file.outputs()[i], outputs[i], (*axes)[i], others[i], file.format()));
  }
  return true;
}

}  // namespace

Signature find_signature(const ModelFile& file) {
  const std::vector<FilePort>& inputs = file.inputs();
  require_valid(!inputs.empty() && !file.outputs().empty(), "the model has no inputs or no outputs");
  const auto shaped = std::ranges::find_if(inputs, [](const FilePort& port) { return port.shape.rank() > 0; });
  const FilePort& first = shaped != inputs.end() ? *shaped : inputs[0];

  std::optional<Error> complaint;
  double wasted = 0;
  for (const Reading& reading : readings_of(first)) {
    for (const int size : kProbeSizes) {
      Signature signature = propose(file, first, reading, size);
      PlainTracer tracer;
      try {
        require_valid(signature.batch != 0, "the input ", Quoted{first.name}, " is empty");
        if (confirm(file, signature, tracer, reading.axis, propose(file, first, reading, 2 * size).probe))
          return signature;
        break;
      } catch (const Error& error) {
        if (error.code() == ErrorCode::LimitExceeded && !complaint) throw;
        // Getting as far as something unsupported says more than a size that did not suit.
        if (!complaint || (error.code() == ErrorCode::Unsupported && complaint->code() != error.code()))
          complaint = error;
        wasted += tracer.graph().effort();
        if (wasted > 2 * limits::kFoldedElements) throw Error(*complaint);
        if (!has_free_sizes(signature) || reading.is_hunch || error.code() == ErrorCode::LimitExceeded) break;
      }
    }
  }
  // The last reading can fail only by throwing.
  throw Error(complaint.value_or(Error(ErrorCode::InvalidModel, "the model's shapes are inconsistent")));
}

Values trace_samples(const ModelFile& file, const Signature& signature, Tracer& tracer,
                     std::span<const Shape> sample_shapes, int batch, int first_slot) {
  Values outputs = trace_file(file, signature, tracer, sample_shapes, batch, first_slot).outputs;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const int axis = signature.outputs[i].batch_axis;
    Value& y = outputs[i];
    y = axis == kNoAxis ? ops::broadcast_to(y, Shape{batch} + y.shape()) : ops::move_axis(y, axis, 0);
    require_valid(y.dim(0) == batch, "the output ", Quoted{signature.outputs[i].file.name}, " loses its batch axis");
  }
  return outputs;
}

}  // namespace wasmfit
