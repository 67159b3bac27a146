#include "train/weight_uses.h"

#include <algorithm>
#include <cmath>

#include "compiler/products.h"
#include "compiler/rebatch.h"
#include "graph/leaves.h"
#include "graph/traverse.h"
#include "ops/elementwise.h"
#include "ops/indexing.h"
#include "ops/layout.h"
#include "ops/normalize.h"
#include "train/scores.h"

namespace wasmfit {
namespace {

using ops::Binary;

/// From here on an added constant is an attention mask: BERT's is -10000.
constexpr float kMaskSize = 1e4F;
/// A norm's formula is a few nodes deep, and a stored tensor goes through few before its use.
constexpr int kDeepest = 8;
constexpr size_t kMostPreparing = 256;

/// Makes each site a weight of its own, so that the graph shows where it goes.
class Recorder final : public PlainTracer {
 public:
  Value read(Site site, const StoredTensor& stored, Role role) override {
    if (stored.tensor.count() == 0) return graph().constant(stored.tensor);
    const auto [entry, is_new] = indices_.try_emplace(site, reads.size());
    if (is_new) reads.push_back({site, stored.id, std::string(stored.name), stored.tensor, graph().origin(), role});
    return graph().weight(kFirstSlot + entry->second, stored.tensor);
  }

  Value define(std::string_view /*name*/, Value value) override {
    results.try_emplace(graph().origin().position, value);
    return value;
  }

  static constexpr int kFirstSlot = 1 << 20;
  std::vector<StoredRead> reads;
  std::map<int, Value> results;

 private:
  std::map<Site, int> indices_;
};

int varying_axes(const Shape& shape) { return shape.rank() - static_cast<int>(std::ranges::count(shape, 1)); }

bool is_mask(const Tensor& tensor, bool multiplies) {
  const auto all = [&](bool (*holds)(float)) { return std::ranges::all_of(tensor.floats(), holds); };
  if (!all([](float x) { return std::abs(x) < kMaskSize; })) return true;
  return multiplies && !tensor.uniform() && all([](float x) { return x == 0 || x == 1; });
}

/// Whether `x` was divided by a deviation a few elementwise steps ago.
bool is_normalized(Value x, int depth = 0) {
  if (is_static(x) || depth == kDeepest) return false;
  if (ops::is_standardize(x) || ops::is_unary(x, ops::Unary::Rsqrt) || ops::is_unary(x, ops::Unary::Sqrt)) return true;
  const bool rescales = ops::is_binary(x, Binary::Multiply) || ops::is_binary(x, Binary::Divide);
  return (rescales || x.op().is_view()) &&
         std::ranges::any_of(x.inputs(), [&](Value input) { return is_normalized(input, depth + 1); });
}

/// The inputs of `x` that are weights if it is one. What is subtracted, divided by or put under a root is a statistic.
std::span<const Value> weight_operands(Value x) {
  if (ops::assembly_axis(x) || ops::is_binary(x, Binary::Add) || ops::is_binary(x, Binary::Multiply)) return x.inputs();
  const bool first = x.op().is_view() || ops::is_binary(x, Binary::Subtract) || ops::is_binary(x, Binary::Divide);
  return x.inputs().first(first ? 1 : 0);
}

class UseFinder {
 public:
  UseFinder(Recorder& recorder, std::span<const Value> outputs)
      : recorder_(recorder), reads_(recorder.reads), facts_(recorder.graph()) {
    for (const StoredRead& read : reads_) declared_.push_back(read.role != Role::Inferred);
    const Values nodes = ancestors(outputs);
    for (const Value y : nodes) mark_forward(y);
    for (auto y = nodes.rbegin(); y != nodes.rend(); ++y) {
      for (const Value x : y->inputs()) facts_[x].before_layer |= facts_[*y].before_layer || facts_[*y].is_layer;
    }
    for (const Value y : nodes) {
      if (facts_[y].active) visit(y);
    }
  }

  std::vector<LayerSighting> sightings() const {
    std::vector<LayerSighting> found;
    found.reserve(layers_.size());
    for (const Layer& layer : layers_) found.push_back(layer.sighting);
    return found;
  }

 private:
  struct Facts {
    /// Part of the computation, as opposed to the preparation of a stored tensor.
    bool active = false;
    /// A product or a lookup with a stored operand.
    bool is_layer = false;
    bool after_layer = false, before_layer = false;
    /// The layer whose result this still is, so that what is added to it is that layer's bias or shift.
    int owner = -1;
  };

