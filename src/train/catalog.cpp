#include "train/catalog.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "ops/layout.h"
#include "train/names.h"
#include "train/weight_uses.h"

namespace wasmfit {
namespace {

/// The reads that make one weight. The first is the one that shows what it is.
using Group = std::vector<const StoredRead*>;

std::vector<Group> group_reads(const std::vector<StoredRead>& reads) {
  std::map<int, Group> by_tensor;
  for (const StoredRead& read : reads) by_tensor[read.id].push_back(&read);

  std::multimap<std::pair<int, int>, Group> ordered;
  const auto add = [&](const Group& group) {
    ordered.emplace(std::pair(group[0]->layer, group[0] - reads.data()), group);
  };
  for (auto& [id, all] : by_tensor) {
    if (!all[0]->tensor.uniform()) {
      // One tensor is one parameter wherever it is read, even where that alone would not make it a weight.
      const auto first = std::ranges::find_if(all, [](const StoredRead* read) { return read->layer >= 0; });
      if (first == all.end()) continue;
      std::iter_swap(all.begin(), first);
      add(all);
      continue;
    }
    const bool is_state = std::ranges::any_of(all, &StoredRead::is_state);
    std::map<std::pair<int, int>, Group> by_layer;
    for (const StoredRead* read : all) {
      if (read->layer < 0 || read->is_state || (is_state && read->role != Role::Bias)) continue;
      // A fused LSTM may read one zero tensor as the biases of several gates.
      Group* group = &by_layer[{read->layer, 0}];
      if (!group->empty() && group->back()->site.op == read->site.op)
        group = &by_layer[{read->layer, 1 + read->site.slot}];
      group->push_back(read);
    }
    for (const auto& [layer, group] : by_layer) add(group);
  }
  std::vector<Group> groups;
  for (auto& [order, group] : ordered) groups.push_back(std::move(group));
  return groups;
}

int total_uses(const Group& group) {
  int uses = 0;
  for (const StoredRead* read : group) uses += read->uses;
  return uses;
}

/// Given a fixed batch, a converter folds the first step of an unrolled cell, and what remains of it is the bias
/// again: whole or gate by gate, perhaps repeated for each sample.
class BiasCopies {
 public:
  struct Original {
    const Group* group;
    int offset;
  };

  explicit BiasCopies(const std::vector<Group>& groups) {
    for (const Group& group : groups) {
      const Tensor& bias = group[0]->tensor;
      if (group[0]->role != Role::Bias || total_uses(group) < 2 || bias.uniform()) continue;
      for (int i = 0; i < bias.count(); ++i) by_value_.emplace(bits(bias, i), Original{&group, i});
    }
  }

  std::optional<Original> original_of(const Group& group) const {
    const Tensor& copy = group[0]->tensor;
    if (group[0]->role == Role::Kernel || total_uses(group) > 1 || copy.uniform()) return std::nullopt;
    const int width = copy.shape()[-1];
    for (auto [match, end] = by_value_.equal_range(bits(copy, 0)); match != end; ++match) {
      const auto [original, offset] = match->second;
      const Tensor& bias = original->front()->tensor;
      bool same = offset % width == 0 && offset + width <= bias.count();
      for (int i = 0; same && i < copy.count(); ++i) same = bits(copy, i) == bits(bias, offset + i % width);
      if (same) return match->second;
    }
    return std::nullopt;
  }

 private:
  static uint32_t bits(const Tensor& tensor, int i) { return std::bit_cast<uint32_t>(tensor.floats()[i]); }

  std::multimap<uint32_t, Original> by_value_;
};

WeightInfo describe(const Group& group) {
  const StoredRead& first = *group[0];
  const Shape& shape = first.tensor.shape();
  WeightInfo info{.shape = shape, .role = first.role, .frozen_by_default = true, .stored_id = first.id};
  bool is_matrix = first.role == Role::Kernel;
  for (const StoredRead* read : group) {
    if (read->layer >= 0) info.frozen_by_default &= read->frozen;
    is_matrix &= read->is_matrix && read->repeats.rank() == 0;
    if (read->repeats.rank() > 0) info.repeats = read->repeats;
  }
  if (first.role == Role::Kernel) info.unit_axis = first.unit_axis;
  info.adaptable = is_matrix && info.unit_axis != kNoAxis && shape.rank() > 1 &&
                   std::ranges::count(shape.from(1), 1) >= shape.rank() - 2;
  return info;
}

}  // namespace

Value WeightUse::view_of(Value whole) const {
  if (copy_name.empty() && count == shape.count()) return ops::reshape(whole, shape);
  return ops::broadcast_to(ops::slice(ops::reshape(whole, {-1}), 0, offset, count), shape);
}

Catalog find_weights(const ModelFile& file, const Signature& signature) {
  const WeightEvidence evidence = find_weight_uses(file, signature);
  const std::vector<Group> groups = group_reads(evidence.reads);
  const BiasCopies copies(groups);
  Catalog catalog;
  UniqueNames weight_names, layer_names;

  const auto add_uses = [&](const Group& group, const WeightUse& use) {
    std::vector<int>& operators = catalog.layers[catalog.weights[use.weight].layer].operators;
    for (const StoredRead* read : group) {
      catalog.uses.emplace(read->site, use);
      const auto place = std::ranges::lower_bound(operators, read->origin.position);
      if (place == operators.end() || *place != read->origin.position) operators.insert(place, read->origin.position);
    }
  };

  std::map<int, std::vector<std::string>> stored_names;
  for (const Group& group : groups) stored_names[group[0]->layer].push_back(group[0]->name);

  int last_layer = -1;
  std::string open_cell;
  for (const Group& group : groups) {
    if (copies.original_of(group)) continue;
    const StoredRead& first = *group[0];
    if (std::exchange(last_layer, first.layer) != first.layer) {
      auto [origin, shape] = evidence.layers[first.layer];
      if (shape.rank() > 1 && signature.inputs[0].batch_axis == 0 && shape[0] % signature.batch == 0)
        shape[0] = kFreeAxis;
      // The two products of a recurrent cell are one layer: both run at every step, under one name.
      const std::string name = layer_name(origin, stored_names[first.layer]);
      const bool repeats = total_uses(group) > 1;
      if (!repeats || name != open_cell) {
        catalog.layers.push_back({.name = layer_names.claim(name), .type = origin.type, .output_shape = shape});
      }
      open_cell = repeats && name != open_cell ? name : "";
    }
    const int index = static_cast<int>(catalog.weights.size());
    WeightInfo& info = catalog.weights.emplace_back(describe(group));
    info.name = weight_names.claim(first.name.empty() ? text(catalog.layers.back().name, "/weight") : first.name);
    info.layer = static_cast<int>(catalog.layers.size()) - 1;
    catalog.layers.back().weights.push_back(index);
    catalog.values.push_back(first.tensor);
    add_uses(group, {index, info.shape, 0, info.shape.count()});
  }
  for (const Group& group : groups) {
    const std::optional<BiasCopies::Original> original = copies.original_of(group);
    if (!original) continue;
    const Shape& shape = group[0]->tensor.shape();
    const int weight = catalog.uses.at(original->group->front()->site).weight;
    add_uses(group, {weight, shape, original->offset, shape[-1],
                     weight_names.claim(group[0]->name.empty() ? "copy" : group[0]->name)});
  }
  return catalog;
}

}  // namespace wasmfit
