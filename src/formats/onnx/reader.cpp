#include "formats/onnx/reader.h"

#include <utility>

#include "base/limits.h"
#include "formats/allowance.h"
#include "formats/onnx/external_data.h"

namespace wasmfit::onnx {
namespace {

constexpr int kOldestOpset = 7;

/// The names of a graph, or of one call of a function.
struct Scope {
  int subgraph = kMainGraph, depth = 0;
  const Scope* outer = nullptr;
  NameTable names;
  /// In a function: what sets its names apart from those of other calls, and the call with its defaults added.
  std::string prefix;
  const Operation* caller = nullptr;

  Scope nested(int inner) const {
    if (depth >= limits::kNesting)
      fail(ErrorCode::LimitExceeded, "subgraphs and functions nest deeper than the limit of ", limits::kNesting);
    return {.subgraph = inner, .depth = depth + 1, .outer = this, .prefix = prefix, .caller = caller};
  }

  int resolve(std::string_view name) const {
    if (name.empty()) return kNone;
    if (const auto found = names.find(name); found != names.end()) return found->second;
    require_valid(outer, "nothing defines ", Quoted{name});
    return outer->resolve(name);
  }
};

bool is_standard(std::string_view domain) { return domain.empty() || domain == "ai.onnx"; }

std::string qualified(std::string_view domain, std::string_view name, std::string_view overload) {
  return is_standard(domain) ? std::string(name) : text(domain, ".", name, overload.empty() ? "" : ":", overload);
}

void retype_as_computed(Operation& operation) {
  for (Attribute& attribute : operation.attributes)
    if (attribute.name == "to" || attribute.name == "dtype")
      attribute =
          Attribute::integer(attribute.name, static_cast<int>(computed_type(operation.integer(attribute.name, 0))));
}

class Reader {
 public:
  /// Without `external`, no tensor is decoded, and `external_names` collects the files that would be needed.
  Reader(int64_t size, const ExternalData* external)
      : external_(external), allowance_(size), inlining_left_(limits::kInlining * size + limits::kFreeExpansion) {}

  Model model;
  NameTable external_names;

  void read(const Message& file) {
    using namespace model_proto;
    model.rest = file.without({kIrVersion, kGraph, kMetadata, kFunction});
    require_valid(file.has(kGraph) && file.has(kIrVersion), "the file is not a TFLite, Circle or ONNX model");
    model.ir_version = saturate(file.integer(kIrVersion));
    for (const std::string_view entry : file.all(kMetadata)) model.metadata.emplace_back(entry);
    read_opset(file.all(kOpsetImport));
    for (const std::string_view encoded : file.all(kFunction)) add_function(Message(encoded));
    require_supported(model.opset == 0 || model.opset >= kOldestOpset, "ONNX opset ", model.opset, " is older than ",
                      kOldestOpset, ": upgrade the file with onnx.version_converter");
    read_graph(file.message(kGraph), Scope{});
  }

 private:
  void read_opset(const std::vector<std::string_view>& imports) {
    for (const std::string_view encoded : imports) {
      const Message import(encoded);
      if (is_standard(import.bytes(opset_proto::kDomain)))
        model.opset = saturate(import.integer(opset_proto::kVersion));
    }
  }

  void add_function(const Message& function) {
    using namespace function_proto;
    const std::string name = qualified(function.bytes(kDomain), function.bytes(kName), function.bytes(kOverload));
    function_names_[name] = static_cast<int>(functions_.size());
    functions_.push_back(function);
    if (model.opset > 0) return;
    // A main graph of nothing but calls need not import the operators that inlining brings into it.
    read_opset(function.all(kOpsetImport));
    if (model.opset > 0)
      model.rest +=
          Writer().message(model_proto::kOpsetImport, Writer().integer(opset_proto::kVersion, model.opset)).encoded();
  }

  void spend(size_t bytes) {
    allowance_.spend(static_cast<int64_t>(bytes));
    if (model.operations.size() > limits::kTracedNodes || model.symbols.size() > 4 * limits::kTracedNodes)
      fail(ErrorCode::LimitExceeded, "the model has more nodes than the limit of ", limits::kTracedNodes);
  }

  void spend_on_inlining(size_t bytes) {
    inlining_left_ -= static_cast<int64_t>(bytes);
    if (inlining_left_ >= 0) return;
    fail(ErrorCode::LimitExceeded, "its functions, inlined, are over ", limits::kInlining, " times the model's size");
  }

  int define(Scope& scope, std::string_view name) {
    require_valid(!name.empty(), "an input or initializer has no name");
    spend(sizeof(Symbol) + scope.prefix.size());
    const int symbol = model.add_symbol(text(scope.prefix, name), scope.subgraph);
    require_valid(scope.names.emplace(name, symbol).second, Quoted{name}, " is defined twice");
    return symbol;
  }

