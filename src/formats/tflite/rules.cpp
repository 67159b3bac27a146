#include "formats/tflite/rules.h"

namespace wasmfit::tflite {
namespace {

constexpr int kFirstCode = static_cast<int>(Builtin::MIN);
constexpr int kCodes = static_cast<int>(Builtin::MAX) - kFirstCode + 1;

std::array<const Rule*, kCodes> index_rules() {
  std::array<const Rule*, kCodes> by_code{};
  for (const auto family :
       {math_rules(), layout_rules(), indexing_rules(), layer_rules(), recurrent_rules(), control_rules()}) {
    for (const Rule& rule : family) by_code[static_cast<int>(rule.code) - kFirstCode] = &rule;
  }
  return by_code;
}

}  // namespace

Dims OptionsLayout::fields_of_kind(char kind) const {
  Dims found;
  for (int i = 0; fields[i] != '\0'; i++) {
    if (fields[i] == kind) found.push_back(i);
  }
  return found;
}

const Rule* find_rule(const Operator& op) {
  static const auto by_code = index_rules();
  if (op.code < Builtin::MIN || op.code > Builtin::MAX) return nullptr;
  if (op.code == Builtin::CUSTOM && op.custom_code != kTransposeBias) return nullptr;
  return by_code[static_cast<int>(op.code) - kFirstCode];
}

std::string type_of(const Operator& op) {
  if (op.code == Builtin::CUSTOM && !op.custom_code.empty()) return op.custom_code;
  const std::string name = schema::EnumNameBuiltin(op.code);
  return name.empty() ? text("operator ", static_cast<int>(op.code)) : name;
}

const int* fused_activation(const Operator& op) {
  const Dims fields = rule_of(op).options.fields_of_kind('a');
  return fields.rank() > 0 ? &op.options.fields[fields[0]] : nullptr;
}

}  // namespace wasmfit::tflite
