// A parsed model file of any format: it can replay itself as a graph, and write itself back with changes.
#pragma once

#include <map>
#include <memory>
#include <optional>

#include "formats/tracer.h"

namespace wasmfit {

namespace tflite {
struct Model;
}

enum class Format { Tflite, Circle, Onnx };

constexpr int kFreeAxis = -1;

/// real = (raw - zero_point) * scale, for raw from `lowest` to `highest`.
struct Quantization {
  float scale;
  int zero_point, lowest, highest;
};

/// An input or output as the file declares it.
struct FilePort {
  std::string name;
  /// Its name in the file's signature, if that has another.
  std::string alias;
  /// Float for a quantised port: the graph sees real values.
  DType dtype = DType::Float;
  /// The declared type in NumPy's words: "float32", "int64", "uint8", "bool".
  std::string type_name;
  /// With kFreeAxis where the file leaves an extent open. An output's may be missing or wrong.
  Shape shape;
  /// For each axis, the symbol of a free extent if the format has them, else empty. May be left out.
  std::vector<std::string> axis_names;
  std::optional<Quantization> quantization;
};

/// What a file's standard metadata says about its use.
struct Documentation {
  /// The first output's label file, undecoded. Empty if there is none.
  Bytes label_file;
  /// The first input is (pixel - mean) / deviation. Each has one entry, one per channel, or none if unknown.
  std::vector<float> mean, deviation;
};

/// Circle's training info.
struct TrainingInfo {
  enum class Optimizer { Sgd, Adam };
  enum class Loss { SparseCategoricalCrossentropy, CategoricalCrossentropy, MeanSquaredError };

  Optimizer optimizer = Optimizer::Sgd;
  float learning_rate = 0, beta1 = 0.9F, beta2 = 0.999F, epsilon = 1e-7F;
  Loss loss = Loss::MeanSquaredError;
  bool from_logits = false;
  bool sum_reduction = false;
  int epochs = 0, batch_size = 0;  // Zero if not given.
  /// As in `Origin::position`. Empty if the file has no list.
  std::vector<int> trainable_operators;
};

/// New values for the stored tensor that `sites` read. If other sites read it too, these get a tensor of their own.
struct TensorUpdate {
  std::string name;
  Tensor tensor;
  std::vector<Site> sites;
  /// Kernels are what int8 export quantises.
  Role role;
};

/// A classifier that becomes the model's only output. Operators and tensors that it does not need are dropped.
struct Head {
  struct Dense {
    std::string name;  // Of the layer, and of its result after the activation.
    std::string kernel_name, bias_name;
    Tensor kernel, bias;  // [out, in] and [out].
  };

  /// A tensor of the main graph, with the batch on axis 0.
  std::string features;
  int feature_rank = 2;
  /// Axes that are averaged away first. What remains is flattened to [batch, in].
  Dims pooled_axes;
  /// If not empty, an input of [batch, time] that weighs the mean over axis 1.
  std::string mask;
  /// The name to give the flattened features.
  std::string pooled_name;
  /// ReLU follows each but the last, and softmax the last.
  std::vector<Dense> layers;
  std::string output_name;
  /// One per line, for the format's standard label file if the model has one. Old labels always go.
  Bytes label_file;
};

enum class WeightType { Float32, Float16, Int8 };

struct SaveOptions {
  /// By default the format that was loaded.
  std::optional<Format> format;
  WeightType weight_type = WeightType::Float32;
  std::vector<TensorUpdate> updates;
  std::optional<Head> head;
  /// Entries to add or replace; an empty value removes one.
  std::map<std::string, Bytes> metadata;
  std::optional<TrainingInfo> training_info;
};

class ModelFile {
 public:
  virtual ~ModelFile() = default;

  virtual Format format() const = 0;
  virtual const std::vector<FilePort>& inputs() const = 0;
  virtual const std::vector<FilePort>& outputs() const = 0;

  /// Replays the model on inputs of concrete shapes, entering each operator's origin. Errors name the operator.
  virtual Values trace(Tracer& tracer, std::span<const Value> inputs) const = 0;

  /// The file with these changes and all else kept. A quantised file comes out as the float32 model that is traced.
  virtual Bytes save(const SaveOptions& options) const = 0;

  /// An entry of the file's own key-value metadata; empty if absent.
  virtual Bytes metadata(std::string_view key) const = 0;
  virtual Documentation documentation() const { return {}; }
  virtual std::optional<TrainingInfo> training_info() const { return std::nullopt; }
  /// The tables of a TFLite or Circle file, by which onert's side files name tensors and operators.
  virtual const tflite::Model* tables() const { return nullptr; }
};

/// The contents of the files that an ONNX model keeps its tensors in, by the name that it gives them.
using ExternalData = std::map<std::string, Bytes>;

/// The content decides the format. Fails with InvalidModel, or with Unsupported listing every unknown operator.
std::unique_ptr<ModelFile> open_model(Bytes bytes, ExternalData external = {});

/// The names that `open_model` needs in `external`.
std::vector<std::string> external_files(std::span<const uint8_t> bytes);

}  // namespace wasmfit
