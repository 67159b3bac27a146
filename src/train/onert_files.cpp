#include "train/onert_files.h"

#include <algorithm>
#include <ranges>

#include "formats/onert/backprop_config.h"
#include "formats/onert/checkpoint.h"
#include "formats/tflite/model.h"

namespace wasmfit {
namespace {

using onert::Checkpoint;
using tflite::Builtin;

const tflite::Subgraph& main_graph(const Session& session) {
  const tflite::Model* model = session.file().tables();
  require_supported(model != nullptr, "onert-micro's files go with Circle and TFLite models only");
  return model->main();
}

std::vector<Tensor> constants_of(const Session& session) {
  std::vector<Tensor> constants;
  for (const tflite::FileTensor& tensor : main_graph(session).tensors) constants.push_back(tensor.values);
  return constants;
}

bool same_values(const Tensor& a, const Tensor& b) { return std::ranges::equal(a.bytes(), b.bytes()); }

/// The weights that have Adam's moments.
std::vector<TrainedWeight> trained_by_adam(const Session& session) {
  const std::optional<CompileOptions>& options = session.compile_options();
  return options && options->optimizer.kind == OptimizerKind::Adam ? options->trainable : std::vector<TrainedWeight>{};
}

/// Calls `visit(ours, theirs, scale)` for each moment of a trained weight. Theirs is ours times the scale.
template <typename Visit>
void pair_moments(Session& session, const TrainedWeight& trained, const Checkpoint& checkpoint, int batch_size,
                  Visit visit) {
  const WeightInfo& info = session.weights()[trained.weight];
  const std::span<float> moments = session.moments(trained.weight);
  const bool whole = trained.rows == Rows::All;
  const int rows = whole ? 1 : info.shape[info.unit_axis], run = whole ? 1 : dense_strides(info.shape)[info.unit_axis];
  float* ours = moments.data();
  float scale = 1;
  for (const int section : {Checkpoint::kFirstMoments, Checkpoint::kSecondMoments}) {
    scale *= static_cast<float>(batch_size);
    const std::span<float> theirs = checkpoint.sections[section][info.stored_id].floats();
    for (int i = 0; i < theirs.size(); i++) {
      if (whole || (i / run % rows < rows / 2) == (trained.rows == Rows::UpperHalf)) visit(*ours++, theirs[i], scale);
    }
  }
}

}  // namespace

bool onert_checkpoint_has_moments(const Session& session, std::span<const uint8_t> bytes) {
  return onert::read_checkpoint(bytes, constants_of(session)).has_moments();
}

void import_onert_checkpoint(Session& session, std::span<const uint8_t> bytes, int batch_size) {
  const std::vector<Tensor> constants = constants_of(session);
  const Checkpoint checkpoint = onert::read_checkpoint(bytes, constants);
  const std::vector<WeightInfo>& weights = session.weights();
  const auto stored = [&](int section, int weight) {
    const size_t index = weights[weight].stored_id;
    return index < constants.size() ? checkpoint.sections[section][index] : Tensor();
  };
  for (int index = 0; index < constants.size(); index++) {
    const Tensor& values = checkpoint.sections[Checkpoint::kWeights][index];
    require_supported(!values || same_values(values, constants[index]) ||
                          std::ranges::contains(weights, index, &WeightInfo::stored_id),
                      "the checkpoint changes ", Quoted{main_graph(session).tensors[index].name},
                      ", which is not a weight");
  }

  for (int weight = 0; weight < weights.size(); weight++) {
    if (const Tensor values = stored(Checkpoint::kWeights, weight)) session.set_weight(weight, values.floats());
  }
  const std::vector<TrainedWeight> trainable = trained_by_adam(session);
  if (!checkpoint.has_moments() || trainable.empty()) return;
  for (const TrainedWeight& trained : trainable) {
    std::ranges::fill(session.moments(trained.weight), 0);
    if (!stored(Checkpoint::kFirstMoments, trained.weight) || !stored(Checkpoint::kSecondMoments, trained.weight))
      continue;
    pair_moments(session, trained, checkpoint, batch_size,
                 [](float& ours, float theirs, float scale) { ours = theirs / scale; });
  }
  session.set_step(checkpoint.step);
}

Bytes export_onert_checkpoint(Session& session, int batch_size) {
  const tflite::Subgraph& graph = main_graph(session);
  Checkpoint checkpoint{.sections = {constants_of(session)}, .step = session.step()};
  std::vector<Tensor>& values = checkpoint.sections[Checkpoint::kWeights];
  std::vector<uint8_t> is_weight(values.size());
  for (int weight = 0; weight < session.weights().size(); weight++) {
    const WeightInfo& info = session.weights()[weight];
    const size_t index = info.stored_id;
    const Tensor current = session.weight(weight);
    require_supported(
        index < values.size() && (!is_weight[index] || same_values(current, values[index])), Quoted{info.name},
        " has no tensor of its own in the model's main graph, so an onert-micro checkpoint cannot hold it."
        " Use exportModel, or a wasmfit checkpoint");
    values[index] = current;
    is_weight[index] = true;
  }

  // onert-micro wants every constant of the layers that it can train, a GRU's initial state too.
  std::vector<int> order;
  std::vector<uint8_t> listed(values.size());
  for (const tflite::Operator& op : graph.operators | std::views::reverse) {
    const bool trains = op.code == Builtin::FULLY_CONNECTED || op.code == Builtin::CONV_2D || op.code == Builtin::GRU;
    for (const int index : op.inputs) {
      if (index == tflite::kAbsent || !values[index] || !(trains || is_weight[index])) continue;
      if (!std::exchange(listed[index], true)) order.push_back(index);
    }
  }

  const std::vector<TrainedWeight> trainable = trained_by_adam(session);
  if (checkpoint.step > 0 && !trainable.empty()) {
    for (const int section : {Checkpoint::kFirstMoments, Checkpoint::kSecondMoments}) {
      for (const Tensor& tensor : values)
        checkpoint.sections[section].push_back(tensor ? Tensor(DType::Float, tensor.shape()) : tensor);
    }
    for (const TrainedWeight& trained : trainable) {
      pair_moments(session, trained, checkpoint, batch_size,
                   [](float ours, float& theirs, float scale) { theirs = ours * scale; });
    }
  }
  return onert::write_checkpoint(checkpoint, order);
}

std::vector<TrainedWeight> read_backprop_config(const Session& session, std::span<const uint8_t> bytes) {
  using Part = onert::TrainedOperator::Part;
  const tflite::Subgraph& graph = main_graph(session);
  std::vector<TrainedWeight> trained;
  for (const auto [position, part] : onert::read_backprop_config(bytes)) {
    const auto op = std::ranges::find(graph.operators, position, &tflite::Operator::id);
    if (op == graph.operators.end()) {
      fail(ErrorCode::InvalidOption, "the back-propagation config names operator ", position,
           ", which this model lacks");
    }
    const bool halves =
        part >= Part::UpperHalf && (op->code == Builtin::FULLY_CONNECTED || op->code == Builtin::CONV_2D);
    for (int weight = 0; weight < session.weights().size(); weight++) {
      const WeightInfo& info = session.weights()[weight];
      const bool is_own = std::ranges::contains(session.layers()[info.layer].operators, position) && !info.adapter &&
                          (info.stored_id >= graph.tensors.size() || std::ranges::contains(op->inputs, info.stored_id));
      const bool is_bias = info.role == Role::Bias || info.role == Role::Shift;
      if (!is_own || (part == Part::Bias && !is_bias) || std::ranges::contains(trained, weight, &TrainedWeight::weight))
        continue;
      trained.push_back({weight, !halves || is_bias        ? Rows::All
                                 : part == Part::UpperHalf ? Rows::UpperHalf
                                                           : Rows::LowerHalf});
    }
  }
  if (trained.empty()) fail(ErrorCode::InvalidOption, "the back-propagation config names no weight of this model");
  return trained;
}

}  // namespace wasmfit
