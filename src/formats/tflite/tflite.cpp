#include "formats/tflite/tflite.h"

#include <algorithm>

#include "formats/tflite/convert.h"
#include "formats/tflite/dequantize.h"
#include "formats/tflite/documentation.h"
#include "formats/tflite/head.h"
#include "formats/tflite/replay.h"
#include "formats/tflite/tensor_data.h"
#include "formats/tflite/training_info.h"
#include "formats/tflite/weights.h"
#include "formats/tflite/wire.h"

namespace wasmfit::tflite {
namespace {

/// Tensors are found by name, but files may repeat names or leave them out.
void make_names_unique(Subgraph& graph) {
  std::map<std::string, int> uses;
  for (const FileTensor& tensor : graph.tensors) uses[tensor.name];
  for (int index = 0; index < graph.tensors.size(); index++) {
    std::string& name = graph.tensors[index].name;
    if (uses[name]++ == 0 && !name.empty()) continue;
    name = text(name.empty() ? "tensor" : name, "_", index);
    while (!uses.try_emplace(name, 1).second) name += '_';
  }
}

std::vector<FilePort> describe_ports(const Model& model, const Indices& tensors,
                                     std::vector<Signature::Port> Signature::* side) {
  std::map<int, const std::string*> aliases;
  for (const Signature& signature : model.signatures) {
    if (signature.subgraph != 0) continue;
    for (const Signature::Port& port : signature.*side) aliases.emplace(port.tensor, &port.name);
  }
  std::vector<FilePort> ports;
  for (const int index : tensors) {
    const FileTensor& tensor = model.main().tensors[index];
    require_supported(tensor.type != TensorType::COMPLEX64 && tensor.type != TensorType::RESOURCE, Quoted{tensor.name},
                      " is an input or output of type ", type_name(tensor.type), ", which is not supported");
    const auto alias = aliases.find(index);
    ports.push_back({.name = tensor.name,
                     .alias = alias == aliases.end() || *alias->second == tensor.name ? "" : *alias->second,
                     .dtype = tensor.quantization || is_real(tensor.type) ? DType::Float : DType::Int,
                     .type_name = type_name(tensor.type),
                     .shape = tensor.declared_shape(),
                     .quantization = tensor.quantization});
  }
  return ports;
}

class TfliteFile final : public ModelFile {
 public:
  explicit TfliteFile(Model model) : model_(std::move(model)) {
    make_names_unique(model_.main());
    inputs_ = describe_ports(model_, model_.main().inputs, &Signature::inputs);
    outputs_ = describe_ports(model_, model_.main().outputs, &Signature::outputs);
    dequantize(model_);
  }

  const Model* tables() const override { return &model_; }
  Format format() const override { return model_.format; }
  const std::vector<FilePort>& inputs() const override { return inputs_; }
  const std::vector<FilePort>& outputs() const override { return outputs_; }

  Values trace(Tracer& tracer, std::span<const Value> inputs) const override {
    Operands arguments;
    for (const Value input : inputs) arguments.push_back({input});
    Values results;
    for (const Operand& result : Replay(model_, tracer).run(0, arguments)) results.push_back(result.value);
    return results;
  }

  Bytes save(const SaveOptions& options) const override {
    Model model = model_;
    apply_updates(model, options.updates);
    std::vector<TensorUpdate> weights = options.updates;
    if (options.head) {
      attach_head(model, *options.head);
      for (const Head::Dense& layer : options.head->layers)
        weights.push_back({.tensor = layer.kernel, .role = Role::Kernel});
    }
    convert(model, options.format.value_or(model.format));
    if (options.weight_type != WeightType::Float32) narrow_weights(model, weights, options.weight_type);

    if (options.training_info) {
      write_training_info(model, *options.training_info);
    } else if (operators_moved(model)) {
      const std::optional<TrainingInfo> info = read_training_info(model);
      if (info && !info->trainable_operators.empty()) write_training_info(model, *info);
    }
    for (const auto& [name, content] : options.metadata) model.set_metadata(name, content);
    return write_model(model);
  }

  Bytes metadata(std::string_view key) const override {
    const auto content = model_.find_metadata(key);
    return {content.begin(), content.end()};
  }

  Documentation documentation() const override {
    return read_documentation(model_, inputs_.empty() ? std::nullopt : inputs_[0].quantization);
  }

  std::optional<TrainingInfo> training_info() const override { return read_training_info(model_); }

 private:
  static bool operators_moved(const Model& model) {
    int position = 0;
    return std::ranges::any_of(model.main().operators, [&](const Operator& op) { return op.id != position++; });
  }

  Model model_;
  std::vector<FilePort> inputs_, outputs_;
};

}  // namespace
}  // namespace wasmfit::tflite

namespace wasmfit {

std::unique_ptr<ModelFile> open_tflite(Bytes bytes) {
  tflite::Model model = tflite::read_model(bytes);
  Bytes().swap(bytes);
  return std::make_unique<tflite::TfliteFile>(std::move(model));
}

}  // namespace wasmfit
