#include <algorithm>
#include <cstring>

#include "base/limits.h"
#include "formats/allowance.h"
#include "formats/tflite/archive.h"
#include "formats/tflite/rules.h"
#include "formats/tflite/tensor_data.h"
#include "formats/tflite/wire.h"

namespace wasmfit::tflite {
namespace {

using flatbuffers::Table;

class Reader {
 public:
  explicit Reader(std::span<const uint8_t> bytes)
      : bytes_(bytes), verifier_(bytes.data(), bytes.size()), allowance_(std::ssize(bytes)) {}

  Model read() {
    const bool circle = bytes_.size() >= 8 && flatbuffers::BufferHasIdentifier(bytes_.data(), "CIR0");
    model_.format = circle ? Format::Circle : Format::Tflite;
    require_intact(verifier_.VerifyBuffer<schema::Model>(identifier_of(model_.format)));
    root_ = schema::GetModel(bytes_.data());
    require_valid(!items(root_->subgraphs()).empty(), "the model has no graph");
    require_supported(items(root_->external_buffers()).empty(),
                      "the model keeps weights in other files; convert it again with its weights inside");
    read_operator_codes();

    model_.version = root_->version();
    model_.description = read_text(root_->description());
    decoded_.resize(items(root_->buffers()).size());
    for (const schema::SubGraph* graph : *root_->subgraphs()) model_.subgraphs.push_back(read_subgraph(*graph));
    for (const schema::Signature* signature : items(root_->signatures())) read_signature(*signature);
    for (const schema::NamedIndex* entry : items(root_->metadata())) {
      model_.metadata.push_back({read_text(entry->name()), copy(buffer(entry->index()))});
    }
    for (const int index : span_of(root_->metadata_buffers())) model_.unnamed_metadata.push_back(copy(buffer(index)));
    model_.archive = read_archive(bytes_);
    return std::move(model_);
  }

 private:
  static void require_intact(bool holds) {
    require_valid(holds, "the model file is truncated or damaged; download or convert it again");
  }

  std::string read_text(const flatbuffers::Vector<uint8_t>* vector, int item_size = 1) {
    const size_t size = size_t{items(vector).size()} * item_size;
    allowance_.spend(size);
    return {reinterpret_cast<const char*>(items(vector).Data()), size};
  }
  std::string read_text(const flatbuffers::String* string) {
    return read_text(reinterpret_cast<const flatbuffers::Vector<uint8_t>*>(string));
  }

  template <typename T>
  std::vector<T> copy(std::span<const T> values) {
    allowance_.spend(values.size_bytes());
    return {values.begin(), values.end()};
  }

  Indices read_indices(const flatbuffers::Vector<int32_t>* vector, const Subgraph& graph, int lowest = 0) {
    for (const int index : span_of(vector)) {
      require_valid(index >= lowest && index < std::ssize(graph.tensors), "tensor ", index, " does not exist");
    }
    return copy(span_of(vector));
  }

  static Shape read_shape(const flatbuffers::Vector<int32_t>* vector) {
    const auto extents = span_of(vector);
    if (extents.size() > limits::kFileRank) fail(ErrorCode::LimitExceeded, "it has over ", limits::kFileRank, " axes");
    return Shape(extents);
  }

  std::span<const uint8_t> file_range(uint64_t offset, uint64_t size) const {
    require_intact(offset <= bytes_.size() && size <= bytes_.size() - offset);
    return bytes_.subspan(offset, size);
  }

  std::span<const uint8_t> buffer(uint32_t index) const {
    if (index == 0 && decoded_.empty()) return {};
    require_valid(index < decoded_.size(), "buffer ", index, " does not exist");
    const schema::Buffer& entry = *root_->buffers()->Get(index);
    const auto inline_data = span_of(entry.data());
    return inline_data.empty() && entry.offset() > 1 ? file_range(entry.offset(), entry.size()) : inline_data;
  }

  void read_operator_codes() {
    for (const schema::OperatorCode* entry : items(root_->operator_codes())) {
      // Old files have no wide code, and Circle's own short codes are negative.
      const int8_t short_code = entry->short_code();
      const int wide_code = entry->wide_code();
      const bool narrow = short_code < 0 || (short_code > 0 && wide_code == 0);
      prototypes_.push_back({.code = static_cast<Builtin>(narrow ? int{short_code} : wide_code),
                             .version = entry->version(),
                             .custom_code = read_text(entry->custom_code())});
    }

    std::string unknown;
    std::vector<uint8_t> seen(prototypes_.size());
    for (const schema::SubGraph* graph : *root_->subgraphs()) {
      for (const schema::Operator* op : items(graph->operators())) {
        require_valid(op->opcode_index() < seen.size(), "operator code ", op->opcode_index(), " does not exist");
        const Operator& prototype = prototypes_[op->opcode_index()];
        if (std::exchange(seen[op->opcode_index()], true) || find_rule(prototype)) continue;
        unknown += text(unknown.empty() ? "" : ", ", type_of(prototype));
      }
    }
    require_supported(unknown.empty(), "the model uses operators that are not supported: ", unknown,
                      ". Convert it without them, for example without its pre- and post-processing");
  }

