#pragma once

namespace wasmfit::kernels {

constexpr int divide_up(int n, int unit) { return (n + unit - 1) / unit; }
constexpr int round_up(int n, int unit) { return divide_up(n, unit) * unit; }

}  // namespace wasmfit::kernels
