// Operators that move elements, and those that make tensors from shapes.
#include <algorithm>
#include <cmath>

#include "formats/onnx/operators.h"
#include "ops/elementwise.h"
#include "ops/indexing.h"
#include "ops/layout.h"

namespace wasmfit::onnx {
namespace {

using namespace ops;

Value shape_of(Call& call) {
  const Value shape = call.graph().integers(call.fixed(0).shape());
  return slice_range(shape, 0, call.integer("start", 0), call.integer("end", INT32_MAX));
}

Value reshape_to(Call& call) {
  const Value x = call.input(0);
  Shape shape = call.dims("shape", 1);
  if (!call.integer("allowzero", 0)) {
    for (int axis = 0; axis < shape.rank(); ++axis)
      if (shape[axis] == 0) shape[axis] = x.dim(axis);
  }
  return reshape(x, shape);
}

Value squeeze_axes(Call& call) {
  const Value x = call.input(0);
  const Dims axes = Dims::iota(x.rank()).permuted(call.dims("axes", 1));
  Shape shape;
  for (int axis = 0; axis < x.rank(); ++axis)
    if (axes.rank() > 0 ? !axes.contains(axis) : x.dim(axis) != 1) shape.push_back(x.dim(axis));
  return reshape(x, shape);
}

Value unsqueeze_axes(Call& call) {
  const Value x = call.input(0);
  const Dims given = call.dims("axes", 1);
  const int rank = x.rank() + given.rank();
  const Dims axes = Dims::iota(rank).permuted(given);
  Shape shape = x.shape();
  for (int axis = 0; axis < rank; ++axis)
    if (axes.contains(axis)) shape = shape.inserted(axis, 1);
  require_valid(shape.rank() == rank, "an axis is named twice in ", given);
  return reshape(x, shape);
}

Value permute(Call& call) {
  const Value x = call.input(0);
  Dims order = call.dims("perm");
  if (order.rank() == 0)
    for (int axis = x.rank(); axis-- > 0;) order.push_back(axis);
  return transpose(x, order);
}

/// By default the leading ones.
Dims axes_of(Call& call, int slot, int count) {
  const Dims axes = call.dims("axes", slot);
  return axes.rank() > 0 ? axes : Dims::iota(count);
}

Value slice_axes(Call& call) {
  Value x = call.input(0);
  const Dims starts = call.dims("starts", 1), ends = call.dims("ends", 2), steps = call.dims("steps", 4);
  const Dims axes = axes_of(call, 3, starts.rank());
  require_valid(axes.rank() == starts.rank() && axes.rank() == ends.rank(),
                "its starts, ends and axes differ in number");
  for (int i = 0; i < axes.rank(); ++i) {
    // Unlike Python, ONNX starts a backward slice at the first element when the start lies before it.
    const int start = std::max(starts[i], -x.dim(axes[i]));
    x = slice_range(x, axes[i], start, ends[i], steps.rank() > 0 ? steps[i] : 1);
  }
  return x;
}

Values cut(Value x, int axis, const Indices& sizes) {
  Values parts;
  int begin = 0;
  for (const int size : sizes) {
    require_valid(size >= 0 && size <= x.dim(axis) - begin, "its parts do not fit an axis of ", x.dim(axis));
    parts.push_back(slice(x, axis, begin, size));
    begin += size;
  }
  require_valid(begin == x.dim(axis), "its parts do not fill an axis of ", x.dim(axis));
  return parts;
}

/// The last ones may be smaller.
Indices even_sizes(int extent, int size, int count) {
  Indices sizes(count);
  for (int& part : sizes) extent -= part = std::min(size, extent);
  return sizes;
}

Value split(Call& call) {
  const Value x = call.input(0);
  const int axis = call.integer("axis", 0), count = call.integer("num_outputs", call.output_count());
  Indices sizes = call.integers("split", 1);
  if (sizes.empty() && count == call.output_count())
    sizes = even_sizes(x.dim(axis), (x.dim(axis) + count - 1) / count, count);
  require_valid(sizes.size() == call.output_count(), "it does not have an output for each part");
  int slot = 0;
  for (const Value part : cut(x, axis, sizes)) call.set(slot++, part);
  return {};
}

Value split_to_sequence(Call& call) {
  const Value x = call.input(0);
  const int axis = call.integer("axis", 0);
  const bool keep_axis = call.integer("keepdims", 1) || call.has(1);
  Indices sizes = call.has(1) ? call.integers("split", 1) : Indices{1};
  if (!call.has(1) || call.fixed(1).rank() == 0) {
    require_valid(sizes[0] > 0, "its parts are empty");
    const int count = (x.dim(axis) - 1) / sizes[0] + 1;
    require_countable(count);
    sizes = even_sizes(x.dim(axis), sizes[0], x.dim(axis) > 0 ? count : 0);
  }
  Values parts = cut(x, axis, sizes);
  if (!keep_axis)
    for (Value& part : parts) part = squeeze(part, axis);
  call.set(0, Item::of(parts));
  return {};
}

Value pad_axes(Call& call) {
  Value x = call.input(0);
  constexpr PadMode kModes[] = {PadMode::Zeros, PadMode::Reflect, PadMode::Edge, PadMode::Wrap};
  const PadMode mode = kModes[call.choice("mode", {"constant", "reflect", "edge", "wrap"})];
  const Indices pads = call.integers("pads", 1);
  const Dims axes = axes_of(call, 3, x.rank());
  const Value fill = call.has(2) && call.fixed(2).count() > 0 ? call.fixed(2) : scalar_like(x, call.real("value", 0));
  require_valid(pads.size() == 2 * axes.rank(), "it has ", pads.size(), " pads for ", axes.rank(), " axes");
  for (int i = 0; i < axes.rank(); ++i) {
    const int before = pads[i], after = pads[axes.rank() + i];
    if (before == 0 && after == 0) continue;
    x = mode == PadMode::Zeros ? pad(x, axes[i], before, after, fill) : pad(x, axes[i], before, after, mode);
  }
  return x;
}

struct Blocks {
  explicit Blocks(Call& call)
      : x(call.input(0)), size(call.integer("blocksize")), channel_major(call.choice("mode", {"DCR", "CRD"})) {
    require_valid(x.rank() == 4 && size > 0, "it takes images and a positive block size");
    area = Shape{size, size}.count();
  }