  void read_contents(const schema::Tensor& entry, FileTensor& tensor) {
    const schema::QuantizationParameters* parameters = entry.quantization();
    require_known_type(tensor.type);
    require_supported(entry.compression() == 0, "compressed tensors are not supported");
    require_supported(!parameters || parameters->details_type() == 0, "blockwise quantisation is not supported");
    const bool quantized = is_quantized(entry), plain = !quantized && !entry.sparsity();
    if (parameters && plain) {
      tensor.observed_min = copy(span_of(parameters->min()));
      tensor.observed_max = copy(span_of(parameters->max()));
    }

    const auto data = buffer(entry.buffer());
    if (data.empty() && !tensor.shape.contains(0)) {
      if (quantized) tensor.quantization = quantization_of(entry);
      if (!entry.sparsity()) return;
    }
    // Tensors that share a buffer go on sharing their contents.
    FileTensor* twin = plain && !data.empty() ? &decoded_[entry.buffer()] : nullptr;
    if (twin && twin->values && twin->type == tensor.type && twin->values.count() == tensor.shape.count()) {
      tensor.values = twin->values.reshaped(tensor.shape);
      tensor.encoded = twin->encoded;
      return;
    }
    allowance_.spend(int64_t{4} * tensor.shape.count());
    tensor.values = decode_values(entry, tensor.shape, data);
    if (tensor.values.dtype() == DType::Int && tensor.type != TensorType::INT32) {
      require_supported(plain, "sparse integers are not supported");
      tensor.encoded = std::make_shared<const Bytes>(copy(data));
    }
    if (twin) *twin = tensor;
  }

  FileTensor read_tensor(const schema::Tensor& entry) {
    FileTensor tensor{.name = read_text(entry.name()),
                      .type = entry.type(),
                      .has_rank = entry.has_rank() != 0,
                      .is_variable = entry.is_variable() != 0};
    try {
      tensor.shape = read_shape(entry.shape());
      tensor.signature = read_shape(entry.shape_signature());
      read_contents(entry, tensor);
    } catch (const Error& error) {
      fail(error.code(), "tensor ", Quoted{tensor.name}, ": ", error.what());
    }
    return tensor;
  }

  /// Like the stock runtimes, this takes a table of another type for no table.
  Options read_options(const schema::Operator& entry, const Operator& op) {
    const OptionsLayout& layout = rule_of(op).options;
    const std::string_view fields = layout.fields;
    const bool second = entry.second_options_type() != 0;
    const int type = second ? Options::kSecondUnion + entry.second_options_type() : entry.options_type();
    const auto* table = reinterpret_cast<const Table*>(second ? entry.second_options() : entry.options());
    if (!fields.empty() && type != layout.type) table = nullptr;

    Options options{.type = table ? type : 0};
    int lists = 0;
    for (int id = 0; id < fields.size(); id++) {
      const char kind = fields[id];
      const flatbuffers::voffset_t slot = field_slot(id);
      int& field = options.fields[id];
      field = OptionsLayout::default_of(kind);
      if (OptionsLayout::is_list(kind)) lists++;
      if (!table || !table->CheckField(slot)) continue;
      if (OptionsLayout::is_list(kind)) {
        const int item_size = kind == 'v' ? 4 : 1;
        require_intact(table->VerifyOffset(verifier_, slot));
        const auto* list = table->GetPointer<const flatbuffers::Vector<uint8_t>*>(slot);
        require_intact(verifier_.VerifyVectorOrString(reinterpret_cast<const uint8_t*>(list), item_size));
        options.lists[lists - 1] = read_text(list, item_size);
        field = 1;
      } else {
        field =
            OptionsLayout::is_byte(kind) ? read_field<uint8_t>(*table, slot, 0) : read_field<int32_t>(*table, slot, 0);
      }
    }
    for (const int id : layout.fields_of_kind('g')) {
      const uint32_t callee = options.fields[id];
      require_valid(callee > 0 && callee < root_->subgraphs()->size(), type_of(op), " calls no valid subgraph");
    }
    for (int id = static_cast<int>(fields.size()); table && type == layout.type && id < 2 * options.fields.size();
         id++) {
      require_supported(!table->CheckField(field_slot(id)), type_of(op), " has an option that we do not know");
    }
    return options;
  }

