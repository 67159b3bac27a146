#include "runtime/executor.h"

#include <ctime>
#include <limits>
#include <new>

#include "kernels/copy.h"

namespace wasmfit {
namespace {

constexpr std::align_val_t kCacheLine{64};

/// std::chrono's clocks would link printf, for an error message.
double milliseconds_now() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return static_cast<double>(now.tv_sec) * 1e3 + static_cast<double>(now.tv_nsec) / 1e6;
}

}  // namespace

void Executor::Release::operator()(float* memory) const { ::operator delete(memory, kCacheLine); }

float* Executor::load(const Program& program, int lanes, int64_t extra) {
  const int64_t own = memory_needed(program, lanes);
  if (own + extra > capacity_) {
    unload();
    if (own + extra > std::numeric_limits<size_t>::max() / sizeof(float) / 16 * 15) throw std::bad_alloc();
    memory_.reset(static_cast<float*>(::operator new((own + extra) * sizeof(float), kCacheLine)));
    capacity_ = own + extra;
  }
  program_ = &program;
  streams_.clear();
  lanes_.resize(lanes);
  float* arena = memory_.get() + program.shared_size;
  for (Lane& lane : lanes_) {
    lane.arena = arena;
    lane.buffers.clear();
    for (const Program::Buffer& buffer : program.buffers) {
      float* base = buffer.home == Program::Home::Lane     ? arena
                    : buffer.home == Program::Home::Shared ? memory_.get()
                                                           : buffer.address;
      lane.buffers.push_back(base + buffer.offset);
    }
    lane.frame = {.buffers = lane.buffers.data()};
    arena += program.lane_size;
  }
  return arena;
}

void Executor::unload() {
  program_ = nullptr;
  memory_.reset();
  capacity_ = 0;
}

void Executor::bind(int slot, float* data, int stride) {
  const int buffer = program_->slot_buffers[slot];
  if (stride != 0) streams_.push_back({buffer, stride, data});
  for (Lane& lane : lanes_) lane.buffers[buffer] = data;
}

void Executor::run(std::span<const Program::Step> steps, Frame& frame) {
  for (const Program::Step& step : steps) {
    if (timings_ == nullptr) {
      step.call(frame);
      continue;
    }
    const double start = milliseconds_now();
    step.call(frame);
    timings_->push_back({&step, milliseconds_now() - start});
  }
}

void Executor::run_on_weights() { run(program_->on_weights, lanes_[0].frame); }

void Executor::begin_step() {
  for (Lane& lane : lanes_) lane.frame = {.buffers = lane.buffers.data()};
}

void Executor::run_on_samples(int micro_batches) {
  const int lanes = std::min(active_lanes(), micro_batches);
  threads_.run(lanes, [&](int index) {
    Lane& lane = lanes_[index];
    for (int i = index; i < micro_batches; i += lanes) {
      for (const Stream& stream : streams_) lane.buffers[stream.buffer] = stream.data + int64_t{i} * stream.stride;
      run(program_->on_samples, lane.frame);
      lane.frame.first = false;
    }
  });
}

void Executor::add_up_lanes() {
  // A step may have had no samples at all.
  if (lanes_[0].frame.first) std::fill_n(lanes_[0].arena, program_->sums_size, 0.F);
  int used = 1;
  while (used < static_cast<int>(lanes_.size()) && !lanes_[used].frame.first) ++used;
  if (used == 1) return;
  threads_.run(used, [&](int index) {
    const auto [begin, count] = Frame{.part = index, .parts = used}.share(static_cast<int>(program_->sums_size));
    for (int i = 1; i < used; ++i) kernels::add_to(lanes_[0].arena + begin, lanes_[i].arena + begin, count);
  });
}

void Executor::run_shared(std::span<const Program::Step> steps) {
  threads_.run(active_lanes(), [&](int index) {
    Frame frame{.buffers = lanes_[0].buffers.data(), .part = index, .parts = active_lanes()};
    run(steps, frame);
    if (frame.fault != Fault::None) lanes_[index].frame.fault = frame.fault;
  });
}

void Executor::run_on_update() {
  add_up_lanes();
  const Program::Steps& steps = program_->on_update;
  for (auto first = steps.begin(), end = first; first != steps.end(); first = end) {
    while (end != steps.end() && end->shared == first->shared) ++end;
    first->shared ? run_shared({first, end}) : run({first, end}, lanes_[0].frame);
  }
}

Fault Executor::fault() const {
  for (const Lane& lane : lanes_) {
    if (lane.frame.fault != Fault::None) return lane.frame.fault;
  }
  return Fault::None;
}

}  // namespace wasmfit
