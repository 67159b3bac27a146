#include "train/plan.h"

#include <algorithm>
#include <bit>

#include "compiler/passes.h"
#include "kernels/rounding.h"
#include "runtime/executor.h"
#include "train/privacy.h"

namespace wasmfit {
namespace {

/// No more than the usual batch, so that a larger one takes no more memory.
constexpr int kLargestMicroBatch = 32;
/// Prediction and evaluation use one program from this many samples on.
constexpr int kManySamples = 64;
/// A feed holds about this many samples, whatever the batch.
constexpr int kFeedRows = 32;
/// A micro-batch streams every kernel through the cache, which costs little once each element is used this often.
constexpr double kUsesPerKernelElement = 64;
/// Convolutions want a few samples for whole tiles, while the activations of those stay near the cache.
constexpr int kFewSamples = 4;
constexpr double kCachedActivations = 0.8e6;
/// Not even the reuse of kernels is worth more than this.
constexpr double kMostActivations = 4e6;
/// Less than this is not worth waking a thread for.
constexpr double kMultiplyAddsPerLane = 3e6;
/// Nor is less than this for each trained weight, whose gradient and new value must cross between cores.
constexpr double kMultiplyAddsPerWeight = 64;

using kernels::divide_up, kernels::round_up;

int preferred_micro_batch(const Cost& cost) {
  const double reuse = cost.kernel_reads > 0 ? cost.forward_multiply_adds / cost.kernel_reads : 1;
  const auto wanted = static_cast<unsigned>(std::clamp<double>(kUsesPerKernelElement / reuse, 1, kLargestMicroBatch));
  int size = static_cast<int>(std::bit_ceil(wanted));
  while (size < kFewSamples && 2 * size * cost.activations <= kCachedActivations) size *= 2;
  while (size > 1 && size * cost.activations > kMostActivations) size /= 2;
  return size;
}

/// The size up to `most` that cuts a batch into equal parts, as many for each lane.
int even_micro_batch(int batch, int most, int lanes) {
  return divide_up(batch, round_up(divide_up(batch, most), lanes));
}

void count_memory(Plan& plan, const Model& model) {
  std::map<const uint8_t*, size_t> held;
  double total = 0;
  const auto hold = [&](const std::vector<Tensor>& tensors) {
    const double before = total;
    for (const Tensor& tensor : tensors) {
      if (held.emplace(tensor.bytes().data(), 0).second) total += static_cast<double>(tensor.bytes().size());
    }
    return total - before;
  };
  hold(model.catalog.values);
  hold(model.parameters.tensors());
  plan.own_bytes = hold(plan.compiled.constants);
  const int64_t floats = Executor::memory_needed(plan.compiled.program, plan.lanes) + plan.staged_size();
  plan.bytes = total + static_cast<double>(floats) * sizeof(float);
}

class Planner {
 public:
  Planner(const Model& model, const Request& request, const PlanLimits& limits, GraphInspector inspect)
      : model_(model), request_(request), limits_(limits), inspect_(inspect) {}

  Plan run() const {
    const Signature& signature = model_.signature;
    if (signature.independent) {
      TaskGraph graph(model_, request_, false);
      if (graph.empty()) return {.request = request_, .roles = graph.input_roles()};
      if (std::optional<Plan> plan = in_micro_batches(graph)) return std::move(*plan);
    }
    return in_whole_batches();
  }

 private:
  std::optional<Plan> in_micro_batches(TaskGraph& graph) const {
    const int batch = request_.batch;
    const double trained = request_.task == Task::Train ? model_.parameters.trained_elements() : 0;
    const double work =
        graph.cost().multiply_adds * batch / std::max(kMultiplyAddsPerLane, kMultiplyAddsPerWeight * trained);
    int lanes = static_cast<int>(std::clamp<double>(work, 1, std::min(limits_.lanes, batch)));
    int most = preferred_micro_batch(graph.cost()), feed_rows = kFeedRows;
    for (;;) {
      const int size = even_micro_batch(batch, most, lanes), round = size * lanes;
      std::optional<Plan> plan = compile(graph, size, lanes, round_up(std::min(batch, feed_rows), round));
      // A file with a batch of one runs as it is when it cannot be lifted.
      if (!plan && (size == 1 || graph.traced_batch() > 1) && !(is_private() && size > 1)) return std::nullopt;
      if (plan && fits(*plan, size == 1 && lanes == 1 && feed_rows == 1)) return plan;
      if (plan && feed_rows > 1) {
        feed_rows = 1;
      } else if (size > 1) {
        most = plan ? size / 2 : 1;
      } else {
        --lanes;
      }
      lanes = std::max(lanes, 1);
    }
  }