  template <typename T>
  int read_field(const Table& table, flatbuffers::voffset_t slot, T fallback) const {
    require_intact(table.VerifyField<T>(verifier_, slot, sizeof(T)));
    return table.GetField<T>(slot, fallback);
  }

  Operator read_operator(const schema::Operator& entry, const Subgraph& graph) {
    Operator op = prototypes_[entry.opcode_index()];
    op.id = operator_count_++;
    if (op.id >= limits::kTracedNodes) {
      fail(ErrorCode::LimitExceeded, "the model has over ", limits::kTracedNodes, " operators");
    }
    if (op.code != Builtin::CUSTOM) op.custom_code.clear();
    op.inputs = read_indices(entry.inputs(), graph, kAbsent);
    op.outputs = read_indices(entry.outputs(), graph);
    op.intermediates = read_indices(entry.intermediates(), graph, kAbsent);
    op.options = read_options(entry, op);
    op.custom_options = read_text(entry.custom_options());
    if (entry.large_custom_options_offset() > 1) {
      const Bytes options = copy(file_range(entry.large_custom_options_offset(), entry.large_custom_options_size()));
      op.custom_options.assign(reinterpret_cast<const char*>(options.data()), options.size());
    }
    op.custom_options_format = static_cast<uint8_t>(entry.custom_options_format());
    op.mutating_inputs = read_text(entry.mutating_variable_inputs());
    op.debug_index = entry.debug_metadata_index();
    return op;
  }

  /// Every tensor must have its value from one place, before it is read.
  static void check_data_flow(Subgraph& graph) {
    std::vector<uint8_t> written(graph.tensors.size()), used(graph.tensors.size());
    const auto write = [&](int index) {
      FileTensor& tensor = graph.tensors[index];
      require_valid(!used[index] && !written[index], "tensor ", Quoted{tensor.name}, " is written out of turn");
      written[index] = true;
      tensor.values = {};
      tensor.encoded = {};
    };
    const auto read = [&](int index) {
      if (index == kAbsent) return;
      const FileTensor& tensor = graph.tensors[index];
      require_valid(written[index] || tensor.stored() || tensor.is_variable, "tensor ", Quoted{tensor.name},
                    " is read, but it has no contents and no earlier operator computes it");
      used[index] = true;
    };
    std::ranges::for_each(graph.inputs, write);
    for (const Operator& op : graph.operators) {
      std::ranges::for_each(op.inputs, read);
      std::ranges::for_each(op.outputs, write);
    }
    std::ranges::for_each(graph.outputs, read);
  }

  Subgraph read_subgraph(const schema::SubGraph& entry) {
    Subgraph graph{.name = read_text(entry.name())};
    graph.tensors.reserve(items(entry.tensors()).size());
    for (const schema::Tensor* tensor : items(entry.tensors())) graph.tensors.push_back(read_tensor(*tensor));
    graph.inputs = read_indices(entry.inputs(), graph);
    graph.outputs = read_indices(entry.outputs(), graph);
    for (const schema::Operator* op : items(entry.operators())) graph.operators.push_back(read_operator(*op, graph));
    const auto& table = reinterpret_cast<const Table&>(entry);
    if (model_.format == Format::Circle) graph.data_format = read_field<uint8_t>(table, kDataFormatSlot, 0);
    graph.debug_index = read_field<int32_t>(table, debug_index_slot(model_.format), -1);
    check_data_flow(graph);
    return graph;
  }

  void read_signature(const schema::Signature& entry) {
    require_valid(entry.subgraph_index() < model_.subgraphs.size(), "a signature names no valid subgraph");
    const int subgraph = static_cast<int>(entry.subgraph_index());
    const auto read_ports = [&](const auto* ports) {
      std::vector<Signature::Port> result;
      for (const schema::NamedIndex* port : items(ports)) {
        require_valid(port->index() < model_.subgraphs[subgraph].tensors.size(), "a signature names no valid tensor");
        result.push_back({read_text(port->name()), static_cast<int>(port->index())});
      }
      return result;
    };
    model_.signatures.push_back(
        {read_text(entry.key()), subgraph, read_ports(entry.inputs()), read_ports(entry.outputs())});
  }

  std::span<const uint8_t> bytes_;
  flatbuffers::Verifier verifier_;
  Allowance allowance_;
  const schema::Model* root_ = nullptr;
  Model model_;
  /// By operator code index.
  std::vector<Operator> prototypes_;
  /// By buffer: the last tensor that was decoded from it.
  std::vector<FileTensor> decoded_;
  int operator_count_ = 0;
};

}  // namespace

Model read_model(std::span<const uint8_t> bytes) {
  if (bytes.size() >= FLATBUFFERS_MAX_BUFFER_SIZE) fail(ErrorCode::LimitExceeded, "the model file is 2 GiB or more");
  return Reader(bytes).read();
}

}  // namespace wasmfit::tflite
