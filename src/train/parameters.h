// The current values of a model's weights, which of them train, and the optimizer's state for those.
#pragma once

#include "train/catalog.h"
#include "train/options.h"

namespace wasmfit {

class Parameters {
 public:
  explicit Parameters(const Catalog& catalog);

  /// The same weights, set up for `options`, with fresh optimizer state.
  Parameters compiled(const CompileOptions& options, uint32_t seed, double max_bytes) const;

  /// The file's weights, then adapters.
  const std::vector<WeightInfo>& infos() const { return infos_; }
  const std::vector<LayerInfo>& layers() const { return layers_; }
  int size() const { return static_cast<int>(entries_.size()); }

  Tensor get(int index) const;
  void set(int index, std::span<const float> values);
  bool changed(int index) const { return entries_.at(index).changed; }
  /// What the model computes with: the weight, plus its adapter if it has one.
  Tensor effective(int index) const;
  bool adapted(int index) const { return entries_[index].adapter >= 0; }

  /// The same as a graph value. Its trained parts are read from the slots with their indices.
  Value in_graph(Graph& graph, int index) const;
  /// The graph's weight for the part that trains; absent if none does.
  Value variable(Graph& graph, int index) const;

  bool trains(int index) const { return static_cast<bool>(entries_.at(index).current); }
  /// [1 + moments, elements]: the trained part, then its moments. An update writes `next`, and `commit` swaps the two.
  const Tensor& current(int index) const { return entries_.at(index).current; }
  const Tensor& next(int index) const { return entries_[index].next; }
  void commit(int index);
  double trained_elements() const;

  /// Every tensor held, for counting memory.
  std::vector<Tensor> tensors() const;

 private:
  struct Entry {
    /// Out of date in the rows that train.
    Tensor values;
    bool changed = false;
    /// The rows that train.
    int axis = 0, first_row = 0;
    Shape trained_shape;
    Tensor current, next;
    /// The first of its adapter's two factors.
    int adapter = -1;
  };

  Value with_trained_rows(Graph& graph, int index, bool as_variables) const;
  Value compose(Graph& graph, int index, bool as_variables) const;
  Value with_adapter(Graph& graph, int index, bool as_variables) const;
  void add_adapter(int index, uint32_t seed);
  void choose_rows(const TrainedWeight& trained);
  void load_trained_part(Entry& entry);

  std::vector<WeightInfo> infos_;
  std::vector<LayerInfo> layers_;
  std::vector<Entry> entries_;
  std::optional<LoraOptions> lora_;
};

}  // namespace wasmfit
