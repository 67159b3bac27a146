#include "train/parameters.h"

#include <algorithm>

#include "base/limits.h"
#include "base/random.h"
#include "compiler/rebatch.h"
#include "ops/elementwise.h"
#include "ops/layout.h"
#include "ops/matmul.h"
#include "train/optimizer.h"

namespace wasmfit {

Parameters::Parameters(const Catalog& catalog) : infos_(catalog.weights), layers_(catalog.layers) {
  for (const Tensor& values : catalog.values) entries_.push_back({values});
}

Parameters Parameters::compiled(const CompileOptions& options, uint32_t seed, double max_bytes) const {
  Parameters fresh = *this;
  const bool keeps_adapters = options.lora == lora_;
  for (int i = 0; i < size(); ++i) {
    const bool merges = adapted(i) && !keeps_adapters;
    fresh.entries_[i] = {.values = merges ? effective(i) : get(i),
                         .changed = merges || changed(i),
                         .adapter = keeps_adapters ? entries_[i].adapter : -1};
  }
  if (!keeps_adapters) {
    const int own = static_cast<int>(std::ranges::count(infos_, false, &WeightInfo::adapter));
    fresh.infos_.resize(own);
    fresh.entries_.resize(own);
    for (LayerInfo& layer : fresh.layers_) std::erase_if(layer.weights, [&](int weight) { return weight >= own; });
    fresh.lora_ = options.lora;
    for (const int weight : options.lora ? options.lora->weights : std::vector<int>()) fresh.add_adapter(weight, seed);
  }

  std::vector<TrainedWeight> trained = options.trainable;
  for (int i = 0; i < fresh.size(); ++i) {
    if (fresh.infos_[i].adapter) trained.push_back({i});
  }
  const int planes = 1 + moment_count(options.optimizer);
  double bytes = 0;
  for (const TrainedWeight& weight : trained) {
    fresh.choose_rows(weight);
    const int count = fresh.entries_[weight.weight].trained_shape.count();
    if (count > limits::kTensorElements / planes) {
      fail(ErrorCode::LimitExceeded, Quoted{fresh.infos_[weight.weight].name}, " has ", count,
           " elements, but this optimizer trains at most ", limits::kTensorElements / planes,
           " in one weight; freeze it, or use sgd");
    }
    bytes += 2.0 * planes * sizeof(float) * count;
  }
  if (max_bytes > 0 && bytes > max_bytes) {
    fail(ErrorCode::LimitExceeded, "the trainable weights and their optimizer state take ", bytes,
         " bytes, past maxMemory; train fewer layers, or raise it");
  }
  for (const TrainedWeight& weight : trained) {
    Entry& entry = fresh.entries_[weight.weight];
    if (entry.trained_shape.count() == 0) continue;
    entry.current = Tensor(DType::Float, {planes, entry.trained_shape.count()});
    entry.next = Tensor(DType::Float, entry.current.shape());
    fresh.load_trained_part(entry);
  }
  return fresh;
}

void Parameters::add_adapter(int index, uint32_t seed) {
  const WeightInfo base = infos_.at(index);
  if (!lora_ || lora_->rank < 1 || !base.adaptable || adapted(index)) {
    fail(ErrorCode::InvalidOption, "lora: ", Quoted{base.name}, " cannot take an adapter of that rank");
  }
  entries_[index].adapter = size();
  const int rows = base.shape[0], cols = base.shape.count() / rows;
  Random random(seed, index);
  for (const bool is_left : {true, false}) {
    // The factor on the output side starts at zero, so that the model starts as it was.
    const bool is_up = is_left == (base.unit_axis == 0);
    const Tensor values(DType::Float, is_left ? Shape{rows, lora_->rank} : Shape{lora_->rank, cols});
    const float bound = 1 / std::sqrt(static_cast<float>(is_left ? rows : cols));
    for (float& value : values.floats()) value = is_up ? 0 : random.uniform(-bound, bound);
    layers_[base.layer].weights.push_back(size());
    infos_.push_back({.name = base.name + (is_up ? "/lora_up" : "/lora_down"),
                      .shape = values.shape(),
                      .layer = base.layer,
                      .adapter = true});
    entries_.push_back({.values = values, .changed = true});
  }
}

void Parameters::choose_rows(const TrainedWeight& trained) {
  const WeightInfo& info = infos_.at(trained.weight);
  Entry& entry = entries_[trained.weight];
  entry.trained_shape = info.shape;
  if (trained.rows == Rows::All) return;
  if (info.unit_axis == kNoAxis) {
    fail(ErrorCode::InvalidOption, "trainable: ", Quoted{info.name},
         " has no rows to halve; only the kernels of dense and convolution layers do");
  }
  const int rows = info.shape[info.unit_axis];
  entry.axis = info.unit_axis;
  entry.first_row = trained.rows == Rows::UpperHalf ? 0 : rows / 2;
  entry.trained_shape[entry.axis] = trained.rows == Rows::UpperHalf ? rows / 2 : rows - rows / 2;
}

void Parameters::load_trained_part(Entry& entry) {
  Tensor part = entry.values;
  if (entry.trained_shape != part.shape()) {
    Graph graph;
    part = evaluate(ops::slice(graph.constant(part), entry.axis, entry.first_row, entry.trained_shape[entry.axis]));
  }
  std::ranges::copy(part.floats(), entry.current.floats().begin());
}

Value Parameters::variable(Graph& graph, int index) const {
  const Entry& entry = entries_[index];
  if (!trains(index)) return {};
  // Only importers that need a weight's value while tracing look at this tensor.
  const bool whole = entry.trained_shape == entry.values.shape();
  const std::span<const float> trained = entry.current.floats().first(entry.trained_shape.count());
  return graph.weight(index, whole ? entry.values : Tensor::of(entry.trained_shape, trained));
}

Value Parameters::with_trained_rows(Graph& graph, int index, bool as_variables) const {
  const Entry& entry = entries_.at(index);
  const Value stored = graph.constant(entry.values);
  if (!trains(index) || (!as_variables && !entry.changed)) return stored;
  const Shape& shape = entry.trained_shape;
  const Value trained = as_variables ? variable(graph, index)
                                     : graph.constant(Tensor::of(shape, entry.current.floats().first(shape.count())));
  if (shape == stored.shape()) return trained;
  const int end = entry.first_row + shape[entry.axis];
  return ops::concat({ops::slice(stored, entry.axis, 0, entry.first_row), trained,
                      ops::slice(stored, entry.axis, end, stored.dim(entry.axis) - end)},
                     entry.axis);
}

Value Parameters::compose(Graph& graph, int index, bool as_variables) const {
  const Value whole = with_trained_rows(graph, index, as_variables);
  const Shape& repeats = infos_[index].repeats;
  return repeats.rank() > 0 ? ops::reshape(repeat_first_sample(whole, repeats, repeats[1]), whole.shape()) : whole;
}

Value Parameters::with_adapter(Graph& graph, int index, bool as_variables) const {
  const Value base = compose(graph, index, as_variables);
  const int adapter = entries_[index].adapter;
  if (adapter < 0 || !lora_) return base;
  const Value left = compose(graph, adapter, as_variables) * (lora_->alpha / static_cast<float>(lora_->rank));
  const Value change = ops::matmul(left, compose(graph, adapter + 1, as_variables));
  return ops::reshape(change + ops::reshape(base, change.shape()), base.shape());
}

Value Parameters::in_graph(Graph& graph, int index) const { return with_adapter(graph, index, true); }

Tensor Parameters::get(int index) const {
  Graph graph;
  return evaluate(compose(graph, index, false));
}

Tensor Parameters::effective(int index) const {
  Graph graph;
  return evaluate(with_adapter(graph, index, false));
}

void Parameters::set(int index, std::span<const float> values) {
  Entry& entry = entries_.at(index);
  if (values.size() != static_cast<size_t>(entry.values.count())) {
    fail(ErrorCode::InvalidData, "the weight ", Quoted{infos_[index].name}, " has the shape ", entry.values.shape(),
         ", not ", values.size(), " elements");
  }
  entry.values = Tensor::of(entry.values.shape(), values);
  entry.changed = true;
  if (trains(index)) load_trained_part(entry);
}

void Parameters::commit(int index) {
  Entry& entry = entries_[index];
  std::swap(entry.current, entry.next);
  entry.changed = true;
}

double Parameters::trained_elements() const {
  double total = 0;
  for (const Entry& entry : entries_) total += entry.current ? entry.trained_shape.count() : 0;
  return total;
}

std::vector<Tensor> Parameters::tensors() const {
  std::vector<Tensor> held;
  for (const Entry& entry : entries_) {
    held.push_back(entry.values);
    if (entry.current) held.insert(held.end(), {entry.current, entry.next});
  }
  return held;
}

}  // namespace wasmfit
