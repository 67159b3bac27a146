// The vector vocabulary of all kernels. Native builds get the same wasm intrinsics from SIMDe.
#pragma once

#include <cstdint>

#ifdef __wasm__
#include <wasm_simd128.h>
#else
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/wasm/simd128.h>
#endif

#define WASMFIT_INLINE [[gnu::always_inline]] inline

namespace wasmfit::kernels {

constexpr int kLanes = 4;

/// Arithmetic operators work lane by lane; a comparison gives an I32x4 of all ones or all zeros.
using F32x4 = float __attribute__((vector_size(16)));
using I32x4 = int32_t __attribute__((vector_size(16)));

WASMFIT_INLINE F32x4 splat(float x) { return (F32x4)wasm_f32x4_splat(x); }
WASMFIT_INLINE F32x4 load(const float* p) { return (F32x4)wasm_v128_load(p); }
WASMFIT_INLINE F32x4 load_splat(const float* p) { return (F32x4)wasm_v128_load32_splat(p); }
WASMFIT_INLINE void store(float* p, F32x4 v) { wasm_v128_store(p, (v128_t)v); }

/// Not const, so that no compiler turns a load of it back into a literal.
template <float kValue>
constinit inline float stored_number = kValue;  // NOLINT(bugprone-dynamic-static-initializers)

/// A constant in one load. V8 builds a literal vector anew, in three instructions, wherever it is used.
template <float kValue>
WASMFIT_INLINE F32x4 number() {
  return load_splat(&stored_number<kValue>);
}

/// The first `count` (1 to 3) floats, then zeros. Never reads past them.
WASMFIT_INLINE F32x4 load_partial(const float* p, int count) {
  if (count == 1) return (F32x4)wasm_v128_load32_zero(p);
  const v128_t pair = wasm_v128_load64_zero(p);
  return (F32x4)(count == 2 ? pair : wasm_v128_load32_lane(p + 2, pair, 2));
}

/// Stores the first `count` (1 to 3) lanes.
WASMFIT_INLINE void store_partial(float* p, F32x4 v, int count) {
  p[0] = v[0];
  if (count > 1) p[1] = v[1];
  if (count > 2) p[2] = v[2];
}

/// a * b + c, fused in the relaxed build.
WASMFIT_INLINE F32x4 multiply_add(F32x4 a, F32x4 b, F32x4 c) {
#ifdef __wasm_relaxed_simd__
  return (F32x4)wasm_f32x4_relaxed_madd((v128_t)a, (v128_t)b, (v128_t)c);
#else
  return a * b + c;
#endif
}

// The pseudo forms are one instruction on x86, where the IEEE forms take eight. A NaN in `a` comes through.
WASMFIT_INLINE F32x4 min(F32x4 a, F32x4 b) { return (F32x4)wasm_f32x4_pmin((v128_t)a, (v128_t)b); }
WASMFIT_INLINE F32x4 max(F32x4 a, F32x4 b) { return (F32x4)wasm_f32x4_pmax((v128_t)a, (v128_t)b); }
WASMFIT_INLINE F32x4 clamp(F32x4 x, F32x4 low, F32x4 high) { return min(max(x, low), high); }

WASMFIT_INLINE F32x4 abs(F32x4 x) { return (F32x4)wasm_f32x4_abs((v128_t)x); }
WASMFIT_INLINE F32x4 sqrt(F32x4 x) { return (F32x4)wasm_f32x4_sqrt((v128_t)x); }

/// x where the mask is set, zero elsewhere.
WASMFIT_INLINE F32x4 keep(I32x4 mask, F32x4 x) { return (F32x4)(mask & (I32x4)x); }
WASMFIT_INLINE F32x4 select(I32x4 mask, F32x4 a, F32x4 b) {
  return (F32x4)wasm_v128_bitselect((v128_t)a, (v128_t)b, (v128_t)mask);
}
WASMFIT_INLINE bool any(I32x4 mask) { return wasm_v128_any_true((v128_t)mask); }
WASMFIT_INLINE float sum_lanes(F32x4 v) { return (v[0] + v[1]) + (v[2] + v[3]); }

/// Transposes the 4x4 block whose rows are a, b, c and d.
WASMFIT_INLINE void transpose(F32x4& a, F32x4& b, F32x4& c, F32x4& d) {
  const F32x4 ab_low = __builtin_shufflevector(a, b, 0, 4, 1, 5), ab_high = __builtin_shufflevector(a, b, 2, 6, 3, 7);
  const F32x4 cd_low = __builtin_shufflevector(c, d, 0, 4, 1, 5), cd_high = __builtin_shufflevector(c, d, 2, 6, 3, 7);
  a = __builtin_shufflevector(ab_low, cd_low, 0, 1, 4, 5);
  b = __builtin_shufflevector(ab_low, cd_low, 2, 3, 6, 7);
  c = __builtin_shufflevector(ab_high, cd_high, 0, 1, 4, 5);
  d = __builtin_shufflevector(ab_high, cd_high, 2, 3, 6, 7);
}

}  // namespace wasmfit::kernels
