// Threads that the host lends. Each lives inside `serve`, where it runs kernels and never allocates, throws or calls
// the host, so in wasm a thread is just another instance on the same memory with a stack of its own.
#pragma once

#include <atomic>
#include <cstdint>

namespace wasmfit {

class ThreadPool {
 public:
  /// The number of lanes, the caller's (lane 0) included.
  int lanes() const { return lanes_; }
  /// Declares that lanes 1 to `lanes` - 1 are being served, or soon will be. Call it once, before any work.
  void set_lanes(int lanes) { lanes_ = lanes; }

  /// Works as `lane`, asleep while there is nothing to do, until `stop`.
  void serve(int lane);
  /// Returns once every lane has left `serve` and will not touch the pool again.
  void stop();
  /// For a thread whose job trapped, and which will serve no more. That `run` and all later ones fail.
  void abandon();

  /// Calls job(lane) for each lane below `lanes` at once, and waits for all.
  template <typename Job>
  void run(int lanes, const Job& job) {
    dispatch(lanes, &job, [](const void* erased, int lane) { (*static_cast<const Job*>(erased))(lane); });
  }

 private:
  using Invoke = void (*)(const void*, int);
  void dispatch(int lanes, const void* job, Invoke invoke);

  int lanes_ = 1, active_lanes_ = 1;
  const void* job_ = nullptr;
  Invoke invoke_ = nullptr;
  std::atomic<int32_t> round_ = 0, pending_ = 0, lost_ = 0;
};

}  // namespace wasmfit