  struct Layer {
    LayerSighting sighting;
    /// Of a product; or else the number of scales, of a layer that only scales and shifts.
    int units = 0, scales = 0;
    /// Since its latest product: each step of an unrolled cell adds the bias anew.
    bool has_bias = false;
    bool frozen = false;
  };

  struct Source {
    int read;
    bool whole;
    std::optional<int> axis;
  };

  bool is_stored(Value x) const { return x.phase() == Phase::Weights && !facts_[x].active; }

  void mark_forward(Value y) {
    Facts& facts = facts_[y];
    const bool multiplies = is_product(y), looks_up = ops::is_gather(y) && is_stored(y.input(0));
    facts.is_layer = looks_up || (multiplies && (is_stored(y.input(0)) || is_stored(y.input(1))));
    facts.active = !is_static(y) || facts.is_layer;
    has_layers_ |= facts.is_layer;
    for (const Value x : y.inputs()) {
      facts.active |= facts_[x].active;
      facts.after_layer |= facts_[x].after_layer || facts_[x].is_layer;
    }
  }

  /// The reads that the stored value `value` is made of, following `value_axis` back to theirs.
  std::vector<Source> sources_of(Value value, std::optional<int> value_axis = {}) const {
    struct Visit {
      Value x;
      std::optional<int> axis;
      bool whole;
    };
    std::vector<Source> sources;
    std::vector<Visit> pending{{value, value_axis, true}};
    std::map<int, int> seen;
    for (size_t next = 0; next < std::min(pending.size(), kMostPreparing); ++next) {
      const auto [x, axis, whole] = pending[next];
      if (!is_stored(x) || !seen.emplace(x.id(), 0).second) continue;
      if (const auto* leaf = x.as<Input>()) {
        sources.push_back({leaf->slot - Recorder::kFirstSlot, whole, axis});
      } else if (const auto order = ops::transpose_order(x)) {
        pending.push_back({x.input(0), axis ? std::optional((*order)[*axis] - x.rank()) : axis, whole});
      } else if (ops::is_reshape(x)) {
        pending.push_back({x.input(0), axis ? axis_after_reshape(x.shape(), *axis, x.input(0).shape()) : axis, whole});
      } else {
        for (const Value input : weight_operands(x)) pending.push_back({input, {}, false});
      }
    }
    return sources;
  }

  /// A stored tensor makes one layer however often it is read, unless it is uniform: converters merge those.
  int layer_of(int index, int units) {
    const StoredRead& read = reads_[index];
    if (read.layer >= 0) return read.layer;
    if (const auto same = by_operator_.find(read.site.op); declared_[index] && same != by_operator_.end())
      return same->second;
    const int key = read.tensor.uniform() ? -1 - index : read.id;
    const auto [entry, is_new] = by_tensor_.try_emplace(key, layers_.size());
    if (is_new) {
      const auto result = recorder_.results.find(current_.origin().position);
      // The file's operator has the file's layout, unless it is a loop and this is only a part of it.
      const bool same = result != recorder_.results.end() && result->second.count() == current_.count();
      const Value shown = same ? result->second : current_;
      layers_.push_back({{current_.origin(), shown.shape()}, units});
    }
    return entry->second;
  }

  void record(int index, Role role, int layer) {
    StoredRead& read = reads_[index];
    ++read.uses;
    if (read.role == Role::Inferred) read.role = role;
    if (read.layer < 0) read.layer = layer;
    if (declared_[index]) by_operator_.try_emplace(read.site.op, read.layer);
  }

  void visit(Value y) {
    current_ = y;
    if (facts_[y].is_layer) return visit_layer(y);
    const bool adds = ops::is_binary(y, Binary::Add) || ops::is_binary(y, Binary::Subtract);
    const bool scales = ops::is_binary(y, Binary::Multiply) || ops::is_binary(y, Binary::Divide);
    int& owner = facts_[y].owner;
    for (const Value x : y.inputs()) {
      const int theirs = facts_[x].owner;
      const bool passes =
          adds || y.op().is_view() || ops::assembly_axis(y) || (scales && theirs >= 0 && layers_[theirs].units == 0);
      if (passes) owner = std::max(owner, theirs);
    }
    for (int i = 0; (adds || scales) && i < 2; ++i) {
      for (const Source& source : sources_of(y.input(i))) visit_operand(y, i, source.read, scales);
    }
  }

