#include "graph/graph.h"

#include <algorithm>

#include "base/limits.h"
#include "graph/leaves.h"
#include "ops/layout.h"

namespace wasmfit {
namespace {

/// A view of a larger constant stays a view, so that frozen weights are not copied for each transpose.
constexpr int kLargestFoldedView = 256;
constexpr size_t kLargestComparedBytes = 64;
/// Every pass leaves its old nodes behind, and a gradient has about twice the nodes of its function.
constexpr int kMostNodes = 16 * limits::kTracedNodes;
/// What bookkeeping takes, as so many elements written.
constexpr double kNodeEffort = 256, kOriginEffort = 64, kInputEffort = 24;
/// Only joins have more inputs.
constexpr size_t kFewInputs = 8;

void append_bits(std::string& key, const void* data, size_t size) { key.append(static_cast<const char*>(data), size); }

}  // namespace

void Origin::append_to(std::string& out) const {
  out += type;
  if (!name.empty()) out += text(" ", Quoted{name});
  if (position >= 0) out += text(" (node ", position, ")");
}

const Node& Value::node() const {
  if (node_ == nullptr) fail(ErrorCode::InvalidModel, "a required operand is missing");
  return *node_;
}

Graph& Value::graph() const { return *node().graph; }
int Value::id() const { return node().id; }
const Op& Value::op() const { return *node().op; }
std::span<const Value> Value::inputs() const { return node().inputs; }
DType Value::dtype() const { return node().dtype; }
const Shape& Value::shape() const { return node().shape; }
Phase Value::phase() const { return node().phase; }
const Origin& Value::origin() const { return *node().origin; }

Graph::Graph() : origin_(&origins_.emplace_front()) {}

void Graph::enter(Origin origin) {
  spend(kOriginEffort + static_cast<double>(origin.name.size()) / sizeof(float));
  origin_ = &origins_.emplace_front(std::move(origin));
}

void Graph::spend(double elements) {
  spent_ += elements;
  if (spent_ > limits::kFoldedElements + limits::kFoldedPerStoredElement * stored_elements_) {
    fail(ErrorCode::LimitExceeded, "the constants that the model computes are past the limit of ",
         static_cast<int>(limits::kFoldedElements), " elements and ", static_cast<int>(limits::kFoldedPerStoredElement),
         " more for each that it stores");
  }
}

double Graph::effort() const { return spent_ + kNodeEffort * size(); }

void Graph::allow_for(const Tensor& stored) {
  if (stored.bytes().size() <= kLargestComparedBytes) return;
  const uint8_t* address = stored.bytes().data();
  std::string key = "&";
  append_bits(key, static_cast<const void*>(&address), sizeof address);
  if (statics_.try_emplace(key).second) stored_elements_ += stored.count();
}

Value Graph::constant(const Tensor& tensor) {
  allow_for(tensor);
  return computed(tensor);
}

Value Graph::computed(const Tensor& tensor) {
  // Small constants are the same if their values are, and large ones if their memory is.
  const std::span<const uint8_t> bytes = tensor.bytes();
  const uint8_t* address = bytes.data();
  const bool small = bytes.size() <= kLargestComparedBytes;
  std::string key = text(small ? "=" : "@", static_cast<int>(tensor.dtype()), tensor.shape());
  append_bits(key, small ? address : static_cast<const void*>(&address), small ? bytes.size() : sizeof address);
  Value& value = statics_[key];
  if (!value) value = append(adopt(new Constant(tensor)), {}, tensor.dtype(), tensor.shape(), Phase::Constant);
  return value;
}

Value Graph::scalar(float value) { return constant(Tensor::of({}, std::span(&value, 1))); }

Value Graph::integer(int value) { return constant(Tensor::of({}, std::span(&value, 1))); }

Value Graph::integers(std::span<const int> values) {
  return computed(Tensor::of({static_cast<int>(values.size())}, values));
}

Value Graph::full(const Shape& shape, float value, DType dtype) {
  const auto whole = static_cast<int>(std::clamp<double>(value == value ? value : 0, INT32_MIN, INT32_MAX));
  return ops::broadcast_to(dtype == DType::Float ? scalar(value) : integer(whole), shape);
}

Value Graph::input(int slot, DType dtype, const Shape& shape, Phase phase) {
  const Op* op = adopt(new Input(slot, {}));
  Value& value = known(*op, {}, dtype, shape, phase);
  if (!value) value = append(op, {}, dtype, shape, phase);
  return value;
}

Value Graph::weight(int slot, Tensor values) {
  const Shape shape = values.shape();
  allow_for(values);
  const Op* op = adopt(new Input(slot, std::move(values)));
  Value& value = known(*op, {}, DType::Float, shape, Phase::Weights);
  if (!value) value = append(op, {}, DType::Float, shape, Phase::Weights);
  return value;
}

Value Graph::add_like(Value like, std::span<const Value> inputs, const Shape& shape) {
  if (!inputs.empty()) return add_node(&like.op(), inputs, like.dtype(), shape);
  return is_static(like) ? like : input(like.as<Input>()->slot, like.dtype(), shape, like.phase());
}

const Op* Graph::own(Op* op) { return ops_.emplace_back(op).get(); }

Value& Graph::known(const Op& op, std::span<const Value> inputs, DType dtype, const Shape& shape, Phase phase) {
  std::string key(op.name());
  key += op.attributes();
  key += {'\0', static_cast<char>(dtype), static_cast<char>(shape.rank())};
  append_bits(key, shape.begin(), shape.rank() * sizeof(int));
  append_bits(key, inputs.data(), inputs.size_bytes());
  return (phase <= Phase::Weights ? statics_ : recent_)[key];
}

Value Graph::add_node(const Op* op, std::span<const Value> inputs, DType dtype, const Shape& shape) {
  if (shape.count() == 0) return constant(Tensor(dtype, shape));
  if (inputs.size() > kFewInputs) spend(kInputEffort * static_cast<double>(inputs.size()));
  Phase phase = op->sums_micro_batches() ? Phase::Update : Phase::Constant;
  for (const Value input : inputs) phase = std::max(phase, input.phase());

  Value& value = known(*op, inputs, dtype, shape, phase);
  if (!value) {
    const Value node = append(op, inputs, dtype, shape, phase);
    const bool folds = phase == Phase::Constant && !(op->is_view() && shape.count() > kLargestFoldedView);
    value = folds ? computed(evaluate(node)) : node;
  }
  return value;
}

Value Graph::append(const Op* op, std::span<const Value> inputs, DType dtype, const Shape& shape, Phase phase) {
  const bool is_tracing = origin_ == &origins_.front() && origin_->position >= 0;
  if (is_tracing && size() >= limits::kTracedNodes) {
    fail(ErrorCode::LimitExceeded, "with its loops unrolled, the model is past the limit of ", limits::kTracedNodes,
         " nodes");
  }
  if (size() == kMostNodes) fail(ErrorCode::LimitExceeded, "the model has too many nodes to compile");
  (void)shape.count();
  nodes_.push_front({this, size_, op, Values(inputs.begin(), inputs.end()), dtype, shape, phase, origin_});
  ++size_;
  return Value(&nodes_.front());
}

}  // namespace wasmfit