  void read_tensor(const Message& tensor, int index) try {
    using namespace tensor_proto;
    Symbol& symbol = model.symbols[index];
    const bool is_external = tensor.integer(kLocation) != 0;
    if (!external_) {
      if (is_external) external_names.emplace(external_location(tensor), 0);
      return;
    }
    const std::vector<int64_t> extents = tensor.integers(kDims);
    if (extents.size() > limits::kFileRank) fail(ErrorCode::LimitExceeded, "it has over ", limits::kFileRank, " axes");
    Shape shape;
    for (const int64_t extent : extents) shape.push_back(saturate(extent));

    const ElementTraits& traits = traits_of(static_cast<ElementType>(saturate(tensor.integer(kType))));
    const std::string typed = typed_elements(tensor, traits);
    const std::string_view raw = is_external        ? external_bytes(tensor, *external_)
                                 : tensor.has(kRaw) ? tensor.bytes(kRaw)
                                                    : typed;
    spend(raw.size());
    symbol.stored = Payload::decode(traits.type, shape, raw);
    symbol.type = symbol.stored.type;
    symbol.rest = tensor.without(
        {kDims, kType, kFloats, kInt32s, kInt64s, kName, kRaw, kDoubles, kUint64s, kExternal, kLocation});
  } catch (const Error& error) {
    fail(error.code(), "tensor ", Quoted{model.symbols[index].name}, ": ", error.what());
  }

  Declaration declare(const Message& info, int symbol) {
    require_valid(symbol != kNone, "an output has no name");
    const Message type = info.message(value_info_proto::kType), tensor = type.message(type_proto::kTensor);
    // A value may be declared more than once, and not always with its type.
    if (const int64_t element = tensor.integer(type_proto::kElement); element != 0 && !model.stored(symbol))
      model.symbols[symbol].type = computed_type(element);
    return {symbol, tensor.without({type_proto::kElement}), type.without({type_proto::kTensor}),
            info.without({value_info_proto::kName, value_info_proto::kType}), type.has(type_proto::kTensor)};
  }

  void read_graph(const Message& graph, Scope scope) {
    using namespace graph_proto;
    require_supported(!graph.has(kSparseInitializer), "sparse initializers are not supported: store them densely");
    model.subgraphs.emplace_back();
    Subgraph subgraph{.rest = graph.without({kNode, kInitializer, kInput, kOutput, kValueInfo})};
    for (const std::string_view encoded : graph.all(kInitializer)) {
      const Message tensor(encoded);
      read_tensor(tensor, define(scope, tensor.bytes(tensor_proto::kName)));
    }
    for (const std::string_view encoded : graph.all(kInput)) {
      const Message info(encoded);
      const std::string_view name = info.bytes(value_info_proto::kName);
      const auto initializer = scope.names.find(name);
      subgraph.inputs.push_back(
          declare(info, initializer != scope.names.end() ? initializer->second : define(scope, name)));
    }
    read_nodes(graph.all(kNode), scope);
    for (const std::string_view encoded : graph.all(kValueInfo)) {
      const Message info(encoded);
      const auto found = scope.names.find(info.bytes(value_info_proto::kName));
      if (found != scope.names.end()) subgraph.intermediates.push_back(declare(info, found->second));
    }
    for (const std::string_view encoded : graph.all(kOutput)) {
      const Message info(encoded);
      subgraph.outputs.push_back(declare(info, scope.resolve(info.bytes(value_info_proto::kName))));
    }
    model.subgraphs[scope.subgraph] = std::move(subgraph);
  }

  /// Results are defined first, because some tools leave nodes out of order.
  void read_nodes(const std::vector<std::string_view>& nodes, Scope& scope) {
    for (const std::string_view node : nodes)
      for (const std::string_view name : Message(node).all(node_proto::kOutput))
        if (!name.empty()) define(scope, name);
    for (const std::string_view node : nodes) {
      spend(node.size() + sizeof(Operation));
      read_node(Message(node), scope);
    }
  }

  void read_node(const Message& node, const Scope& scope) {
    using namespace node_proto;
    const std::string_view name = node.bytes(kName);
    Operation operation{.type = qualified(node.bytes(kDomain), node.bytes(kType), node.bytes(kOverload)),
                        .name = name.empty() ? "" : text(scope.prefix, name),
                        .rest = node.without({kInput, kOutput, kName, kType, kAttribute, kDomain}),
                        .subgraph = scope.subgraph};
    require_valid(!operation.type.empty(), "a node has no operator type");
    for (const std::string_view input : node.all(kInput)) operation.inputs.push_back(scope.resolve(input));
    for (const std::string_view output : node.all(kOutput)) operation.outputs.push_back(scope.resolve(output));
    for (const std::string_view attribute : node.all(kAttribute)) read_attribute(Message(attribute), operation, scope);

    if (const auto function = function_names_.find(operation.type); function != function_names_.end()) {
      inline_call(functions_[function->second], operation, scope);
      return;
    }
    require_valid(model.opset > 0 || !is_standard(node.bytes(kDomain)),
                  "the ONNX file declares no opset: it is truncated, or must be exported again");
    if (operation.type == "Constant" && external_) store_constant(operation, scope);
    if (operation.is_any_of("Cast EyeLike SequenceEmpty")) retype_as_computed(operation);
    for (const int output : operation.outputs)
      if (output != kNone) model.symbols[output].producer = static_cast<int>(model.operations.size());
    model.operations.push_back(std::move(operation));
  }

