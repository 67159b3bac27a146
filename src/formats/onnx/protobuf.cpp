#include "formats/onnx/protobuf.h"

#include <algorithm>
#include <iterator>
#include <protozero/types.hpp>
#include <protozero/varint.hpp>

#include "base/error.h"

namespace wasmfit::onnx {
namespace {

using Wire = protozero::pbf_wire_type;

void require_well_formed(bool holds) {
  require_valid(holds, "the file is not a TFLite, Circle or ONNX model, or it is truncated or damaged");
}

// The link inlines nothing by itself, so what runs for each element of a list is flattened.
[[gnu::flatten]] uint64_t take_varint(std::string_view& input) {
  const char* next = input.data();
  uint64_t value = 0;
  try {
    value = protozero::decode_varint(&next, input.data() + input.size());
  } catch (const protozero::exception&) {
    require_well_formed(false);
  }
  input.remove_prefix(next - input.data());
  return value;
}

void put_varint(std::string& out, uint64_t value) { protozero::write_varint(std::back_inserter(out), value); }

/// Steps through fields. protozero's own reader asserts on bad tags, and its length check wraps in 32 bits.
struct Cursor {
  std::string_view remaining;
  int tag = 0;
  Wire wire = Wire::varint;
  std::string_view payload, whole;

  [[gnu::flatten]] bool next() {
    if (remaining.empty()) return false;
    const std::string_view start = remaining;
    const uint64_t key = take_varint(remaining);
    require_well_formed(key >= 8 && key <= UINT32_MAX);
    tag = static_cast<int>(key >> 3);
    wire = static_cast<Wire>(key & 7);
    const uint64_t size = payload_size();
    require_well_formed(size <= remaining.size());
    payload = remaining.substr(0, size);
    remaining.remove_prefix(size);
    whole = start.substr(0, start.size() - remaining.size());
    return true;
  }

  [[gnu::flatten]] bool next(int wanted) {
    while (next())
      if (tag == wanted) return true;
    return false;
  }

  uint64_t payload_size() {
    if (wire == Wire::length_delimited) return take_varint(remaining);
    if (wire == Wire::fixed32) return 4;
    if (wire == Wire::fixed64) return 8;
    require_well_formed(wire == Wire::varint);
    std::string_view after = remaining;
    take_varint(after);
    return remaining.size() - after.size();
  }
};

}  // namespace

bool Message::has(int tag) const { return Cursor{encoded_}.next(tag); }

int64_t Message::integer(int tag) const {
  const std::vector<int64_t> values = integers(tag);
  return values.empty() ? 0 : values.back();
}

std::string_view Message::bytes(int tag) const {
  const std::vector<std::string_view> values = all(tag);
  return values.empty() ? "" : values.back();
}

std::vector<std::string_view> Message::all(int tag) const {
  std::vector<std::string_view> values;
  for (Cursor field{encoded_}; field.next(tag);) {
    require_well_formed(field.wire == Wire::length_delimited);
    values.push_back(field.payload);
  }
  return values;
}

std::vector<int64_t> Message::integers(int tag) const {
  std::vector<int64_t> values;
  for (Cursor field{encoded_}; field.next(tag);) {
    require_well_formed(field.wire == Wire::varint || field.wire == Wire::length_delimited);
    while (!field.payload.empty()) values.push_back(static_cast<int64_t>(take_varint(field.payload)));
  }
  return values;
}

std::string Message::fixed(int tag) const {
  std::string values;
  for (Cursor field{encoded_}; field.next(tag);) {
    require_well_formed(field.wire != Wire::varint && field.payload.size() % 4 == 0);
    values += field.payload;
  }
  return values;
}

[[gnu::flatten]] std::string Message::without(std::initializer_list<int> tags) const {
  std::string rest;
  for (Cursor field{encoded_}; field.next();)
    if (!std::ranges::contains(tags, field.tag)) rest += field.whole;
  return rest;
}

Writer& Writer::integer(int tag, int64_t value) {
  put_varint(own_, tag << 3 | static_cast<int>(Wire::varint));
  put_varint(own_, value);
  return *this;
}

Writer& Writer::real(int tag, float value) {
  put_varint(own_, tag << 3 | static_cast<int>(Wire::fixed32));
  return fields(characters(std::span(&value, 1)));
}

Writer& Writer::bytes(int tag, std::string_view value) {
  begin_bytes(tag, value.size());
  return fields(value);
}

Writer& Writer::borrowed_bytes(int tag, std::string_view value) {
  begin_bytes(tag, value.size());
  loans_.push_back({own_.size(), value});
  return *this;
}

Writer& Writer::message(int tag, const Writer& inner) {
  begin_bytes(tag, inner.size());
  for (const Loan& loan : inner.loans_) loans_.push_back({own_.size() + loan.position, loan.bytes});
  return fields(inner.own_);
}

Writer& Writer::fields(std::string_view encoded) {
  own_ += encoded;
  return *this;
}

Bytes Writer::finish() const {
  Bytes out(size());
  char* next = reinterpret_cast<char*>(out.data());
  size_t copied = 0;
  for (const Loan& loan : loans_) {
    next += own_.copy(next, loan.position - copied, copied);
    next += loan.bytes.copy(next, loan.bytes.size());
    copied = loan.position;
  }
  own_.copy(next, own_.size(), copied);
  return out;
}

void Writer::begin_bytes(int tag, size_t size) {
  put_varint(own_, tag << 3 | static_cast<int>(Wire::length_delimited));
  put_varint(own_, size);
}

size_t Writer::size() const {
  uint64_t total = own_.size();
  for (const Loan& loan : loans_) total += loan.bytes.size();
  if (total > INT32_MAX) fail(ErrorCode::LimitExceeded, "an ONNX file cannot hold over 2 GiB; export with `quantize`");
  return total;
}

}  // namespace wasmfit::onnx