  Value x;
  int size, area = 0;
  bool channel_major;
};

Value depth_to_space(Call& call) {
  const auto [x, size, area, channel_major] = Blocks(call);
  const int channels = x.dim(1) / area;
  const Value parts =
      reshape(x, x.shape().before(1) + (channel_major ? Dims{channels, size, size} : Dims{size, size, channels}) +
                     x.shape().from(2));
  const Value spread = transpose(parts, channel_major ? Dims{0, 1, 4, 2, 5, 3} : Dims{0, 3, 4, 1, 5, 2});
  return reshape(spread, {x.dim(0), channels, x.dim(2) * size, x.dim(3) * size});
}

Value space_to_depth(Call& call) {
  const auto [x, size, area, channel_major] = Blocks(call);
  const int height = x.dim(2) / size, width = x.dim(3) / size;
  const Value parts = reshape(x, {x.dim(0), x.dim(1), height, size, width, size});
  const Value gathered = transpose(parts, channel_major ? Dims{0, 1, 3, 5, 2, 4} : Dims{0, 3, 5, 1, 2, 4});
  return reshape(gathered, {x.dim(0), x.dim(1) * area, height, width});
}

Value filled(Call& call) {
  const Tensor value = call.tensor("value");
  return broadcast_to(value ? reshape(call.graph().constant(value), {}) : call.graph().scalar(0),
                      call.dims("shape", 0));
}

Value range(Call& call) {
  call.accept("stash_type");
  const Value start = call.fixed(0), step = call.fixed(2);
  const double span = evaluate_scalar(call.fixed(1), "its limit") - evaluate_scalar(start, "its start");
  const double count = std::ceil(span / evaluate_scalar(step, "its step"));
  require_valid(std::isfinite(count), "it never ends");
  const Value positions = iota(call.graph(), static_cast<int>(std::clamp<double>(count, 0, INT32_MAX)));
  return cast(positions, start.dtype()) * reshape(step, {}) + reshape(start, {});
}

/// For each element of a matrix, how far it lies above the main diagonal.
Value diagonals(Value matrix) {
  return iota(matrix.graph(), matrix.dim(-1)) - expand_dims(iota(matrix.graph(), matrix.dim(-2)), -1);
}

Value triangle(Call& call) {
  const Value x = call.input(0), offset = call.has(1) ? reshape(call.fixed(1), {}) : call.graph().integer(0);
  const Value kept = call.integer("upper", 1) ? binary(Binary::LessEqual, offset, diagonals(x))
                                              : binary(Binary::LessEqual, diagonals(x), offset);
  return select(kept, x, scalar_like(x, 0));
}

Value eye_like(Call& call) {
  const Value like = call.fixed(0);
  const Value ones = binary(Binary::Equal, diagonals(like), call.graph().integer(call.integer("k", 0)));
  return cast(ones, call.has("dtype") ? traits_of(computed_type(call.integer("dtype"))).dtype : like.dtype());
}

constexpr Operator kOperators[] = {
    {"Concat", [](Call& call) { return concat(call.inputs(), call.integer("axis")); }},
    {"ConstantOfShape", filled},
    {"DepthToSpace", depth_to_space},
    {"Expand",
     [](Call& call) {
       const Value x = call.input(0);
       return broadcast_to(x, broadcast_shapes(x.shape(), call.dims("shape", 1)));
     }},
    {"EyeLike", eye_like},
    {"Flatten", [](Call& call) { return as_matrix(call.input(0), call.integer("axis", 1)); }},
    {"Pad", pad_axes},
    {"Range", range},
    {"Reshape", reshape_to},
    {"Shape", shape_of},
    {"Size", [](Call& call) { return call.graph().integer(call.fixed(0).count()); }},
    {"Slice", slice_axes},
    {"SpaceToDepth", space_to_depth},
    {"Split", split},
    {"SplitToSequence", split_to_sequence},
    {"Squeeze", squeeze_axes},
    {"Tile",
     [](Call& call) {
       const Value x = call.input(0);
       return tile(x, call.dims("repeats", 1));
     }},
    {"Transpose", permute},
    {"Trilu", triangle},
    {"Unsqueeze", unsqueeze_axes},
};

}  // namespace

Value as_matrix(Value x, int axis) {
  return reshape(x, {x.shape().before(axis).count(), x.shape().from(axis).count()});
}

Value channels_last(Value x) { return move_axis(x, 1, -1); }
Value channels_first(Value x) { return move_axis(x, -1, 1); }

Operators layout_operators() { return kOperators; }

}  // namespace wasmfit::onnx
