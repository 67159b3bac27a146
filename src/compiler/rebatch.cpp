#include "compiler/rebatch.h"

#include <algorithm>
#include <ranges>

#include "ops/layout.h"

namespace wasmfit {
namespace {

int64_t elements_after(const Shape& shape, int axis) { return axis == -1 ? 1 : shape.from(axis + 1).count(); }

/// A reshape keeps the distance between samples; they must still fall within one axis.
std::optional<BatchPlace> through_reshape(Value x, Value y, BatchPlace place, int batch) {
  const int64_t stride = place.inner * elements_after(x.shape(), place.axis);
  for (int axis = -y.rank(); axis < 0; ++axis) {
    const int64_t after = elements_after(y.shape(), axis);
    if (stride % after == 0 && y.dim(axis) * after % (stride * batch) == 0) {
      return BatchPlace{axis, static_cast<int>(stride / after)};
    }
  }
  return std::nullopt;
}

std::optional<BatchPlace> place_in_input(Value y, int input, BatchPlace place) {
  const Value x = y.input(input);
  for (int axis = -x.rank(); axis < 0; ++axis) {
    if (x.dim(axis) > 1 && y.op().follow_axis(y, input, axis) == place.axis) return BatchPlace{axis, place.inner};
  }
  return std::nullopt;
}

/// Where an input that all samples share runs along the batch axis of `y`: a zero initial state, say.
std::optional<BatchPlace> shared_along_batch(Value y, int input, const BatchPlaces& places) {
  const std::optional<BatchPlace> place = places[y];
  return place && !places[y.input(input)] ? place_in_input(y, input, *place) : std::nullopt;
}

bool same_for_all_samples(Value x, BatchPlace place, int batch) {
  if (ops::is_broadcast(x) && x.input(0).shape().padded_to(x.rank())[place.axis] == 1) return true;
  if (!is_static(x)) return false;
  const Shape split = around_batch(x.shape(), place, batch);
  const Tensor tensor = evaluate(x);
  const size_t size = split[2] * sizeof(float);
  for (int row = 0; row < split[0] * batch; ++row) {
    const auto start = tensor.bytes().begin() + row * size;
    if (row % batch != 0 && !std::equal(start, start + size, start - size)) return false;
  }
  return true;
}

Shape resized(const Shape& shape, int axis, int from, int to) {
  return shape.with(axis, Shape{shape[axis] / from, to}.count());
}

/// False if the node mixes samples.
bool place_node(Value y, BatchPlaces& places, int batch) {
  const int count = static_cast<int>(y.inputs().size());
  for (int i = 0; i < count; ++i) {
    std::optional<BatchPlace> place = places[y.input(i)];
    if (!place) continue;
    if (ops::is_reshape(y)) {
      place = through_reshape(y.input(0), y, *place, batch);
    } else {
      const std::optional<int> axis = y.op().follow_axis(y, i, place->axis);
      place = axis ? std::optional(BatchPlace{*axis, place->inner}) : std::nullopt;
    }
    if (!place || (places[y] && places[y] != place)) return false;
    places[y] = place;
  }
  for (int i = 0; i < count; ++i) {
    const std::optional<BatchPlace> place = shared_along_batch(y, i, places);
    if (place && !same_for_all_samples(y.input(i), *place, batch)) return false;
  }
  return true;
}

std::optional<Values> resize(std::span<const Value> roots, const Batched& from, int to) {
  const std::optional<BatchPlaces> tracked = track_batch(roots, from);
  if (!tracked) return std::nullopt;
  const BatchPlaces& places = *tracked;
  for (const Value root : roots) {
    const BatchPlace first{-root.rank(), 1};
    if (places[root] ? places[root] != first : root.count() > 0 && !same_for_all_samples(root, first, from.batch)) {
      return std::nullopt;
    }
  }

  Values results = rewrite(roots, [&](Value y, std::span<const Value> rebuilt) {
    const std::optional<BatchPlace> place = places[y];
    if (!place) return Value();
    Values inputs(rebuilt.begin(), rebuilt.end());
    for (int i = 0; i < static_cast<int>(inputs.size()); ++i) {
      if (const auto shared = shared_along_batch(y, i, places)) {
        const Shape shape = inputs[i].shape();
        const Value repeated = repeat_first_sample(inputs[i], around_batch(shape, *shared, from.batch), to);
        inputs[i] = ops::reshape(repeated, resized(shape, shared->axis, from.batch, to));
      }
    }
    return y.graph().add_like(y, inputs, resized(y.shape(), place->axis, from.batch, to));
  });
  for (size_t i = 0; i < roots.size(); ++i) {
    if (places[roots[i]]) continue;
    results[i] = ops::broadcast_to(ops::slice(results[i], 0, 0, 1), results[i].shape().with(0, to));
  }
  return results;
}

}  // namespace

Shape around_batch(const Shape& shape, BatchPlace place, int batch) {
  const int rest = static_cast<int>(place.inner * elements_after(shape, place.axis));
  return {shape.count() / batch / rest, batch, rest};
}

Value repeat_first_sample(Value x, const Shape& split, int count) {
  return ops::broadcast_to(ops::slice(ops::reshape(x, split), 1, 0, 1), split.with(1, count));
}

std::optional<BatchPlaces> track_batch(std::span<const Value> roots, const Batched& from) {
  BatchPlaces places(roots[0].graph());
  for (const Value input : from.inputs) places[input] = BatchPlace{-input.rank(), 1};
  for (const Value node : ancestors(roots)) {
    if (!place_node(node, places, from.batch)) return std::nullopt;
  }
  return places;
}

BatchPlaces track_repeats(std::span<const Value> roots, const Batched& from) {
  std::optional<BatchPlaces> tracked = track_batch(roots, from);
  if (!tracked) return BatchPlaces(roots[0].graph());
  BatchPlaces& places = *tracked;
  const Values nodes = ancestors(roots);
  for (const Value y : std::views::reverse(nodes)) {
    for (int i = 0; i < std::ssize(y.inputs()); ++i) {
      const Value x = y.input(i);
      std::optional<BatchPlace> place = places[y];
      if (!place || places[x] || x.phase() != Phase::Weights) continue;
      place = ops::is_reshape(y) ? through_reshape(y, x, *place, from.batch) : place_in_input(y, i, *place);
      if (place && (!x.inputs().empty() || same_for_all_samples(x, *place, from.batch))) places[x] = place;
    }
  }
  return std::move(places);
}

std::optional<Values> lift(std::span<const Value> roots, std::span<const Value> inputs, int count) {
  NodeMap<bool> lifted(roots[0].graph());
  for (const Value input : inputs) lifted[input] = true;
  bool possible = true;
  Values results = rewrite(roots, [&](Value y, std::span<const Value> rebuilt) {
    Values operands(rebuilt.begin(), rebuilt.end());
    for (const Value input : y.inputs()) lifted[y] |= lifted[input];
    if (!lifted[y]) return Value();
    const Shape shape = Shape{count} + y.shape();
    if (ops::is_reshape(y)) return ops::reshape(operands[0], shape);
    for (size_t i = 0; i < operands.size(); ++i) {
      if (!lifted[y.input(i)]) continue;
      operands[i] = ops::reshape(operands[i], Shape{count} + y.input(i).shape().padded_to(y.rank()));
    }
    const Value node = y.graph().add_like(y, operands, shape);
    for (size_t i = 0; i < operands.size(); ++i) {
      possible &= !lifted[y.input(i)] || y.op().follow_axis(node, i, -operands[i].rank()).has_value();
    }
    return node;
  });
  for (size_t i = 0; i < roots.size(); ++i) results[i] = ops::broadcast_to(results[i], Shape{count} + roots[i].shape());
  return possible ? std::optional(results) : std::nullopt;
}

std::optional<Values> rebatch(std::span<const Value> roots, const Batched& from, int to) {
  if (from.batch > 1) return resize(roots, from, to);
  // An axis of one could be anywhere in a reshape, so the batch is a new axis in front.
  std::optional<Values> results = to == 1 ? Values(roots.begin(), roots.end()) : lift(roots, from.inputs, to);
  for (size_t i = 0; results && i < roots.size(); ++i) {
    (*results)[i] = ops::reshape((*results)[i], roots[i].shape().with(0, to));
  }
  return results;
}

}  // namespace wasmfit
