// Our values as plain JavaScript ones, which need no `delete()`. Embind's value objects would do the same in 12 kB more
// of the download, since they convert each type both ways and keep its C++ name.
#pragma once

#include <emscripten/val.h>

#include "records.h"

namespace wasmfit::bindings {

using emscripten::val;

template <typename T>
val to_js(const T& value);
template <typename T>
void from_js(const val& given, T& value);

/// Valid until the memory next grows.
template <typename T>
val view_of(std::span<T> values) {
  return val(emscripten::typed_memory_view(values.size(), values.data()));
}

struct FieldWriter {
  val object = val::object();
  void operator()(const char* name, const auto& member) { set(name, to_js(member)); }
  void set(const char* name, const val& value) { object.set(val(name), value); }
};

struct FieldReader {
  const val& object;
  void operator()(const char* name, auto& member) const { from_js(object[name], member); }
};

template <typename T>
val to_js(const T& value) {
  if constexpr (std::same_as<T, bool> || std::same_as<T, std::string>) {
    return val(value);
  } else if constexpr (std::is_arithmetic_v<T>) {
    return val(static_cast<double>(value));
  } else if constexpr (std::same_as<T, void*>) {
    return to_js(reinterpret_cast<uintptr_t>(value));
  } else if constexpr (std::is_enum_v<T>) {
    return val(kNames<T>[static_cast<size_t>(value)]);
  } else if constexpr (std::same_as<T, std::span<float>>) {
    return view_of(value);
  } else if constexpr (std::same_as<T, Tensor>) {
    return view_of(value.floats()).template call<val>("slice");
  } else if constexpr (std::same_as<T, Bytes>) {
    return view_of(std::span(value)).template call<val>("slice");
  } else if constexpr (Optional<T>) {
    return value ? to_js(*value) : val::undefined();
  } else if constexpr (Record<T>) {
    FieldWriter writer;
    list_fields(writer, const_cast<T&>(value));
    return std::move(writer.object);
  } else {
    val array = val::array();
    for (const auto& element : value) array.call<void>("push", to_js(element));
    return array;
  }
}

/// Fails with InvalidOption for any other name.
int index_of_name(std::span<const char* const> names, const val& name);

/// `value` is as default-constructed.
template <typename T>
void from_js(const val& given, T& value) {
  if constexpr (std::is_arithmetic_v<T> || std::same_as<T, std::string>) {
    value = given.as<T>();
  } else if constexpr (std::is_enum_v<T>) {
    value = static_cast<T>(index_of_name(kNames<T>, given));
  } else if constexpr (std::same_as<T, Dims>) {
    std::vector<int> entries;
    from_js(given, entries);
    value = Dims(entries);
  } else if constexpr (Optional<T>) {
    if (!given.isUndefined()) from_js(given, value.emplace());
  } else if constexpr (Record<T>) {
    const FieldReader reader{given};
    list_fields(reader, value);
  } else {
    T(given["length"].as<size_t>()).swap(value);
    if constexpr (std::is_arithmetic_v<typename T::value_type>) {
      view_of(std::span(value)).template call<void>("set", given);
    } else {
      for (size_t i = 0; i < value.size(); ++i) from_js(given[i], value[i]);
    }
  }
}

}  // namespace wasmfit::bindings
