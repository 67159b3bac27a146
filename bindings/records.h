// The enums and structs that cross to JavaScript: an enum as the name of its value, and a struct as a plain object.
#pragma once

#include "formats/tflite/network.h"
#include "lanes.h"
#include "train/session.h"

namespace wasmfit::bindings {

struct NamedBytes {
  std::string name;
  Bytes bytes;
};

struct Description {
  Format format = Format::Tflite;
  std::span<const Port> inputs, outputs;
  std::span<const LayerInfo> layers;
  std::span<const WeightInfo> weights;
  Documentation documentation;
  std::optional<TrainingInfo> training_info;
};

/// In the enum's order.
template <typename Enum>
constexpr auto kNames = nullptr;

template <>
inline constexpr auto kNames<DType> = std::array{"float", "int"};
template <>
inline constexpr auto kNames<Format> = std::array{"tflite", "circle", "onnx"};
template <>
inline constexpr auto kNames<Role> = std::array{"inferred", "kernel", "bias", "scale", "shift"};
template <>
inline constexpr auto kNames<WeightType> = std::array{"float32", "float16", "int8"};
template <>
inline constexpr auto kNames<Task> = std::array{"predict", "evaluate", "train", "features"};
template <>
inline constexpr auto kNames<Rows> = std::array{"all", "upperHalf", "lowerHalf"};
template <>
inline constexpr auto kNames<OptimizerKind> = std::array{"sgd", "adam", "rmsprop"};
template <>
inline constexpr auto kNames<LossKind> =
    std::array{"meanSquaredError",   "meanAbsoluteError",       "huber",
               "binaryCrossentropy", "categoricalCrossentropy", "sparseCategoricalCrossentropy"};
template <>
inline constexpr auto kNames<MetricKind> =
    std::array{"accuracy", "topKAccuracy", "meanSquaredError", "meanAbsoluteError", "crossentropy"};
template <>
inline constexpr auto kNames<TrainingInfo::Optimizer> = std::array{"sgd", "adam"};
template <>
inline constexpr auto kNames<TrainingInfo::Loss> =
    std::array{"sparseCategoricalCrossentropy", "categoricalCrossentropy", "meanSquaredError"};
template <>
inline constexpr auto kNames<LayerSpec::Kind> = std::array{"dense",
                                                           "conv1d",
                                                           "conv2d",
                                                           "depthwiseConv2d",
                                                           "maxPooling1d",
                                                           "maxPooling2d",
                                                           "averagePooling1d",
                                                           "averagePooling2d",
                                                           "globalMaxPooling",
                                                           "globalAveragePooling",
                                                           "embedding",
                                                           "gru",
                                                           "lstm",
                                                           "layerNormalization",
                                                           "dropout",
                                                           "flatten",
                                                           "activation"};

// Each calls `field(name, member)` for the members that cross.

void list_fields(auto& field, NamedBytes& of) {
  field("name", of.name);
  field("bytes", of.bytes);
}

void list_fields(auto& field, Quantization& of) {
  field("scale", of.scale);
  field("zeroPoint", of.zero_point);
  field("lowest", of.lowest);
  field("highest", of.highest);
}

void list_fields(auto& field, FilePort& of) {
  field("name", of.name);
  field("alias", of.alias);
  field("dtype", of.dtype);
  field("typeName", of.type_name);
  field("shape", of.shape);
  field("quantization", of.quantization);
}

void list_fields(auto& field, Port& of) {
  field("file", of.file);
  field("batchAxis", of.batch_axis);
  field("shared", of.shared);
  field("indexLimit", of.index_limit);
  field("classAxis", of.class_axis);
}

void list_fields(auto& field, WeightInfo& of) {
  field("name", of.name);
  field("shape", of.shape);
  field("layer", of.layer);
  field("role", of.role);
  field("frozenByDefault", of.frozen_by_default);
  field("adaptable", of.adaptable);
  field("unitAxis", of.unit_axis);
  field("adapter", of.adapter);
}

void list_fields(auto& field, LayerInfo& of) {
  field("name", of.name);
  field("type", of.type);
  field("weights", of.weights);
  field("operators", of.operators);
  field("outputShape", of.output_shape);
}

void list_fields(auto& field, Documentation& of) {
  field("labelFile", of.label_file);
  field("mean", of.mean);
  field("deviation", of.deviation);
}

void list_fields(auto& field, TrainingInfo& of) {
  field("optimizer", of.optimizer);
  field("learningRate", of.learning_rate);
  field("beta1", of.beta1);
  field("beta2", of.beta2);
  field("epsilon", of.epsilon);
  field("loss", of.loss);
  field("fromLogits", of.from_logits);
  field("sumReduction", of.sum_reduction);
  field("epochs", of.epochs);
  field("batchSize", of.batch_size);
  field("trainableOperators", of.trainable_operators);
}

void list_fields(auto& field, Description& of) {
  field("format", of.format);
  field("inputs", of.inputs);
  field("outputs", of.outputs);
  field("layers", of.layers);
  field("weights", of.weights);
  field("documentation", of.documentation);
  field("trainingInfo", of.training_info);
}

void list_fields(auto& field, LossOptions& of) {
  field("output", of.output);
  field("kind", of.kind);
  field("fromLogits", of.from_logits);
  field("axis", of.axis);
  field("labelSmoothing", of.label_smoothing);
  field("delta", of.delta);
  field("weight", of.weight);
}

void list_fields(auto& field, MetricOptions& of) {
  field("loss", of.loss);
  field("kind", of.kind);
  field("k", of.k);
}

void list_fields(auto& field, OptimizerOptions& of) {
  field("kind", of.kind);
  field("momentum", of.momentum);
  field("nesterov", of.nesterov);
  field("beta1", of.beta1);
  field("beta2", of.beta2);
  field("rho", of.rho);
  field("epsilon", of.epsilon);
  field("weightDecay", of.weight_decay);
  field("globalClipNorm", of.global_clip_norm);
}

void list_fields(auto& field, TrainedWeight& of) {
  field("weight", of.weight);
  field("rows", of.rows);
}

void list_fields(auto& field, LoraOptions& of) {
  field("rank", of.rank);
  field("alpha", of.alpha);
  field("weights", of.weights);
}

void list_fields(auto& field, PrivacyOptions& of) { field("clipNorm", of.clip_norm); }

void list_fields(auto& field, CompileOptions& of) {
  field("losses", of.losses);
  field("metrics", of.metrics);
  field("sumReduction", of.sum_reduction);
  field("optimizer", of.optimizer);
  field("trainable", of.trainable);
  field("lora", of.lora);
  field("privacy", of.privacy);
}

void list_fields(auto& field, Request& of) {
  field("task", of.task);
  field("sampleShapes", of.sample_shapes);
  field("batch", of.batch);
  field("fromFeatures", of.from_features);
}

void list_fields(auto& field, Slot& of) {
  field("address", of.data);
  field("dtype", of.dtype);
  field("sampleShape", of.sample_shape);
  field("shared", of.shared);
  field("classes", of.classes);
}

void list_fields(auto& field, Feed& of) {
  field("rows", of.rows);
  field("exact", of.exact);
  field("inputs", of.inputs);
  field("targets", of.targets);
  field("sampleWeights", of.sample_weights);
  field("outputs", of.outputs);
  field("plannedBytes", of.planned_bytes);
  field("multiplyAdds", of.multiply_adds);
}

void list_fields(auto& field, Origin& of) {
  field("type", of.type);
  field("name", of.name);
}

void list_fields(auto& field, OperatorTime& of) {
  field("kernel", of.kernel);
  field("origin", of.origin);
  field("milliseconds", of.milliseconds);
}

void list_fields(auto& field, Dropout& of) {
  field("tensor", of.tensor);
  field("rate", of.rate);
}

void list_fields(auto& field, HeadOptions& of) {
  field("classes", of.classes);
  field("at", of.at);
  field("hidden", of.hidden);
  field("labelFile", of.label_file);
}

void list_fields(auto& field, LayerSpec& of) {
  field("kind", of.kind);
  field("name", of.name);
  field("units", of.units);
  field("vocabulary", of.vocabulary);
  field("size", of.size);
  field("strides", of.strides);
  field("dilation", of.dilation);
  field("samePadding", of.same_padding);
  field("useBias", of.use_bias);
  field("returnSequences", of.return_sequences);
  field("epsilon", of.epsilon);
  field("activation", of.activation);
}

void list_fields(auto& field, NewNetwork& of) {
  field("file", of.file);
  field("results", of.results);
}

void list_fields(auto& field, Lane& of) {
  field("entry", of.entry);
  field("abandon", of.abandon);
  field("pool", of.pool);
  field("lane", of.lane);
  field("stackTop", of.stack_top);
}

template <typename T>
concept Record = requires(T& record, int field) { list_fields(field, record); };

template <typename T>
concept Optional = std::same_as<T, std::optional<typename T::value_type>>;

}  // namespace wasmfit::bindings
