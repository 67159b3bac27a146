// No C++ exception crosses into JavaScript: it would skip embind's clean-up and leave the stack pointer low. A failed
// call reports to the module's `onFailure` and returns an empty result, and the JavaScript side throws.
#pragma once

namespace wasmfit::bindings {

/// Call it from a catch block.
void report_current_exception();

}  // namespace wasmfit::bindings
