// What each stored tensor of a file goes on to do in its graph: the evidence for what counts as a weight.
#pragma once

#include "train/signature.h"

namespace wasmfit {

/// One operand of one operator in the file.
struct StoredRead {
  Site site;
  int id;
  std::string name;
  Tensor tensor;
  Origin origin;
  /// Inferred if nothing shows that it is a weight here.
  Role role;
  /// Reads of one layer have the same key, and keys rise in running order.
  int layer = -1;
  int uses = 0;
  bool frozen = false;
  /// It is the data that a layer multiplies, and all one value: an initial state.
  bool is_state = false;
  /// A kernel that only whole matrix products use.
  bool is_matrix = true;
  int unit_axis = kNoAxis;
  /// As in `WeightInfo`.
  Shape repeats;
};

struct LayerSighting {
  Origin origin;
  Shape result;
};

struct WeightEvidence {
  std::vector<StoredRead> reads;
  /// By `StoredRead::layer`.
  std::vector<LayerSighting> layers;
};

WeightEvidence find_weight_uses(const ModelFile& file, const Signature& signature);

}  // namespace wasmfit
