// Products, windows over images, and norms.
#include <algorithm>
#include <cmath>
#include <limits>

#include "formats/tflite/convolution.h"
#include "ops/elementwise.h"
#include "ops/layout.h"
#include "ops/matmul.h"
#include "ops/normalize.h"
#include "ops/pooling.h"
#include "ops/reduce.h"
#include "ops/resize.h"

namespace wasmfit::tflite {
namespace {

using ops::Unary;

Value fully_connected(Call& call) {
  const auto [activation, weights_format, keep_dims] = call.options<3>();
  require_supported(weights_format == 0, "shuffled weights are not supported");
  const Value x = call.input(0), kernel = call.input(1, Role::Kernel), bias = call.input(2, Role::Bias);
  return ops::dense(keep_dims ? x : ops::reshape(x, {-1, kernel.dim(-1)}), kernel,
                    bias ? ops::reshape(bias, {-1}) : bias);
}

Value batch_matmul(Call& call) {
  const auto [transpose_a, transpose_b] = call.options<2>();
  const Value a = transpose_a ? ops::transposed(call.input(0)) : call.input(0), b = call.input(1);
  if (transpose_b && b.rank() == 2) return ops::dense(a, b);
  return ops::matmul(a, transpose_b ? ops::transposed(b) : b);
}

Value pool(Call& call) {
  const auto [padding, stride_w, stride_h, width, height] = call.options<5>();
  const Value x = call.input(0);
  require_valid(x.rank() == 4, "its input must have four axes");
  const Window window{with_padding({height, stride_h}, padding, x.dim(1)),
                      with_padding({width, stride_w}, padding, x.dim(2))};
  if (call.op.code == Builtin::MAX_POOL_2D) return ops::max_pool(x, window);
  if (call.op.code == Builtin::AVERAGE_POOL_2D) return ops::average_pool(x, window);
  return ops::unary(Unary::Sqrt, ops::average_pool(x * x, window));
}

Value resize(Call& call) {
  const bool bilinear = call.op.code == Builtin::RESIZE_BILINEAR;
  const bool align_corners = call.option(bilinear ? 2 : 0), half_pixel = call.option(bilinear ? 3 : 1);
  const float centre = half_pixel ? 0.5F : 0;
  const Dims size = call.dims(1);
  Value x = call.input(0);
  require_valid(x.rank() == 4 && size.rank() == 2 && size.count() > 0, "it needs images and two positive sizes");
  for (int axis = 1; axis <= 2; axis++) {
    const int from = x.dim(axis), to = size[axis - 1], ends = align_corners && to > 1;
    const float scale = static_cast<float>(from - ends) / static_cast<float>(to - ends);
    call.graph.spend(to);
    std::vector<float> coordinates(to);
    for (int i = 0; i < to; i++) {
      const float at = (static_cast<float>(i) + centre) * scale;
      coordinates[i] = bilinear ? at - centre : align_corners ? std::round(at) : std::floor(at);
    }
    x = ops::resample(x, axis, coordinates);
  }
  return x;
}

Value softmax(Call& call) {
  const float beta = call.real_option(0);
  return ops::softmax(beta == 1 ? call.input(0) : call.input(0) * beta);
}

Value l2_normalize(Call& call) {
  constexpr float kLeastSquaredNorm = 1e-12F;
  const Value x = call.input(0), squared_norm = ops::sum(x * x, {-1}, true);
  return x *
         ops::unary(Unary::Rsqrt, ops::clamp(squared_norm, kLeastSquaredNorm, std::numeric_limits<float>::infinity()));
}

Value local_response_normalize(Call& call) {
  const Value x = call.input(0);
  const int channels = x.dim(-1), radius = std::min(call.option(0), channels);
  const float bias = call.real_option(1), alpha = call.real_option(2), beta = call.real_option(3);
  require_valid(radius >= 0, "its radius is negative");
  const Value squares = ops::pad(x * x, -1, radius, radius);
  Value total = ops::slice(squares, -1, 0, channels);
  for (int i = 1; i <= 2 * radius; i++) total = total + ops::slice(squares, -1, i, channels);
  return x * ops::binary(ops::Binary::Power, total * alpha + bias, call.graph.scalar(-beta));
}

/// Applies inputs 1 and 2, each reshaped to `shape`.
Value scale_and_shift(Value y, const Call& call, const Shape& shape) {
  y = y * ops::reshape(call.input(1, Role::Scale), shape);
  return call.has(2) ? y + ops::reshape(call.input(2, Role::Shift), shape) : y;
}

/// Images have their channels last, but sequences are [batch, channels, time].
Value instance_norm(Call& call) {
  const Value x = call.input(0);
  require_supported(x.rank() == 3 || x.rank() == 4, "its input must have three or four axes");
  const bool images = x.rank() == 4;
  require_valid(call.declared_input(0).shape.rank() != (images ? 3 : 4), "its input is not of its declared rank");
  return scale_and_shift(ops::standardize(x, images ? Dims{1, 2} : Dims{2}, call.real_option(0)), call,
                         images ? Shape{-1} : Shape{-1, 1});
}

Value rms_norm(Call& call) {
  return scale_and_shift(ops::rms_normalize(call.input(0), {-1}, call.real_option(0)), call, {-1});
}

constexpr OptionsLayout kPool{5, "biiiia"}, kVolume{106, "biiiaIII"};

using enum Builtin;
constexpr Rule kRules[] = {
    {FULLY_CONNECTED, fully_connected, {8, "abbqq"}},
    {BATCH_MATMUL, batch_matmul, {101, "bbq"}},
    {CONV_2D, import_convolution, {1, "biiaIIq"}},
    {DEPTHWISE_CONV_2D, import_convolution, {2, "biiiaII"}},
    {TRANSPOSE_CONV, import_transposed_convolution, {49, "biiaq"}},
    {CUSTOM, import_transposed_with_bias},
    {CONV_3D, import_convolution_3d, kVolume},
    {CONV_3D_TRANSPOSE, import_transposed_convolution_3d, kVolume},

    {MAX_POOL_2D, pool, kPool},
    {AVERAGE_POOL_2D, pool, kPool},
    {L2_POOL_2D, pool, kPool},
    {RESIZE_BILINEAR, resize, {15, "iibb"}},
    {RESIZE_NEAREST_NEIGHBOR, resize, {74, "bb"}},

    {SOFTMAX, softmax, {9, "f"}},
    {LOG_SOFTMAX, [](Call& c) { return ops::log_softmax(c.input(0)); }},
    {L2_NORMALIZATION, l2_normalize, {12, "a"}},
    {LOCAL_RESPONSE_NORMALIZATION, local_response_normalize, {13, "ifff"}},
    {INSTANCE_NORM, instance_norm, {254, "fa"}},
    {RMS_NORM, rms_norm, {250, "f"}},
};

}  // namespace

std::span<const Rule> layer_rules() { return kRules; }

}  // namespace wasmfit::tflite