  void read_attribute(const Message& encoded, Operation& operation, const Scope& scope) {
    using namespace attribute_proto;
    if (operation.attributes.size() >= kMostAttributes)
      fail(ErrorCode::LimitExceeded, model.origin_of(operation), " has over ", kMostAttributes, " attributes");
    Attribute attribute{.rest = encoded.without({kName, kTensor, kGraph})};
    if (const std::string_view reference = encoded.bytes(kReference); !reference.empty()) {
      const Attribute* passed = scope.caller ? scope.caller->find(reference) : nullptr;
      if (!passed) return;
      require_supported(passed->subgraph == kNone, "a function cannot take a graph as an attribute");
      spend_on_inlining(passed->rest.size());
      attribute = *passed;
    } else if (encoded.has(kTensor)) {
      attribute.symbol = model.add_symbol(model.origin_of(operation).name, kNone);
      read_tensor(encoded.message(kTensor), attribute.symbol);
    } else if (encoded.has(kGraph)) {
      attribute.subgraph = static_cast<int>(model.subgraphs.size());
      read_graph(encoded.message(kGraph), scope.nested(attribute.subgraph));
    }
    attribute.name = encoded.bytes(kName);
    operation.attributes.push_back(std::move(attribute));
  }

  /// Gives a Constant's result its values, whichever attribute holds them.
  void store_constant(Operation& constant, const Scope& scope) {
    using namespace attribute_proto;
    require_valid(constant.attributes.size() == 1 && constant.output(0) != kNone,
                  "a Constant needs a value and a result");
    const Attribute& given = constant.attributes[0];
    const Message value(given.rest);
    const bool is_list = given.name.ends_with('s');
    Symbol& result = model.symbols[constant.output(0)];
    if (given.symbol != kNone) {
      Payload& payload = model.symbols[given.symbol].stored;
      result.stored = scope.caller ? payload : std::exchange(payload, {});  // A call's attribute may be read again.
    } else if (given.name.starts_with("value_float")) {
      const std::string raw = value.fixed(is_list ? kFloats : kFloat);
      result.stored = Payload::decode(ElementType::Float32, is_list ? Shape{saturate(raw.size() / 4)} : Shape{}, raw);
    } else {
      require_supported(given.name.starts_with("value_int"), model.origin_of(constant), ": ", Quoted{given.name},
                        " is not supported");
      const std::vector<int64_t> ints = is_list ? value.integers(kInts) : std::vector{value.integer(kInt)};
      result.stored =
          Payload::decode(ElementType::Int64, is_list ? Shape{saturate(ints.size())} : Shape{}, characters(ints));
    }
    spend(result.stored.raw.size());
    result.type = result.stored.type;
    constant.attributes = {{"value", Writer().integer(kType, type_of(kTensor)).encoded(), constant.output(0)}};
  }

  void inline_call(const Message& function, Operation& call, const Scope& outer) {
    using namespace function_proto;
    spend_on_inlining(function.size());
    Scope scope = outer.nested(outer.subgraph);
    scope.outer = nullptr;
    scope.prefix = model.origin_of(call).name + "/";
    scope.caller = &call;
    for (const std::string_view fallback : function.all(kDefault)) read_attribute(Message(fallback), call, scope);
    int slot = 0;
    for (const std::string_view input : function.all(kInput)) scope.names.emplace(input, call.input(slot++));
    read_nodes(function.all(kNode), scope);

    const std::vector<std::string_view> results = function.all(kOutput);
    require_valid(call.outputs.size() <= results.size(), model.origin_of(call), " has more results than its function");
    for (int i = 0; i < call.outputs.size(); ++i)
      if (call.outputs[i] != kNone) model.compute(call.outputs[i], "Identity", {scope.resolve(results[i])});
  }

  const ExternalData* external_;
  NameTable function_names_;
  std::vector<Message> functions_;
  Allowance allowance_;
  int64_t inlining_left_;
};

}  // namespace

Model read_model(std::string_view file, const ExternalData& external) {
  int64_t size = std::ssize(file);
  for (const auto& [name, bytes] : external) size += std::ssize(bytes);
  Reader reader(size, &external);
  reader.read(Message(file));
  schedule(reader.model);
  return std::move(reader.model);
}

std::vector<std::string> read_external_names(std::string_view file) {
  Reader reader(std::ssize(file), nullptr);
  reader.read(Message(file));
  std::vector<std::string> names;
  for (const auto& entry : reader.external_names) names.push_back(entry.first);
  return names;
}

}  // namespace wasmfit::onnx
