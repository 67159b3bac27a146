// Applying an Epilogue, and walking channels whose count need not be a multiple of the vector width.
#pragma once

#include <type_traits>

#include "kernels/epilogue_parts.h"
#include "kernels/rounding.h"
#include "kernels/sweep.h"

namespace wasmfit::kernels {

/// `lanes` is 1 to 4. Where it is a constant, the choice costs nothing.
WASMFIT_INLINE F32x4 load_lanes(const float* p, int lanes) {
  return lanes == kLanes ? load(p) : load_partial(p, lanes);
}
WASMFIT_INLINE void store_lanes(float* p, F32x4 v, int lanes) {
  if (lanes == kLanes) {
    store(p, v);
  } else {
    store_partial(p, v, lanes);
  }
}

/// Calls `visit(0)` to `visit(Count - 1)` with no loop, so that arrays indexed that way can live in registers.
template <int Count, typename Visit>
WASMFIT_INLINE void unrolled(const Visit& visit) {
  if constexpr (Count > 0) {
    unrolled<Count - 1>(visit);
    [[clang::always_inline]] visit(Count - 1);
  }
}

/// A sweep that calls `visit(first, lanes)`, for bodies that hand the number of lanes on.
template <typename Visit>
WASMFIT_INLINE void for_each_vector(int count, const Visit& visit) {
  sweep(count, [&](auto vector) {
    [[assume(vector.count < kLanes || std::is_same_v<decltype(vector), WholeVector>)]];
    [[clang::always_inline]] visit(vector.at, vector.count);
  });
}

WASMFIT_INLINE bool has_bounds(const Epilogue& epilogue) {
  return epilogue.low != -kInfinity || epilogue.high != kInfinity;
}

WASMFIT_INLINE F32x4 gated(F32x4 x, F32x4 gate, F32x4 low, F32x4 high) { return keep((low < gate) & (gate < high), x); }

/// What to store at `offset` for a sum that has its bias already.
WASMFIT_INLINE F32x4 finished(F32x4 sum, const Epilogue& epilogue, int offset, int lanes = kLanes) {
  const F32x4 low = splat(epilogue.low), high = splat(epilogue.high);
  if (epilogue.addend) sum += load_lanes(epilogue.addend + offset, lanes);
  return epilogue.gate ? gated(sum, load_lanes(epilogue.gate + offset, lanes), low, high) : clamp(sum, low, high);
}

WASMFIT_INLINE F32x4 bias_or_zero(const Epilogue& epilogue, int column, int lanes = kLanes) {
  return epilogue.bias ? load_lanes(epilogue.bias + column, lanes) : F32x4{};
}

/// Readies a result that will be added to: it becomes the addend, which it may be already, or else zeros.
void start_sum(float* out, const float* addend, int count);

/// Fills `pixels` pixels with the bias, or with zeros if that is null.
void repeat_bias(const float* bias, int channels, int pixels, float* out);

/// Stores `count` sums at `out + offset`, through the epilogue from `column` on. They may be there already.
void finish_row(const float* sums, int count, float* out, int offset, int column, const Epilogue& epilogue);

/// The same for whole pixels, each of which takes the bias afresh.
void finish_pixels(const float* sums, int pixels, int channels, float* out, int offset, const Epilogue& epilogue);

}  // namespace wasmfit::kernels
