// What an operator must say about itself. Its shape rule is the function that builds it, in the same file.
//
// Every operator aligns its operands at the last axis, counts axes from the end (so they are negative), accepts any
// leading axes, and takes its result's extents from the node, not from an attribute. That is what lets one generic
// transform add a batch axis to a graph, and another resize one.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace wasmfit {

class Backward;
class Dims;
class Lowering;
class Producer;
class Value;
struct Tail;

/// What an operator may want to know when it chooses its algorithm.
struct Workload {
  bool training;
  /// How many times the Sample phase runs for each run of the Weights phase; large when weights do not change.
  int runs_per_update;
};

class Op {
 public:
  virtual ~Op() = default;

  virtual std::string_view name() const = 0;
  /// Every attribute, as text. Nodes of equal name, attributes, shape and inputs are merged.
  virtual std::string attributes() const { return {}; }

  /// Adds nodes for the gradients of `y`'s inputs. An operator without a rule stops the gradient.
  virtual void gradient(Backward& back, Value y, Value dy) const;

  /// Emits the kernel calls that compute `y`.
  virtual void lower(Lowering& step, Value y) const = 0;

  /// The axis of `y` that runs along `axis` of input `input`, if its positions stay apart and in order. By default
  /// all do, as in an elementwise operator.
  virtual std::optional<int> follow_axis(Value y, int input, int axis) const;

  /// Runs after differentiation: `y`, or an equal value made of faster nodes (packed weights, Winograd). Those need
  /// no gradient and no axis rule.
  virtual Value specialize(Value y, const Workload& workload) const;

  /// `y` transposed by `order`, from `inputs` that are transposed likewise. Absent if the operator is tied to its axes.
  virtual Value with_axes(Value y, std::span<const Value> inputs, const Dims& order) const;

  /// Roughly how many numbers a forward node reads or multiplies. By default, each input once.
  virtual double operations(Value y) const;

  /// A view changes only how memory is addressed.
  virtual bool is_view() const { return false; }
  /// Linear in its single input, so it may run once on a sum over micro-batches instead of on each term.
  virtual bool is_linear() const { return is_view(); }
  /// Runs for each micro-batch and adds to a result that is complete in Phase::Update.
  virtual bool sums_micro_batches() const { return false; }
  virtual bool is_elementwise() const { return false; }
  virtual const Producer* as_producer() const { return nullptr; }

  /// Null unless this is a T, in a graph.
  template <typename T>
  const T* as() const {
    return type_ == &type_tag<T> ? static_cast<const T*>(this) : nullptr;
  }

 private:
  friend class Graph;

  /// Its address stands for T. Run-time type information would add 2 kB to the download.
  template <typename T>
  static inline char type_tag = 0;
  const char* type_ = nullptr;
};

/// An operator whose kernel takes a `kernels::Epilogue`. Fusion folds the nodes after it into that.
class Producer : public Op {
 public:
  /// Writes through `step.write(y, tail)`. `y` may have more inputs than the operator was built with, at the end.
  virtual void lower_with(Lowering& step, Value y, const Tail& tail) const = 0;
  /// Whether the kernel honours a bias, a clamp and a gate. All honour an addend.
  virtual bool takes_activation() const { return true; }

  /// Of a layer whose kernel is input 1: the axis of that with one entry for each of `y`'s last axis. By default,
  /// the one that `follow_axis` takes there.
  virtual std::optional<int> unit_axis(Value y) const;

  /// The multiply-adds of a layer, by the direct algorithm.
  double operations(Value y) const override;

  void lower(Lowering& step, Value y) const final;
  const Producer* as_producer() const final { return this; }
};

}  // namespace wasmfit
