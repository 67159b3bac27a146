// Parts of a file can be shared, sparse or inlined many times, so a small one could otherwise fill all memory.
#pragma once

#include <algorithm>

#include "base/error.h"
#include "base/limits.h"

namespace wasmfit {

/// The bytes that a reader may make from a file.
class Allowance {
 public:
  explicit Allowance(int64_t file_size)
      : left_(std::min<int64_t>(limits::kExpansion * file_size + limits::kFreeExpansion, INT32_MAX)) {}

  void spend(int64_t bytes) {
    left_ -= bytes;
    if (left_ >= 0) return;
    fail(ErrorCode::LimitExceeded, "the model unpacks to over ", limits::kExpansion, " times its size, or over 2 GiB");
  }

 private:
  int64_t left_;
};

}  // namespace wasmfit
