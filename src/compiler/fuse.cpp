#include "compiler/passes.h"
#include "graph/lowering.h"
#include "graph/traverse.h"
#include "ops/elementwise.h"
#include "ops/layout.h"
#include "ops/training.h"

namespace wasmfit {
namespace {

/// A producer with an epilogue, whose operands follow the producer's own.
struct Fused final : Op {
  explicit Fused(const Producer& inner) : producer(&inner) {}
  std::string_view name() const override { return producer->name(); }
  bool sums_micro_batches() const override { return sums; }

  std::string attributes() const override {
    std::string out = producer->attributes();
    if (bias >= 0) out += text(" + bias (input ", bias, ")");
    if (addend >= 0) out += text(" + addend (input ", addend, ")");
    if (bounds) out += text(gate >= 0 ? " + gate " : " + clamp ", bounds->low, " to ", bounds->high);
    if (sums) out += " + micro-batch sum";
    return out;
  }

  void lower(Lowering& step, Value y) const override {
    const auto operand = [&](int input) { return input >= 0 ? step.read(y.input(input)) : Ref(); };
    Tail tail{.bias = operand(bias), .addend = operand(addend), .gate = operand(gate), .accumulates = sums};
    if (bounds) {
      tail.low = bounds->low;
      tail.high = bounds->high;
    }
    producer->lower_with(step, y, tail);
  }

  const Producer* producer;
  int bias = -1, addend = -1, gate = -1;
  std::optional<ops::Bounds> bounds;
  bool sums = false;
};

/// Whether an operand of that shape repeats, as a whole, through a dense `result`.
bool spans_last_axes(const Shape& operand, const Shape& result) {
  int first = 0;
  while (first < operand.rank() && operand[first] == 1) ++first;
  return operand.from(first) == result.from(result.rank() - (operand.rank() - first));
}

class Fusion {
 public:
  explicit Fusion(std::span<const Value> roots) : uses_(count_uses(roots)) {}

  Value operator()(Value y, std::span<const Value> inputs) const {
    if (ops::is_reshape(y)) return ops::reshape(inputs[0], y.shape());
    if (y.dtype() != DType::Float || inputs.empty()) return {};
    // The later operand is tried first: the earlier one exists by the time that it runs.
    const int later = inputs.back().id() > inputs.front().id() ? static_cast<int>(inputs.size()) - 1 : 0;
    const Value fused = fold_into(y, inputs, later);
    return fused || inputs.size() != 2 ? fused : fold_into(y, inputs, 1 - later);
  }

 private:
  bool only_feeds_next(Value old) const {
    while (uses_[old] == 1 && ops::is_reshape(old)) old = old.input(0);
    return uses_[old] == 1;
  }

  /// `y` as part of the producer behind its input `from`.
  Value fold_into(Value y, std::span<const Value> inputs, int from) const {
    const Value product = ops::skip_reshape(inputs[from]);
    const Producer* producer = product.op().as_producer();
    const auto* earlier = product.as<Fused>();
    if ((producer == nullptr && earlier == nullptr) || !only_feeds_next(y.input(from))) return {};
    Fused fused = earlier != nullptr ? *earlier : Fused(*producer);
    const bool sums = ops::is_micro_batch_sum(y), activates = fused.producer->takes_activation();
    if (fused.bounds || fused.sums || product.count() != y.count()) return {};
    if (product.phase() != (sums ? Phase::Sample : y.phase())) return {};

    Values operands(product.inputs().begin(), product.inputs().end());
    const auto append = [&](Value operand, const Shape& shape) {
      operands.push_back(ops::reshape(operand, shape));
      return static_cast<int>(operands.size()) - 1;
    };
    if (ops::is_binary(y, ops::Binary::Add)) {
      const Value other = inputs[1 - from];
      const int cols = product.dim(-1);
      const bool per_column = other.count() == cols && spans_last_axes(other.shape(), y.shape());
      if (per_column && activates && fused.bias < 0 && is_static(other)) {
        fused.bias = append(other, {cols});
      } else if (other.count() == y.count() && fused.addend < 0) {
        fused.addend = append(other, product.shape());
      } else {
        return {};
      }
    } else if (activates && ops::clamp_bounds(y)) {
      fused.bounds = ops::clamp_bounds(y);
    } else if (activates && ops::gate_bounds(y) && from == 1 && inputs[0].count() == y.count()) {
      fused.bounds = ops::gate_bounds(y);
      fused.gate = append(inputs[0], product.shape());
    } else if (sums && fused.addend < 0) {
      fused.sums = true;
    } else {
      return {};
    }
    y.graph().enter(product);
    return ops::reshape(y.graph().add(fused, operands, DType::Float, product.shape()), y.shape());
  }

  NodeMap<int> uses_;
};

}  // namespace

Values fuse(std::span<const Value> roots) { return rewrite(roots, Fusion(roots)); }

}  // namespace wasmfit
