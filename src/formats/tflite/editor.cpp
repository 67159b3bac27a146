#include "formats/tflite/editor.h"

#include <algorithm>
#include <bit>

#include "formats/tflite/rules.h"

namespace wasmfit::tflite {
namespace {

/// Keeps the items that are marked, and returns where each of those now is.
template <typename T>
Indices compact(std::vector<T>& items, const std::vector<uint8_t>& keep) {
  Indices moved(items.size(), kAbsent);
  int next = 0;
  for (int i = 0; i < items.size(); i++) {
    if (!keep[i]) continue;
    if (next != i) items[next] = std::move(items[i]);
    moved[i] = next++;
  }
  items.erase(items.begin() + next, items.end());
  return moved;
}

void prune_subgraph(Model& model, int index) {
  Subgraph& graph = model.subgraphs[index];
  std::vector<uint8_t> live(graph.tensors.size()), needed(graph.operators.size());
  std::vector<int*> references;
  const auto use = [&](int& tensor) {
    if (tensor == kAbsent) return;
    live[tensor] = true;
    references.push_back(&tensor);
  };
  std::ranges::for_each(graph.inputs, use);
  std::ranges::for_each(graph.outputs, use);
  for (Signature& signature : model.signatures) {
    if (signature.subgraph != index) continue;
    for (Signature::Port& port : signature.inputs) use(port.tensor);
    for (Signature::Port& port : signature.outputs) use(port.tensor);
  }
  for (int position = static_cast<int>(needed.size()) - 1; position >= 0; position--) {
    Operator& op = graph.operators[position];
    // An operator without results is there for its effect on variables.
    needed[position] = op.outputs.empty() || std::ranges::any_of(op.outputs, [&](int tensor) { return live[tensor]; });
    if (!needed[position]) continue;
    for (Indices* list : {&op.inputs, &op.outputs, &op.intermediates}) std::ranges::for_each(*list, use);
  }
  const Indices moved = compact(graph.tensors, live);
  for (int* reference : references) *reference = moved[*reference];
  compact(graph.operators, needed);
}

}  // namespace

Editor Editor::new_subgraph(std::string_view suffix) const {
  model_.subgraphs.push_back({.name = text(scope, "/", suffix)});
  return {model_, static_cast<int>(model_.subgraphs.size()) - 1, scope};
}

int Editor::adopt(FileTensor tensor) const {
  graph().tensors.push_back(std::move(tensor));
  return static_cast<int>(graph().tensors.size()) - 1;
}

int Editor::tensor(std::string_view kind, TensorType type, const Shape& shape) const {
  const int index = adopt({.name = text(scope, "/", kind, "_", graph().tensors.size()), .type = type});
  (*this)[index].declare_shape(shape);
  return index;
}

int Editor::unnamed_constant(Tensor values) const {
  const int index =
      tensor("const", values.dtype() == DType::Float ? TensorType::FLOAT32 : TensorType::INT32, values.shape());
  (*this)[index].values = std::move(values);
  return index;
}

int Editor::constant(std::string name, Tensor values) const {
  const int index = unnamed_constant(std::move(values));
  (*this)[index].name = std::move(name);
  return index;
}

int Editor::scalar(float value) const { return unnamed_constant(Tensor::of({}, std::span<const float>(&value, 1))); }
int Editor::integer(int value) const { return unnamed_constant(Tensor::of({}, Dims{value})); }
int Editor::integers(const Dims& values) const { return unnamed_constant(Tensor::of({values.rank()}, values)); }

void Editor::add_operator(Builtin code, Indices inputs, Indices outputs, const Dims& options) const {
  Operator op{.code = code, .inputs = std::move(inputs), .outputs = std::move(outputs)};
  const OptionsLayout& layout = rule_of(op).options;
  if (code != Builtin::RESHAPE && code != Builtin::CAST) op.options.type = layout.type;  // Their operands say it all.
  for (int id = 0; layout.fields[id] != '\0'; id++) {
    op.options.fields[id] = id < options.rank() ? options[id] : OptionsLayout::default_of(layout.fields[id]);
  }
  set_float_version(graph(), op);
  graph().operators.push_back(std::move(op));
}

int Editor::add(Builtin code, std::initializer_list<int> inputs, const Shape& shape, const Dims& options) const {
  const int result = tensor(schema::EnumNameBuiltin(code), (*this)[*inputs.begin()].type, shape);
  add_operator(code, inputs, {result}, options);
  return result;
}

int Editor::add(Builtin code, std::initializer_list<int> inputs) const {
  return add(code, inputs, shape(*inputs.begin()));
}

void Editor::redirect(int target) const {
  graph().operators.back().outputs = {target};
  graph().tensors.pop_back();
}

int Editor::dense(int x, int kernel, int bias, Activation activation) const {
  const Shape result = shape(x).with(-1, shape(kernel)[0]);
  return add(Builtin::FULLY_CONNECTED, {x, kernel, bias}, result, {activation, 0, result.rank() != 2});
}

int Editor::softmax(int x) const { return add(Builtin::SOFTMAX, {x}, shape(x), {std::bit_cast<int>(1.0F)}); }

int Editor::reshape(int x, const Shape& shape) const { return add(Builtin::RESHAPE, {x, integers(shape)}, shape); }

int Editor::reduce(Builtin code, int x, const Dims& axes, bool keep_dims) const {
  Shape result;
  const Shape from = shape(x);
  for (int axis = 0; axis < from.rank(); axis++) {
    if (!axes.contains(axis) && !axes.contains(axis - from.rank())) {
      result.push_back(from[axis]);
    } else if (keep_dims) {
      result.push_back(1);
    }
  }
  return add(code, {x, integers(axes)}, result, {keep_dims});
}

int Editor::swap_leading_axes(int x) const {
  const Dims order{1, 0, 2};
  return add(Builtin::TRANSPOSE, {x, integers(order)}, shape(x).permuted(order));
}

int Editor::normalize(int x, const Dims& axes, float epsilon, bool centre) const {
  using enum Builtin;
  if (centre) x = add(SUB, {x, reduce(MEAN, x, axes, true)});
  const int variance = reduce(MEAN, add(MUL, {x, x}), axes, true);
  return add(MUL, {x, add(RSQRT, {add(ADD, {variance, scalar(epsilon)})})});
}

void set_float_version(const Subgraph& graph, Operator& op) {
  const auto& fields = op.options.fields;
  const auto shape = [&](int slot) {
    return op.input(slot) == kAbsent ? Shape{} : graph.tensors[op.inputs[slot]].shape;
  };
  using enum Builtin;
  switch (op.code) {
    case CONV_2D: op.version = shape(0).padded_to(4)[-1] != shape(1).padded_to(4)[-1] ? 6 : 1; break;
    case DEPTHWISE_CONV_2D: op.version = fields[5] != 1 || fields[6] != 1 ? 2 : 1; break;
    case FULLY_CONNECTED: op.version = op.inputs.size() == 2 ? 6 : fields[2] ? 5 : 1; break;
    case TRANSPOSE_CONV: op.version = fields[3] != kLinear ? 4 : op.input(3) != kAbsent ? 3 : 1; break;
    case RESIZE_BILINEAR: op.version = fields[3] ? 3 : 1; break;
    case RESIZE_NEAREST_NEIGHBOR: op.version = fields[0] || fields[1] ? 3 : 1; break;
    case ADD:
    case SUB:
    case MUL:
    case PAD:
    case TRANSPOSE:
      if (shape(0).rank() > 4 || shape(1).rank() > 4) break;
      [[fallthrough]];
    case AVERAGE_POOL_2D:
    case MAX_POOL_2D:
    case BATCH_MATMUL:
    case CONCATENATION:
    case GELU:
    case LOGISTIC:
    case MEAN:
    case RELU:
    case RELU6:
    case SOFTMAX:
    case TANH:
    case UNIDIRECTIONAL_SEQUENCE_LSTM:
      if (op.input(0) != kAbsent && graph.tensors[op.inputs[0]].type == TensorType::FLOAT32) op.version = 1;
      break;
    default: break;
  }
}

void prune(Model& model) {
  for (int index = 0; index < model.subgraphs.size(); index++) prune_subgraph(model, index);
  Indices roots{0};
  for (const Signature& signature : model.signatures) roots.push_back(signature.subgraph);
  const Indices moved = compact(model.subgraphs, reachable_subgraphs(model, roots));
  for (Signature& signature : model.signatures) signature.subgraph = moved[signature.subgraph];
  for (Subgraph& graph : model.subgraphs) {
    for (Operator& op : graph.operators) {
      for (const int id : rule_of(op).options.fields_of_kind('g')) op.options.fields[id] = moved[op.options.fields[id]];
    }
  }
  forget_plans(model);
}

void forget_plans(Model& model) {
  for (const char* name : {"ONE_source_table", "ONE_op_table", "ONE_execution_plan_table", "OfflineMemoryAllocation",
                           "model_control_dependencies"}) {
    model.set_metadata(name, {});
  }
}

}  // namespace wasmfit::tflite
