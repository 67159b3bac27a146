#include "ops/elementwise.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "graph/backward.h"
#include "graph/lowering.h"
#include "kernels/map.h"
#include "ops/layout.h"

namespace wasmfit::ops {
namespace {

using kernels::kInfinity;
using kernels::Map;

struct Elementwise : Op {
  virtual Map map(Value y) const = 0;
  bool is_elementwise() const final { return true; }

  void lower(Lowering& step, Value y) const final {
    const std::span<const Value> inputs = y.inputs();
    const int count = static_cast<int>(inputs.size());
    std::array<View, kernels::Walk::kMaxOperands> views;
    std::array<Ref, 3> refs;
    for (int i = 0; i < count; ++i) {
      // A transposed operand is quicker to copy in blocks than to gather.
      const View view = step.view(inputs[i]);
      if (view.shape.rank() > 0 && view.shape[-1] > 1 && std::abs(view.strides[-1]) > 1) step.read(inputs[i]);
      views[i + 1] = step.view(inputs[i]).broadcast_to(y.shape());
      refs[i] = views[i + 1].ref;
    }
    const Ref out = step.write(y, {inputs.back(), inputs[count / 2], inputs.front()});
    views[0] = dense_view(out, y.shape());
    step.call([=, map = map(y), walk = walk_over(std::span(views).first(count + 1))](Frame& frame) {
      const float* operands[] = {frame(refs[0]), frame(refs[1]), frame(refs[2])};
      kernels::run_map(map, walk, frame(out), operands, count);
    });
  }

  Value with_axes(Value y, std::span<const Value> inputs, const Dims& order) const final {
    return y.graph().add_like(y, inputs, y.shape().permuted(order));
  }
};

/// Adds an elementwise node. Its kernel broadcasts by itself, so explicit broadcasts move behind it.
template <typename T>
Value add_elementwise(T op, std::initializer_list<Value> operands, DType dtype) {
  Shape full, compact;
  Values inputs;
  for (const Value operand : operands) {
    inputs.push_back(is_broadcast(operand) ? operand.input(0) : operand);
    full = broadcast_shapes(full, operand.shape());
    compact = broadcast_shapes(compact, inputs.back().shape());
  }
  return broadcast_to(inputs[0].graph().add(std::move(op), inputs, dtype, compact), full);
}

constexpr std::string_view kUnaryNames[] = {"Abs",      "Sign",  "Sqrt",      "Rsqrt",   "Exp",      "Log",  "Sin",
                                            "Cos",      "Erf",   "Tanh",      "Sigmoid", "Softplus", "Elu",  "Gelu",
                                            "GeluTanh", "Swish", "HardSwish", "Floor",   "Ceil",     "Round"};

struct UnaryGradient final : Elementwise {
  explicit UnaryGradient(Unary of) : kind(of) {}
  std::string_view name() const override { return "UnaryGradient"; }
  std::string attributes() const override { return std::string(kUnaryNames[static_cast<int>(kind)]); }
  Map map(Value /*y*/) const override { return kernels::unary_gradient_map(kind); }

  Unary kind;
};

struct UnaryOp final : Elementwise {
  explicit UnaryOp(Unary of) : kind(of) {}
  std::string_view name() const override { return kUnaryNames[static_cast<int>(kind)]; }
  Map map(Value /*y*/) const override { return kernels::unary_map(kind); }

  void gradient(Backward& back, Value y, Value dy) const override {
    const Value x = y.input(0);
    if (const Value dx = input_gradient(x, y, dy)) back.accumulate(x, dx);
  }

  Value input_gradient(Value x, Value y, Value dy) const {
    switch (kind) {
      case Unary::Abs: return dy * unary(Unary::Sign, x);
      case Unary::Sqrt: return dy * 0.5 / y;
      case Unary::Rsqrt: return dy * -0.5 * y * y * y;
      case Unary::Exp: return dy * y;
      case Unary::Log: return dy / x;
      case Unary::Sin: return dy * unary(Unary::Cos, x);
      case Unary::Cos: return -dy * unary(Unary::Sin, x);
      case Unary::Erf: return dy * (2 * std::numbers::inv_sqrtpi) * unary(Unary::Exp, -x * x);
      case Unary::Softplus: return dy * unary(Unary::Sigmoid, x);
      default:
        if (kernels::unary_gradient_map(kind).kernel == nullptr) return {};
        return add_elementwise(UnaryGradient(kind), {kernels::gradient_takes_result(kind) ? y : x, dy}, DType::Float);
    }
  }

  Unary kind;
};

struct BinaryOp final : Elementwise {
  explicit BinaryOp(Binary of) : kind(of) {}

