#include "conversions.h"

#include <algorithm>

namespace wasmfit::bindings {

int index_of_name(std::span<const char* const> names, const val& name) {
  const auto given = name.as<std::string>();
  const auto found = std::ranges::find(names, given);
  if (found == names.end()) fail(ErrorCode::InvalidOption, "unknown name ", Quoted{given});
  return static_cast<int>(found - names.begin());
}

}  // namespace wasmfit::bindings
