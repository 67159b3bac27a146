// Opening model files, and matching how that fails.
#pragma once

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <iterator>

#include "tests/support/sessions.h"

namespace wasmfit::test {

inline std::unique_ptr<Session> open_session(Bytes file) {
  return std::make_unique<Session>(open_model(std::move(file)), SessionOptions{});
}

inline Bytes reference_file(const std::string& name) {
  for (const char* extension : {"tflite", "circle"}) {
    std::ifstream in(text(TESTS_DIR "/reference/cases/", name, "/model.", extension), std::ios::binary);
    if (in) return {std::istreambuf_iterator<char>(in), {}};
  }
  return {};
}

inline Bytes bytes_of(std::string_view content) { return {content.begin(), content.end()}; }

/// "Code: message" of what `action` throws, or nothing.
inline std::string failure_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return text(name_of(error.code()), ": ", error.what());
  }
  return "";
}

inline auto says(const char* code, const char* part) {
  struct Says : Catch::Matchers::MatcherBase<std::string> {
    Says(std::string own_code, std::string own_part) : code(std::move(own_code)), part(std::move(own_part)) {}
    bool match(const std::string& failure) const override {
      return failure.starts_with(code) && failure.contains(part);
    }
    std::string describe() const override { return "is " + code + " and mentions " + part; }
    std::string code, part;
  };
  return Says(code, part);
}

}  // namespace wasmfit::test