  std::string_view name() const override {
    constexpr std::string_view kNames[] = {"Add",   "Subtract", "Multiply", "Divide",    "Maximum", "Minimum",
                                           "Power", "Atan2",    "Less",     "LessEqual", "Equal"};
    return kNames[static_cast<int>(kind)];
  }

  Map map(Value y) const override {
    return y.input(0).dtype() == DType::Float ? kernels::binary_map(kind) : kernels::integer_binary_map(kind);
  }

  void gradient(Backward& back, Value y, Value dy) const override {
    for (const int i : {1, 0}) {
      if (back.needs(y.input(i))) back.accumulate(y.input(i), operand_gradient(i == 0, y, dy));
    }
  }

  Value operand_gradient(bool left, Value y, Value dy) const {
    const Value a = y.input(0), b = y.input(1), zero = y.graph().scalar(0);
    switch (kind) {
      case Binary::Add: return dy;
      case Binary::Subtract: return left ? dy : -dy;
      case Binary::Multiply: return dy * (left ? b : a);
      case Binary::Divide: return left ? dy / b : -(dy / b) * y;
      case Binary::Power:
        if (left) return dy * b * binary(Binary::Power, a, b - 1);
        return dy * y * select(binary(Binary::Less, zero, a), unary(Unary::Log, a), zero);
      case Binary::Atan2: return dy * (left ? b : -a) / (a * a + b * b);
      default: {  // Maximum and Minimum: a tie goes to the left.
        const Value left_wins = binary(Binary::Equal, a, y);
        return left ? select(left_wins, dy, zero) : select(left_wins, zero, dy);
      }
    }
  }

  Binary kind;
};

struct Bounded : Elementwise {
  explicit Bounded(Bounds limits) : bounds(limits) {}
  std::string attributes() const override { return text(bounds.low, " to ", bounds.high); }

  Bounds bounds;
};

struct Gate final : Bounded {
  using Bounded::Bounded;
  std::string_view name() const override { return "Gate"; }
  Map map(Value /*y*/) const override { return kernels::gate_map(bounds.low, bounds.high); }
};

struct Clamp final : Bounded {
  using Bounded::Bounded;
  std::string_view name() const override { return "Clamp"; }
  Map map(Value /*y*/) const override { return kernels::clamp_map(bounds.low, bounds.high); }

  void gradient(Backward& back, Value y, Value dy) const override {
    back.accumulate(y.input(0), add_elementwise(Gate(bounds), {y, dy}, DType::Float));
  }
};

struct Select final : Elementwise {
  std::string_view name() const override { return "Select"; }
  Map map(Value /*y*/) const override { return kernels::select_map(); }

