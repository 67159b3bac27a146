#include "ops/window.h"

#include <algorithm>
#include <cstdint>

#include "base/error.h"
#include "base/limits.h"

namespace wasmfit {
namespace {

/// From a window's first tap to its last. The bounds keep all arithmetic on positions within an int.
int checked_span(const WindowAxis& axis, int extent) {
  require_valid(extent > 0 && extent <= limits::kTensorElements, "a window does not fit an extent of ", extent);
  require_valid(axis.size > 0 && axis.stride > 0 && axis.dilation > 0, "a window's size (", axis.size, "), stride (",
                axis.stride, ") and dilation (", axis.dilation, ") must be positive");
  require_valid(axis.before >= 0 && axis.after >= 0, "a window's padding (", axis.before, " and ", axis.after,
                ") must not be negative");
  const int64_t span = int64_t{axis.size - 1} * axis.dilation + 1;
  if (std::max<int64_t>({span, axis.stride, axis.dilation, axis.before, axis.after}) > limits::kTensorElements) {
    fail(ErrorCode::LimitExceeded, "a window's span, stride or padding exceeds ", limits::kTensorElements);
  }
  return static_cast<int>(span);
}

}  // namespace

WindowAxis WindowAxis::padded_same(int extent) const {
  const int span = checked_span(*this, extent);
  const int total = std::max(0, (extent - 1) / stride * stride + span - extent);
  return {size, stride, dilation, total / 2, total - total / 2};
}

int WindowAxis::positions(int extent) const {
  const int span = checked_span(*this, extent);
  require_valid(span <= before + extent + after, "a window that spans ", span, " does not fit an extent of ", extent,
                " padded by ", before, " and ", after);
  return (before + extent + after - span) / stride + 1;
}

void Window::append_to(std::string& out) const {
  out += text(rows.size, "x", cols.size, " stride ", rows.stride, "x", cols.stride, " dilation ", rows.dilation, "x",
              cols.dilation, " padding ", rows.before, "+", rows.after, "x", cols.before, "+", cols.after);
}

}  // namespace wasmfit