  Plan in_whole_batches() const {
    if (is_private()) refuse_privacy();
    TaskGraph graph(model_, request_, true);
    if (request_.task == Task::Features) return {.request = request_, .roles = graph.input_roles()};
    const int size = graph.traced_batch();
    if (request_.batch % size != 0) {
      fail(ErrorCode::InvalidData, "the model has a fixed batch of ", size,
           " whose samples affect each other, so it cannot run ", request_.batch, "; use a multiple of ", size,
           " samples and a batchSize that is one");
    }
    std::optional<Plan> plan = compile(graph, size, 1, size);
    // At the batch that it was traced with, only privacy can stand in a graph's way.
    if (!plan) refuse_privacy();
    plan->exact = true;
    fits(*plan, true);
    return std::move(*plan);
  }

  bool is_private() const { return request_.task == Task::Train && model_.options && model_.options->privacy; }

  std::optional<Plan> compile(TaskGraph& graph, int size, int lanes, int rows) const {
    const std::optional<TaskResults> results = graph.for_micro_batch(size);
    if (!results) return std::nullopt;
    const bool trains = request_.task == Task::Train;
    const Workload workload{trains, trains ? divide_up(request_.batch, size) : 1000};
    const Values optimized = fuse(specialize(results->values, workload));
    inspect_(optimized);

    Plan plan{
        request_, lower(optimized, static_cast<int>(graph.input_roles().size())), graph.input_roles(), size, lanes,
        rows};
    plan.roles.insert(plan.roles.end(), results->roles.begin(), results->roles.end());
    plan.multiply_adds = graph.cost().multiply_adds;
    count_memory(plan, model_);
    return plan;
  }

  bool fits(const Plan& plan, bool is_smallest) const {
    // Half of what a wasm memory can address: the allocator needs it in one piece.
    constexpr double kLargestBlock = 2e9;
    const double block =
        static_cast<double>(Executor::memory_needed(plan.compiled.program, plan.lanes) + plan.staged_size()) *
        sizeof(float);
    const bool within = limits_.max_bytes == 0 || plan.bytes <= limits_.max_bytes;
    if (!within && is_smallest) {
      fail(ErrorCode::LimitExceeded, "this needs ", static_cast<int64_t>(plan.bytes),
           " bytes of memory, past the maxMemory of ", static_cast<int64_t>(limits_.max_bytes),
           "; raise that, or train fewer layers");
    }
    return within && (is_smallest || block <= kLargestBlock);
  }

  const Model& model_;
  const Request& request_;
  PlanLimits limits_;
  GraphInspector inspect_;
};

}  // namespace

int64_t Plan::staged_size(const SlotRole& role) const {
  if (role.kind < SlotRole::Kind::Input) return 0;
  const int64_t floats = int64_t{role.slot.shared ? 1 : rows} * role.slot.sample_shape.count();
  return (floats + 15) / 16 * 16;
}

int64_t Plan::staged_size() const {
  int64_t total = 0;
  for (const SlotRole& role : roles) total += staged_size(role);
  return total;
}

Request canonical(const Model& model, Request request) {
  if (request.batch < 1) fail(ErrorCode::InvalidData, "there are no samples");
  if (request.task != Task::Train && model.signature.independent) {
    request.batch = static_cast<int>(std::bit_ceil<unsigned>(std::min(request.batch, kManySamples)));
  }
  return request;
}

Plan make_plan(const Model& model, const Request& request, const PlanLimits& limits, GraphInspector inspect) {
  return Planner(model, request, limits, inspect).run();
}

}  // namespace wasmfit