  void visit_layer(Value y) {
    const bool looks_up = ops::is_gather(y);
    for (int i = looks_up ? 0 : 1; i >= 0; --i) {
      const std::optional<int> axis = looks_up ? std::nullopt : i == 1 ? unit_axis(y) : -2;
      for (const Source& source : sources_of(y.input(i), axis)) {
        StoredRead& read = reads_[source.read];
        if (!looks_up && i == 0 && is_static(y) && read.tensor.uniform()) read.is_state = true;
        if (read.is_state || (!declared_[source.read] && read.tensor.count() == 1 && !source.whole)) continue;
        record(source.read, Role::Kernel, layer_of(source.read, y.dim(i == 1 ? -1 : -2)));
        read.is_matrix &= source.whole && is_matrix_product(y);
        if (source.axis) read.unit_axis = read.tensor.shape().index(*source.axis);
        if (!looks_up && facts_[y].owner < 0) facts_[y].owner = read.layer;
        if (!looks_up) layers_[read.layer].has_bias = false;
      }
    }
  }

  /// Attention keeps a bias as [heads, width], and a recurrent layer may keep two in one vector.
  static bool suits_as_bias(const Shape& shape, const Layer& layer) {
    if (shape.count() == 1) return layer.units == 1 && !layer.has_bias;
    return shape.count() == layer.units || (varying_axes(shape) == 1 && shape.count() % layer.units == 0);
  }

  /// A stored tensor that is added to, or multiplies, something active.
  void visit_operand(Value y, int side, int index, bool scales) {
    StoredRead& read = reads_[index];
    const int owner = facts_[y].owner, count = read.tensor.count();
    const bool after_product = owner >= 0 && layers_[owner].units > 0, after_scale = owner >= 0 && !after_product;
    const bool inverted = ops::is_binary(y, Binary::Divide) || ops::is_binary(y, Binary::Subtract);
    const bool is_bias = !scales && !inverted && after_product && suits_as_bias(read.tensor.shape(), layers_[owner]);
    if (declared_[index] || is_bias) {
      const bool joins =
          declared_[index] ? read.role == Role::Bias && after_product && !by_operator_.contains(read.site.op) : true;
      record(index, Role::Bias, joins ? owner : layer_of(index, 0));
      layers_[read.layer].has_bias |= read.role == Role::Bias;
      return;
    }
    if (count == 1) return;

    const Value other = y.input(1 - side);
    const bool shifts_scale = !scales && after_scale && (!inverted || side == 0) && count == layers_[owner].scales;
    const bool is_position_table =
        !scales && !inverted && y.rank() == 3 && varying_axes(read.tensor.shape()) == 2 && facts_[y].before_layer;
    const bool at_the_edge = has_layers_ && !(facts_[y].after_layer && facts_[y].before_layer);
    if (inverted && !shifts_scale && !at_the_edge) return;

    record(index, scales ? Role::Scale : Role::Shift, shifts_scale ? owner : layer_of(index, 0));
    Layer& layer = layers_[read.layer];
    if (!shifts_scale) layer.frozen = inverted || (at_the_edge && !is_position_table && !is_normalized(other));
    if (scales) layer.scales = count;
    read.frozen |= layer.frozen || is_mask(read.tensor, scales);
    // A shift ends its layer: what is added next is another's.
    facts_[y].owner = scales ? read.layer : -1;
  }

  const Recorder& recorder_;
  std::vector<StoredRead>& reads_;
  /// Whether the operator itself said what the read is.
  std::vector<uint8_t> declared_;
  NodeMap<Facts> facts_;
  std::vector<Layer> layers_;
  std::map<int, int> by_tensor_, by_operator_;
  Value current_;
  bool has_layers_ = false;
};

void find_repeats(std::vector<StoredRead>& reads, std::span<const Value> outputs, const Signature& signature) {
  Batched batched{{}, signature.batch};
  Values stored;
  for (const Value x : ancestors(outputs)) {
    const auto* leaf = x.as<Input>();
    if (leaf == nullptr) continue;
    if (is_static(x)) {
      stored.push_back(x);
    } else if (!signature.inputs[leaf->slot].shared) {
      batched.inputs.push_back(x);
    }
  }
  const BatchPlaces places = track_repeats(outputs, batched);
  for (const Value x : stored) {
    if (const std::optional<BatchPlace> place = places[x])
      reads[x.as<Input>()->slot - Recorder::kFirstSlot].repeats = around_batch(x.shape(), *place, signature.batch);
  }
}

}  // namespace

WeightEvidence find_weight_uses(const ModelFile& file, const Signature& signature) {
  Recorder recorder;
  const Values outputs = trace_samples(file, signature, recorder, signature.probe, signature.batch);
  std::vector<LayerSighting> layers = UseFinder(recorder, outputs).sightings();
  if (signature.independent && !signature.free_batch && signature.batch > 1)
    find_repeats(recorder.reads, outputs, signature);
  return {std::move(recorder.reads), std::move(layers)};
}

}  // namespace wasmfit