  void gradient(Backward& back, Value y, Value dy) const override {
    const Value condition = y.input(0), zero = y.graph().scalar(0);
    if (back.needs(y.input(1))) back.accumulate(y.input(1), select(condition, dy, zero));
    if (back.needs(y.input(2))) back.accumulate(y.input(2), select(condition, zero, dy));
  }
};

struct Cast final : Elementwise {
  std::string_view name() const override { return "Cast"; }
  Map map(Value y) const override {
    return y.dtype() == DType::Float ? kernels::to_float_map() : kernels::to_integer_map();
  }
};

void require_same_type(Value a, Value b) { require_valid(a.dtype() == b.dtype(), "it mixes integers and floats"); }

/// Products are quicker than pow, and their gradients are defined for a base of zero.
Value small_power(Value x, double exponent) {
  if (exponent == 1) return x;
  if (exponent == 2) return x * x;
  if (exponent == 3) return x * x * x;
  if (x.dtype() != DType::Float) return {};
  if (exponent == -1) return 1.0 / x;
  if (std::abs(exponent) == 0.5) return unary(exponent > 0 ? Unary::Sqrt : Unary::Rsqrt, x);
  return {};
}

/// A cheaper form of `x` combined with a number on its right, if there is one.
Value with_number(Binary kind, Value x, double number) {
  const bool real = x.dtype() == DType::Float && !std::isnan(number);
  switch (kind) {
    case Binary::Add:
    case Binary::Subtract: return number == 0 ? x : Value();
    case Binary::Multiply:
    case Binary::Divide: return number == 1 ? x : Value();
    case Binary::Maximum: return real ? clamp(x, static_cast<float>(number), kInfinity) : Value();
    case Binary::Minimum: return real ? clamp(x, -kInfinity, static_cast<float>(number)) : Value();
    case Binary::Power: return small_power(x, number);
    default: return {};
  }
}

}  // namespace

Value unary(Unary kind, Value x) {
  if (x.dtype() == DType::Float) return add_elementwise(UnaryOp(kind), {x}, DType::Float);
  if (kind == Unary::Abs) return binary(Binary::Maximum, x, -x);
  if (kind == Unary::Sign) return clamp(x, -1, 1);
  require_supported(kind >= Unary::Floor, "it takes floats, not integers");
  return x;
}

Value binary(Binary kind, Value a, Value b) {
  require_same_type(a, b);
  const bool commutes =
      kind == Binary::Add || kind == Binary::Multiply || kind == Binary::Maximum || kind == Binary::Minimum;
  if (commutes && a.phase() < b.phase()) std::swap(a, b);
  if (const auto number = constant_scalar(b)) {
    if (const Value y = with_number(kind, a, *number)) return broadcast_to(y, broadcast_shapes(a.shape(), b.shape()));
  }
  if (a.dtype() == DType::Int && kernels::integer_binary_map(kind).kernel == nullptr) {
    return cast(unary(Unary::Round, binary(kind, cast(a, DType::Float), cast(b, DType::Float))), DType::Int);
  }
  return add_elementwise(BinaryOp(kind), {a, b}, kind >= Binary::Less ? DType::Int : a.dtype());
}

Value clamp(Value x, float low, float high) {
  if (low == -kInfinity && high == kInfinity) return x;
  if (x.dtype() == DType::Int) {
    return binary(Binary::Minimum, binary(Binary::Maximum, x, scalar_like(x, low)), scalar_like(x, high));
  }
  if (const auto inner = clamp_bounds(x)) {
    const auto bound = [&](float value) { return std::min(std::max(value, low), high); };
    return clamp(x.input(0), bound(inner->low), bound(inner->high));
  }
  return add_elementwise(Clamp({low, high}), {x}, DType::Float);
}

Value select(Value condition, Value a, Value b) {
  require_same_type(a, b);
  require_valid(condition.dtype() == DType::Int, "its condition holds floats");
  return add_elementwise(Select(), {condition, a, b}, a.dtype());
}

Value cast(Value x, DType to) { return x.dtype() == to ? x : add_elementwise(Cast(), {x}, to); }

Value scalar_like(Value like, double value) {
  if (like.dtype() == DType::Float) return like.graph().scalar(static_cast<float>(value));
  return like.graph().integer(std::isnan(value) ? 0
                                                : static_cast<int>(std::clamp<double>(value, INT32_MIN, INT32_MAX)));
}

Value relu(Value x) { return clamp(x, 0, kInfinity); }

Value leaky_relu(Value x, Value slope) { return select(binary(Binary::Less, scalar_like(x, 0), x), x, x * slope); }

Value logical_not(Value x) { return binary(Binary::Equal, x, scalar_like(x, 0)); }

Value floor_divide(Value a, Value b) {
  if (a.dtype() == DType::Float) return unary(Unary::Floor, a / b);
  const Value truncated = a / b, remainder = a - truncated * b;
  return truncated - binary(Binary::Less, remainder * unary(Unary::Sign, b), scalar_like(a, 0));
}

Value floor_modulo(Value a, Value b) { return a - floor_divide(a, b) * b; }

bool is_unary(Value x, Unary kind) { return x.as<UnaryOp>() != nullptr && x.as<UnaryOp>()->kind == kind; }

bool is_binary(Value x, Binary kind) { return x.as<BinaryOp>() != nullptr && x.as<BinaryOp>()->kind == kind; }

bool is_elementwise(Value x) { return x.op().is_elementwise(); }

std::optional<Bounds> clamp_bounds(Value x) {
  const auto* op = x.as<Clamp>();
  return op != nullptr ? std::optional(op->bounds) : std::nullopt;
}

std::optional<Bounds> gate_bounds(Value x) {
  const auto* op = x.as<Gate>();
  return op != nullptr ? std::optional(op->bounds) : std::nullopt;
}

}  // namespace wasmfit::ops

namespace wasmfit {

using ops::Binary;
using ops::scalar_like;

Value operator+(Value a, Value b) { return ops::binary(Binary::Add, a, b); }
Value operator-(Value a, Value b) { return ops::binary(Binary::Subtract, a, b); }
Value operator*(Value a, Value b) { return ops::binary(Binary::Multiply, a, b); }
Value operator/(Value a, Value b) { return ops::binary(Binary::Divide, a, b); }
Value operator+(Value a, double b) { return a + scalar_like(a, b); }
Value operator-(Value a, double b) { return a - scalar_like(a, b); }
Value operator*(Value a, double b) { return a * scalar_like(a, b); }
Value operator/(Value a, double b) { return a / scalar_like(a, b); }
Value operator-(double a, Value b) { return scalar_like(b, a) - b; }
Value operator/(double a, Value b) { return scalar_like(b, a) / b; }
Value operator-(Value x) { return x * -1.0; }

}  // namespace wasmfit
