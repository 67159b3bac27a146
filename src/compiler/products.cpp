#include "compiler/products.h"

namespace wasmfit {

bool is_product(Value y) { return y.inputs().size() == 2 && y.op().as_producer() != nullptr; }

bool is_matrix_product(Value y) { return is_product(y) && y.op().follow_axis(y, 0, -2).has_value(); }

std::optional<int> unit_axis(Value y) {
  return is_product(y) ? static_cast<const Producer&>(y.op()).unit_axis(y) : std::nullopt;
}

}  // namespace wasmfit
