// Stands in for the ONNX importer in a module that is linked without it.
#include "formats/onnx/onnx.h"

namespace wasmfit {
namespace {

[[noreturn]] void refuse() { fail(ErrorCode::InvalidModel, "this is not a TFLite or Circle file"); }

}  // namespace

// NOLINTNEXTLINE(performance-unnecessary-value-param): the importer's signature.
std::unique_ptr<ModelFile> open_onnx(Bytes, ExternalData) { refuse(); }
std::vector<std::string> onnx_external_files(std::span<const uint8_t>) { refuse(); }

}  // namespace wasmfit
