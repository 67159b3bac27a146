// Prints the module's TypeScript declarations, from the same lists that bind it.
#include <cxxabi.h>

#include <algorithm>
#include <cstdio>
#include <ranges>

#include "bindings/functions.h"

namespace wasmfit::bindings {
namespace {

std::map<std::string, std::string> records;

template <typename T>
std::string type_of();

template <typename T>
std::string declare_record() {
  const std::string qualified = abi::__cxa_demangle(typeid(T).name(), nullptr, nullptr, nullptr);
  std::string name = qualified.substr(qualified.rfind(':') + 1), members;
  const auto field = [&]<typename Member>(const char* key, const Member&) {
    members += text("  ", key, ": ", type_of<Member>(), ";\n");
  };
  T record{};
  list_fields(field, record);
  records[name] = members;
  return name;
}

template <typename T, typename... Choices>
concept AnyOf = (std::same_as<T, Choices> || ...);

template <typename T>
std::string type_of() {
  if constexpr (std::is_void_v<T>) {
    return "void";
  } else if constexpr (std::same_as<T, bool>) {
    return "boolean";
  } else if constexpr (std::is_arithmetic_v<T> || std::same_as<T, void*>) {
    return "number";
  } else if constexpr (std::same_as<T, std::string>) {
    return "string";
  } else if constexpr (std::is_enum_v<T>) {
    std::string names;
    for (const char* name : kNames<T>) names += text(" | ", Quoted{name});
    return names;
  } else if constexpr (AnyOf<T, Bytes, std::span<const uint8_t>>) {
    return "Uint8Array";
  } else if constexpr (AnyOf<T, Tensor, std::span<float>, std::span<const float>>) {
    return "Float32Array";
  } else if constexpr (Optional<T>) {
    return type_of<typename T::value_type>() + " | undefined";
  } else if constexpr (Record<T>) {
    return declare_record<T>();
  } else {
    return type_of<std::ranges::range_value_t<T>>() + "[]";
  }
}

/// `call` is such as "update(learningRate)".
template <typename Result, typename... Parameters>
std::string declare_function(std::string call, Signature<Result, Parameters...> /*signature*/) {
  size_t at = 0;
  for (const std::string& type : std::vector<std::string>{type_of<std::remove_cvref_t<Parameters>>()...}) {
    at = call.find_first_of(",)", at);
    call.insert(at, ": " + type);
    at += type.size() + 3;
  }
  return text("  ", call, ": ", type_of<std::remove_cvref_t<Result>>(), ";\n");
}

std::string declarations() {
  std::string all = "export interface Session {\n";
  list_functions([&](const char* call, auto bound) { all += declare_function(call, bound); });
  all += "}\n";
  for (const auto& [name, members] : records) all += text("export type ", name, " = {\n", members, "};\n");
  return all + "export default function createModule(options: object): Promise<Session>;";
}

}  // namespace
}  // namespace wasmfit::bindings

int main() { std::puts(wasmfit::bindings::declarations().c_str()); }
