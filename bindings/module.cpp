// Hands the functions to embind.
#include <emscripten/bind.h>

#include "conversions.h"
#include "functions.h"
#include "guard.h"

namespace wasmfit::bindings {
namespace {

/// Numbers cross as they are, so that a step makes no JavaScript object.
template <typename T>
using Wire = std::conditional_t<std::is_arithmetic_v<T> || std::is_void_v<T>, T, val>;

/// What holds an argument during its call.
template <typename T>
struct Owner : std::remove_cvref<T> {};
template <typename T>
struct Owner<std::span<const T>> : std::type_identity<std::vector<T>> {};

template <typename Parameter>
auto argument(const Wire<Parameter>& given) {
  if constexpr (std::is_arithmetic_v<Parameter>) {
    return given;
  } else {
    typename Owner<Parameter>::type value{};
    from_js(given, value);
    return value;
  }
}

/// Arguments and the result are converted in here too, since that can run out of memory.
template <auto Function, typename Result, typename... Parameters>
Wire<Result> call_guarded(Wire<Parameters>... given) {
  const auto call = [&]() -> Result {
    if constexpr (std::invocable<decltype(Function), Parameters...>) {
      return Function(argument<Parameters>(given)...);
    } else {
      return std::invoke(Function, *the_session, argument<Parameters>(given)...);
    }
  };
  try {
    if constexpr (std::same_as<Wire<Result>, Result>) {
      return call();
    } else {
      return to_js(call());
    }
  } catch (...) {
    report_current_exception();
    return Wire<Result>();
  }
}

template <auto Function, typename Result, typename... Parameters>
constexpr auto guarded(Signature<Result, Parameters...> /*signature*/) {
  return &call_guarded<Function, Result, Parameters...>;
}

}  // namespace

EMSCRIPTEN_BINDINGS(wasmfit) {
  list_functions([]<auto Function>(const char* name, Bound<Function> bound) {
    emscripten::function(name, guarded<Function>(bound));
  });
}

}  // namespace wasmfit::bindings
