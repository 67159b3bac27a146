// Immutable nodes with one result and a static shape, and the arena that owns them.
#pragma once

#include <forward_list>
#include <memory>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/error.h"
#include "graph/op.h"
#include "graph/tensor.h"

namespace wasmfit {

class Graph;
struct Node;

/// How often a value is computed. A node's phase is the latest among its inputs.
enum class Phase {
  Constant,  // Once, while compiling.
  Weights,   // Whenever trainable weights have changed: packing, transposed filters.
  Sample,    // For each micro-batch.
  Update,    // Once a step, from sums over all micro-batches.
};

/// The operator of a model file that a node came from.
struct Origin {
  std::string type;   // In the file's words: "CONV_2D", "Gemm".
  std::string name;   // The node's name, or else its first output's.
  int position = -1;  // In the file's main graph; operators of a subgraph have that of their caller.

  void append_to(std::string& out) const;
};

/// A handle to a node, valid while its graph lives. The default one stands for "absent".
class Value {
 public:
  Value() = default;
  explicit Value(const Node* node) : node_(node) {}

  explicit operator bool() const { return node_ != nullptr; }
  bool operator==(const Value&) const = default;

  Graph& graph() const;
  /// Inputs have smaller ids than their users, and nodes run in the order of their ids.
  int id() const;
  const Op& op() const;
  std::span<const Value> inputs() const;
  Value input(int i) const { return inputs()[i]; }
  DType dtype() const;
  const Shape& shape() const;
  Phase phase() const;
  const Origin& origin() const;

  int rank() const { return shape().rank(); }
  int dim(int axis) const { return shape()[axis]; }
  int count() const { return shape().count(); }

  /// The operator, if it is a T.
  template <typename T>
  const T* as() const {
    return op().as<T>();
  }

 private:
  /// Fails with InvalidModel when absent, so that importers need not check each required operand.
  const Node& node() const;

  const Node* node_ = nullptr;
};

using Values = std::vector<Value>;

struct Node {
  Graph* graph;
  int id;
  const Op* op;
  Values inputs;
  DType dtype;
  Shape shape;
  Phase phase;
  const Origin* origin;
};

class Graph {
 public:
  Graph();
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  /// Values from a file or a user.
  Value constant(const Tensor& tensor);
  /// Values worked out from a few numbers, such as a table of positions. Call `spend` before making them.
  Value computed(const Tensor& tensor);
  Value scalar(float value);
  Value integer(int value);
  /// A vector of the given ints, such as a shape.
  Value integers(std::span<const int> values);
  /// A constant of that shape, which stores one element.
  Value full(const Shape& shape, float value, DType dtype = DType::Float);
  /// Memory that the caller of a program provides in `slot`.
  Value input(int slot, DType dtype, const Shape& shape, Phase phase = Phase::Sample);
  /// A trainable input. `evaluate` sees `values` there.
  Value weight(int slot, Tensor values);

  /// Adds a node, unchecked: the function that builds an operator holds its shape rule. A node whose inputs are all
  /// constants is computed at once, which is what folds shape arithmetic and loop counters, and one that exists
  /// already is returned again.
  template <std::derived_from<Op> T>
  Value add(T op, std::span<const Value> inputs, DType dtype, const Shape& shape) {
    return add_node(adopt(new T(std::move(op))), inputs, dtype, shape);
  }
  template <std::derived_from<Op> T>
  Value add(T op, std::initializer_list<Value> inputs, DType dtype, const Shape& shape) {
    return add(std::move(op), std::span(inputs.begin(), inputs.size()), dtype, shape);
  }
  /// A node with the operator and type of `like`.
  Value add_like(Value like, std::span<const Value> inputs, const Shape& shape);

  /// Nodes added from now on come from `origin`.
  void enter(Origin origin);
  /// Nodes added from now on come from where `node` does.
  void enter(Value node) { origin_ = &node.origin(); }
  const Origin& origin() const { return *origin_; }

  /// Samples' nodes added from now on are new, even if an equal one exists. A rewrite does this to keep its order.
  void begin_generation() { recent_.clear(); }

  /// Accounts for work on constants that is about to be done, in elements written. A few bytes of a file can ask for
  /// any amount of it, so this fails with LimitExceeded once the total is out of proportion to the stored tensors.
  void spend(double elements);
  /// What building the graph has taken so far, in the same unit.
  double effort() const;

  int size() const { return size_; }

 private:
  void allow_for(const Tensor& stored);
  template <typename T>
  const Op* adopt(T* op) {
    op->type_ = &Op::type_tag<T>;
    return own(op);
  }
  const Op* own(Op* op);
  Value& known(const Op& op, std::span<const Value> inputs, DType dtype, const Shape& shape, Phase phase);
  Value add_node(const Op* op, std::span<const Value> inputs, DType dtype, const Shape& shape);
  Value append(const Op* op, std::span<const Value> inputs, DType dtype, const Shape& shape, Phase phase);

  /// Both have the newest first.
  std::forward_list<Node> nodes_;
  std::forward_list<Origin> origins_;
  int size_ = 0;
  std::vector<std::unique_ptr<Op>> ops_;
  const Origin* origin_;
  std::unordered_map<std::string, Value> statics_, recent_;
  double spent_ = 0, stored_elements_ = 0;
};

/// Whether a value can be computed without any sample.
inline bool is_static(Value value) { return value.phase() <= Phase::Weights; }

/// The contents of a static value. For any other it fails with Unsupported: "<what> depends on the data".
Tensor evaluate(Value value, std::string_view what = "an operand that must be constant");
/// The same, for up to `Dims::kCapacity` integers: a shape, axes, or bounds.
Dims evaluate_dims(Value value, std::string_view what = "a shape or an axis");
/// The same, for one number of either type.
double evaluate_scalar(Value value, std::string_view what = "a scalar operand");
/// The number, if `value` is a single constant one. A weight is not.
std::optional<double> constant_scalar(Value value);

}  // namespace wasmfit
