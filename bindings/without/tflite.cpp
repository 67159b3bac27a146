// Stands in for the TFLite and Circle importer in a module that is linked without it.
#include "formats/tflite/tflite.h"

#include "formats/tflite/network.h"

namespace wasmfit {
namespace {

[[noreturn]] void refuse() { fail(ErrorCode::InvalidModel, "this is not an ONNX file"); }

}  // namespace

// NOLINTNEXTLINE(performance-unnecessary-value-param): the importer's signature.
std::unique_ptr<ModelFile> open_tflite(Bytes) { refuse(); }
NewNetwork build_network(const Shape&, const std::vector<LayerSpec>&, uint32_t) { refuse(); }

}  // namespace wasmfit
