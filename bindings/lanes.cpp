#include "lanes.h"

namespace wasmfit::bindings {
namespace {

/// Lanes run only kernels, which do not recurse deeply.
struct alignas(64) Stack {
  std::byte bytes[512 * 1024];
};

[[gnu::noinline]] void serve(ThreadPool* pool, int lane) { pool->serve(lane); }

/// A new instance starts on the main thread's stack, so this must leave it before anything takes a frame.
void enter_lane(ThreadPool* pool, int lane, void* stack_top) {
  asm volatile(".globaltype __stack_pointer, i32\nlocal.get %0\nglobal.set __stack_pointer"
               :
               : "r"(stack_top)
               : "memory");
  serve(pool, lane);
}

void abandon_lane(ThreadPool* pool) { pool->abandon(); }

}  // namespace

Lane open_lane(ThreadPool& pool, int lane) {
  static std::vector<std::unique_ptr<Stack>> stacks;
  while (stacks.size() < lane) stacks.push_back(std::make_unique_for_overwrite<Stack>());
  const auto address = [](auto* pointer) { return uint32_t(reinterpret_cast<uintptr_t>(pointer)); };
  return {address(&enter_lane), address(&abandon_lane), address(&pool), uint32_t(lane),
          address(std::end(stacks[lane - 1]->bytes))};
}

}  // namespace wasmfit::bindings
