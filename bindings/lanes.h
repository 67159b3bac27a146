// Lends the host's workers to a session. A worker instantiates the module on the same memory, and calls `entry`.
#pragma once

#include <memory>
#include <vector>

#include "runtime/thread_pool.h"

namespace wasmfit::bindings {

/// What a worker needs: it calls entry `entry` of the module's function table with the last three, and `abandon` with
/// the pool if that traps.
struct Lane {
  uint32_t entry = 0, abandon = 0, pool = 0, lane = 0, stack_top = 0;
};

/// Allocates a stack that lives as long as the module's instance.
Lane open_lane(ThreadPool& pool, int lane);

}  // namespace wasmfit::bindings
