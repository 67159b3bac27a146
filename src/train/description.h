// What a session tells about its model.
#pragma once

#include "formats/model_file.h"

namespace wasmfit {

constexpr int kNoAxis = -1;

struct Port {
  /// Its `shape` has kFreeAxis for the batch, whatever batch the file was exported with.
  FilePort file;
  /// kNoAxis if `file.shape` has none: then the port is `shared`, or a sample has the whole of that shape.
  int batch_axis = 0;
  /// An input that takes one tensor for all samples.
  bool shared = false;
  /// If positive, an integer input indexes a table of this many rows.
  int index_limit = 0;
  /// Of an output: where a softmax runs, or else the channels. kNoAxis if it has only the batch axis.
  int class_axis = kNoAxis;
};

struct WeightInfo {
  /// Unique, and the same for the same file.
  std::string name;
  Shape shape;
  /// An index into `Session::layers`.
  int layer = 0;
  /// Never Inferred.
  Role role = Role::Kernel;
  /// Preprocessing, decoding and masks: trained only if asked for by name.
  bool frozen_by_default = false;
  /// The kernel of a dense, matrix-product or 1x1 convolution layer, so it can take a LoRA adapter.
  bool adaptable = false;
  /// The axis of a kernel's output units, for training half of them; otherwise kNoAxis.
  int unit_axis = kNoAxis;
  /// [outer, batch, rest] if a converter has repeated it for each sample of a fixed batch; otherwise empty. The first
  /// sample's values then stand for all.
  Shape repeats;
  /// A half of a LoRA adapter. These follow the file's own weights.
  bool adapter = false;
  /// As in `StoredTensor::id`; -1 for an adapter.
  int stored_id = -1;
};

struct LayerInfo {
  /// Unique.
  std::string name;
  /// The file's name for the layer's main operator.
  std::string type;
  /// Indices into `Session::weights`.
  std::vector<int> weights;
  /// As in `Origin::position`, of every operator that reads one of its weights.
  std::vector<int> operators;
  /// With kFreeAxis for the batch.
  Shape output_shape;
};

}  // namespace wasmfit
