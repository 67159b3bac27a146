#include "runtime/thread_pool.h"

#include "base/error.h"

namespace wasmfit {
namespace {

/// Waking a thread takes tens of microseconds, and the next job of a step comes sooner than that. So a thread looks
/// this many times, for about 100 microseconds, before it sleeps.
constexpr int kLooksBeforeSleep = 200'000;

void wait_while(std::atomic<int32_t>& cell, int32_t value) {
  for (int looks = 0; cell.load() == value; looks += looks < kLooksBeforeSleep) {
    if (looks < kLooksBeforeSleep) continue;
#ifdef __wasm__
    __builtin_wasm_memory_atomic_wait32(reinterpret_cast<int32_t*>(&cell), value, -1);
#else
    cell.wait(value);
#endif
  }
}

void wake(std::atomic<int32_t>& cell) {
#ifdef __wasm__
  __builtin_wasm_memory_atomic_notify(reinterpret_cast<int32_t*>(&cell), UINT32_MAX);
#else
  cell.notify_all();
#endif
}

}  // namespace

void ThreadPool::serve(int lane) {
  for (int32_t seen = 0;; ++seen) {
    wait_while(round_, seen);
    const bool stops = invoke_ == nullptr;
    if (!stops && lane < active_lanes_) invoke_(job_, lane);
    if (--pending_ == 0) wake(pending_);
    if (stops) return;
  }
}

void ThreadPool::dispatch(int lanes, const void* job, Invoke invoke) {
  if (lanes <= 1) return invoke(job, 0);
  active_lanes_ = lanes;
  job_ = job;
  invoke_ = invoke;
  // Idle lanes answer too: none may still be reading this round's fields when the next one writes them.
  pending_ = lanes_ - 1 - lost_;
  ++round_;
  wake(round_);
  if (invoke != nullptr) invoke(job, 0);
  for (int32_t left = pending_; left != 0; left = pending_) wait_while(pending_, left);
  if (lost_ > 0 && invoke != nullptr) {
    fail(ErrorCode::InvalidState, "a thread of this trainer met an internal fault. Save it, and load it again");
  }
}

void ThreadPool::abandon() {
  ++lost_;
  if (--pending_ == 0) wake(pending_);
}

void ThreadPool::stop() {
  if (lanes_ > 1) dispatch(lanes_, nullptr, nullptr);
  lanes_ = 1;
}

}  // namespace wasmfit
