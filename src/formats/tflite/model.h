// A TFLite or Circle file as plain, editable values. Copies share the tensors' contents.
#pragma once

#include <climits>
#undef ARG_MAX  // A POSIX limit, and the name of an operator.

#include "formats/model_file.h"
#include "tflite_generated.h"

namespace wasmfit::tflite {

using schema::Builtin;
using schema::TensorType;

/// Positions in a subgraph's list of tensors.
using Indices = std::vector<int>;
constexpr int kAbsent = -1;

struct FileTensor {
  std::string name;
  TensorType type = TensorType::FLOAT32;
  /// A free extent is usually 1 here, and -1 in `signature`, which is empty if there is none.
  Shape shape, signature;
  bool has_rank = true, is_variable = false;
  /// The contents of a constant as a graph sees them: dense, and dequantised.
  Tensor values;
  /// The contents as they are written, where that differs.
  std::shared_ptr<const Bytes> encoded;
  /// The mapping of a quantised tensor that is computed.
  std::optional<Quantization> quantization;
  /// The scales of `encoded` int8 values, along `scale_axis`.
  std::vector<float> scales;
  int scale_axis = 0;
  /// What calibration has seen. Only carried along.
  std::vector<float> observed_min, observed_max;

  bool stored() const { return values || encoded; }
  /// With kFreeAxis where an extent is open.
  Shape declared_shape() const;
  void declare_shape(const Shape& declared);
};

/// The fields of an options table, as the operator's `OptionsLayout` describes them.
struct Options {
  static constexpr int kSecondUnion = 256;

  /// The table's number in the first union, or kSecondUnion more than that in the second. Zero if there is no table.
  int type = 0;
  /// Floats are kept by their bits. A list or string has 1 here if it is present.
  std::array<int, 8> fields{};
  /// The contents of the lists and strings, in order.
  std::array<std::string, 2> lists;
};

enum Padding { kSame, kValid };
enum Activation { kLinear, kRelu, kReluN1To1, kRelu6, kTanh };

struct Operator {
  Builtin code = Builtin::ADD;
  int version = 1;
  /// Its number through all subgraphs of the loaded file, as in `Site`. kAbsent for one that we added.
  int id = kAbsent;
  Indices inputs, outputs, intermediates;
  Options options;
  std::string custom_code, custom_options, mutating_inputs;
  int custom_options_format = 0, debug_index = -1;

  int input(int slot) const { return slot < inputs.size() ? inputs[slot] : kAbsent; }
};

/// Each tensor has at most one writer, which comes before its readers. Each operator has a `Rule`.
struct Subgraph {
  std::string name;
  std::vector<FileTensor> tensors;
  Indices inputs, outputs;
  std::vector<Operator> operators;
  int data_format = 0, debug_index = -1;

  /// The index of the tensor of that name, or kAbsent.
  int find(std::string_view tensor_name) const;
};

struct Signature {
  struct Port {
    std::string name;
    int tensor;
  };
  std::string key;
  int subgraph = 0;
  std::vector<Port> inputs, outputs;
};

struct MetadataEntry {
  std::string name;
  Bytes content;
};

/// A member of the zip archive that may follow the flatbuffer.
struct PackedFile {
  std::string name;
  /// As stored: compressed unless `method` is 0.
  Bytes content;
  uint32_t flags = 0, method = 0, modified = 0, checksum = 0, size = 0;
};

struct Model {
  Format format = Format::Tflite;
  uint32_t version = 3;
  std::string description;
  /// The first is the main graph.
  std::vector<Subgraph> subgraphs;
  std::vector<Signature> signatures;
  std::vector<MetadataEntry> metadata;
  /// What old files have in place of named metadata.
  std::vector<Bytes> unnamed_metadata;
  std::optional<std::vector<PackedFile>> archive;

  Subgraph& main() { return subgraphs[0]; }
  const Subgraph& main() const { return subgraphs[0]; }

  /// Empty if absent.
  std::span<const uint8_t> find_metadata(std::string_view name) const;
  /// Empty content removes the entry.
  void set_metadata(std::string_view name, Bytes content);
};

/// How many operands and subgraph outputs read each tensor.
std::vector<int> count_readers(const Subgraph& graph);

/// For each subgraph, whether one of `roots` is it or calls it.
std::vector<uint8_t> reachable_subgraphs(const Model& model, Indices roots);

}  // namespace wasmfit::tflite
