// Changes the batch size of a graph. Patching the batch in reshape constants would be silently wrong on real files;
// this follows the batch through every node instead.
#pragma once

#include "graph/traverse.h"

namespace wasmfit {

/// Where the samples are: the extent of `axis` (negative) is some outer factor * batch * `inner`.
struct BatchPlace {
  int axis, inner;
  bool operator==(const BatchPlace&) const = default;
};

/// Nothing for a node that all samples share.
using BatchPlaces = NodeMap<std::optional<BatchPlace>>;

/// A graph for `batch` samples, which `inputs` have on axis 0.
struct Batched {
  Values inputs;
  int batch;
};

/// Where each ancestor of `roots` has its samples. Absent if some node mixes samples or treats them differently. The
/// batch must be above 1.
std::optional<BatchPlaces> track_batch(std::span<const Value> roots, const Batched& from);

/// Like `track_batch`, but also back into the weights that a converter has repeated for each sample.
BatchPlaces track_repeats(std::span<const Value> roots, const Batched& from);

/// `shape` as [outer, batch, rest].
Shape around_batch(const Shape& shape, BatchPlace place, int batch);

/// [outer, count, rest], from the first sample of `x`. `split` is from `around_batch`.
Value repeat_first_sample(Value x, const Shape& split, int count);

/// `roots`, which have the samples on axis 0, for another batch size. Absent if samples are not independent.
std::optional<Values> rebatch(std::span<const Value> roots, const Batched& from, int to);

/// Gives everything that depends on `inputs` a new leading axis of `count`, like vmap. Absent if an operator cannot
/// take one there, such as a convolution whose filter is computed from the sample.
std::optional<Values> lift(std::span<const Value> roots, std::span<const Value> inputs, int count);

}  // namespace wasmfit
