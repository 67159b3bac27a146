#include <algorithm>
#include <regex>
#include <set>

#include "base/random.h"
#include "formats/tflite/rules.h"
#include "formats/tflite/tensor_data.h"
#include "tests/formats/tflite_support.h"

namespace wasmfit::test {
namespace {

using flatbuffers::FlatBufferBuilder;
using flatbuffers::Offset;
using Ints = std::vector<int>;

std::string failure_to_open(const Bytes& file) {
  return failure_of([&] { open_session(file); });
}

/// A file of one operator on an input and a constant of [2], in forms that our writer never produces.
struct RawFile {
  const char* identifier = "TFL3";
  int short_code = 0, wide_code = 0;
  const char* custom_code = nullptr;
  uint64_t buffer_offset = 0, buffer_size = 0;
  std::vector<float> inline_values{1, 2};
  Ints inputs{0, 1};
  int last_option = 0;

  Bytes bytes() const {
    using namespace schema;
    FlatBufferBuilder b;
    const Ints shape{1, 2}, vector{2}, first{0}, last{2};
    const std::vector tensors{CreateTensorDirect(b, &shape), CreateTensorDirect(b, &vector, TensorType::FLOAT32, 1),
                              CreateTensorDirect(b, &shape)};
    const auto start = b.StartTable();
    b.AddElement<uint8_t>(tflite::field_slot(2), last_option, 0);
    const Offset<Opaque> options = b.EndTable(start);
    const std::vector operators{CreateOperatorDirect(b, 0, &inputs, &last, 11, options)};
    const std::vector graphs{CreateSubGraphDirect(b, &tensors, &first, &last, &operators)};
    const std::vector codes{CreateOperatorCodeDirect(b, static_cast<int8_t>(short_code), custom_code, 1, wide_code)};
    const auto data = b.CreateVector(reinterpret_cast<const uint8_t*>(inline_values.data()), 4 * inline_values.size());
    const std::vector buffers{CreateBuffer(b), CreateBuffer(b, data, buffer_offset, buffer_size)};
    b.Finish(CreateModelDirect(b, 3, &codes, &graphs, nullptr, &buffers), identifier);
    return tflite::finished_bytes(b);
  }
};

Tensor decode(const Shape& shape, const Bytes& data, TensorType type,
              const std::function<Offset<schema::QuantizationParameters>(FlatBufferBuilder&)>& quantization,
              const std::function<Offset<schema::Sparsity>(FlatBufferBuilder&)>& sparsity = nullptr) {
  FlatBufferBuilder b;
  const auto scales = quantization ? quantization(b) : 0;
  const auto layout = sparsity ? sparsity(b) : 0;
  b.Finish(schema::CreateTensor(b, 0, type, 0, 0, scales, 0, layout));
  return tflite::decode_values(*flatbuffers::GetRoot<schema::Tensor>(b.GetBufferPointer()), shape, data);
}

auto scaled(std::vector<float> scales, std::vector<int64_t> zero_points, int axis = 0) {
  return [=](FlatBufferBuilder& b) {
    return schema::CreateQuantizationParametersDirect(b, nullptr, nullptr, &scales, &zero_points, 0, 0, axis);
  };
}

std::vector<float> listed(const Tensor& tensor) { return {tensor.floats().begin(), tensor.floats().end()}; }

/// The sum of the input and a step counter, after `steps` steps, or until that sum is large if `by_data`.
Bytes loop_file(int steps, bool by_data) {
  Sketch s({1, 1});
  const auto variables = [](const Editor& edit) {
    return edit.graph().inputs = {edit.tensor("i", TensorType::INT32, {}),
                                  edit.tensor("x", TensorType::FLOAT32, {1, 1})};
  };
  const Editor condition = s.edit.new_subgraph("condition"), body = s.edit.new_subgraph("body");
  const auto in = variables(condition), state = variables(body);
  condition.graph().outputs = {by_data ? condition.add(Builtin::LESS, {in[1], condition.scalar(5)})
                                       : condition.add(Builtin::LESS, {in[0], condition.integer(steps)})};
  body.graph().outputs = {body.add(Builtin::ADD, {state[0], body.integer(1)}),
                          body.add(Builtin::ADD, {state[1], body.scalar(1)})};
  const int count = s.edit.tensor("count", TensorType::INT32, {}), y = s.edit.tensor("y", TensorType::FLOAT32, {1, 1});
  s.edit[count].name = "the loop";
  s.edit.add_operator(Builtin::WHILE, {s.edit.integer(0), s.x}, {count, y}, {1, 2});
  return s.file(y);
}

}  // namespace

TEST_CASE("operator codes are read from whichever field holds them") {
  const auto code = [](const RawFile& file) { return operators_of(file.bytes())[0]; };
  CHECK(code({.short_code = 18}) == Builtin::MUL);  // Before wide codes.
  CHECK(code({.wide_code = 18}) == Builtin::MUL);
  CHECK(code({.short_code = 127, .wide_code = 156}) == Builtin::ATAN2);
  CHECK(code({.identifier = "CIR0", .short_code = -6}) == Builtin::RMS_NORM);
  CHECK(code({.identifier = "CIR0", .short_code = -6, .wide_code = -6}) == Builtin::RMS_NORM);
}

TEST_CASE("what we cannot run is refused by name") {
  CHECK_THAT(failure_to_open(RawFile{.short_code = 27}.bytes()), says("Unsupported", "SVDF"));
  CHECK_THAT(failure_to_open(RawFile{.identifier = "CIR0", .short_code = -7}.bytes()), says("Unsupported", "ROPE"));
  CHECK_THAT(failure_to_open(RawFile{.short_code = 127, .wide_code = 999}.bytes()), says("Unsupported", "999"));
  CHECK_THAT(failure_to_open(RawFile{.short_code = 32, .custom_code = "FlexErf"}.bytes()),
             says("Unsupported", "FlexErf"));
  CHECK_THAT(failure_to_open(RawFile{.short_code = 32}.bytes()), says("Unsupported", "CUSTOM"));
  CHECK_THAT(failure_to_open(RawFile{.last_option = 1}.bytes()), says("Unsupported", "ADD has an option"));

  Sketch s({1, 4});
  const int y = s.dense(s.x, "shuffled", 2);
  s.model.main().operators[0].options.fields[1] = 1;
  CHECK_THAT(failure_to_open(s.file(y)), says("Unsupported", "FULLY_CONNECTED \"shuffled\""));
}

TEST_CASE("a buffer may lie after the flatbuffer, at any alignment") {
  RawFile raw{.buffer_offset = 1001, .buffer_size = 8, .inline_values = {}};
  Bytes file = raw.bytes();
  file.resize(1009);
  const float values[] = {10, 20};
  std::memcpy(&file[1001], values, sizeof values);
  const auto session = open_session(file);
  CHECK(listed(predict(*session, floats({1, 2}, {1, 2}))) == std::vector<float>{11, 22});
  CHECK(listed(predict(*open_session(session->export_model({})), floats({1, 2}, {1, 2}))) ==
        std::vector<float>{11, 22});

  file.pop_back();
  CHECK_THAT(failure_to_open(file), says("InvalidModel", "truncated"));
  raw.buffer_offset = UINT64_MAX - 3;
  CHECK_THAT(failure_to_open(raw.bytes()), says("InvalidModel", "truncated"));
}

TEST_CASE("indices, sizes and the order of operators are checked") {
  CHECK_THAT(failure_to_open(RawFile{.inputs = {0, 3}}.bytes()), says("InvalidModel", "tensor 3"));
  CHECK_THAT(failure_to_open(RawFile{.inputs = {0, -2}}.bytes()), says("InvalidModel", "tensor -2"));
  CHECK_THAT(failure_to_open(RawFile{.inputs = {0, 2}}.bytes()), says("InvalidModel", "no earlier operator"));
  CHECK_THAT(failure_to_open(RawFile{.inputs = {0}}.bytes()), says("InvalidModel", "ADD"));
  CHECK_THAT(failure_to_open(RawFile{.inline_values = {1}}.bytes()), says("InvalidModel", "needs 8 bytes"));
}

TEST_CASE("quantised constants decode by tensor and by channel") {
  CHECK(listed(decode({2}, {0, 255}, TensorType::UINT8, scaled({0.5}, {128}))) == std::vector<float>{-64, 63.5});
  const Bytes matrix{1, 2, 0xFD, 4};
  CHECK(listed(decode({2, 2}, matrix, TensorType::INT8, scaled({1, 10}, {0, 0}))) == std::vector<float>{1, 2, -30, 40});
  CHECK(listed(decode({2, 2}, matrix, TensorType::INT8, scaled({1, 10}, {0, 1}, 1))) ==
        std::vector<float>{1, 10, -3, 30});
  CHECK(listed(decode({3}, {0x7F, 0x08}, TensorType::INT4, scaled({2}, {0}))) == std::vector<float>{-2, 14, -16});
  // A bias that names its filter's axis.
  CHECK(listed(decode({2}, {1, 0, 0, 0, 2, 0, 0, 0}, TensorType::INT32, scaled({3, 4}, {0, 0}, 3))) ==
        std::vector<float>{3, 8});
  CHECK_THAT(failure_of([&] { decode({2, 2}, matrix, TensorType::INT8, scaled({1, 2, 3}, {0})); }),
             says("InvalidModel", "scales"));
}

TEST_CASE("sparse constants decode, in blocks too") {
  // [2, 4] in blocks of [1, 2]: the first row has its second block, and the second row both.
  const auto blocks = [](std::vector<uint8_t> indices) {
    return [=](FlatBufferBuilder& b) {
      using namespace schema;
      const Ints order{0, 1, 2}, blocked{1}, segments{0, 1, 3};
      const std::vector levels{
          CreateSparseDimension(b, false, 2),
          CreateSparseDimension(b, true, 0, SparseIndices::Int32Vector, CreateInt32VectorDirect(b, &segments).Union(),
                                SparseIndices::Uint8Vector, CreateUint8VectorDirect(b, &indices).Union()),
          CreateSparseDimension(b, false, 2)};
      return CreateSparsityDirect(b, &order, &blocked, &levels);
    };
  };
  const auto densify = [&](const std::vector<uint8_t>& indices) {
    return listed(decode({2, 4}, {1, 2, 3, 4, 5, 6}, TensorType::INT8, scaled({1}, {0}), blocks(indices)));
  };
  CHECK(densify({1, 0, 1}) == std::vector<float>{0, 0, 1, 2, 3, 4, 5, 6});
  CHECK_THAT(failure_of([&] { densify({1, 0, 2}); }), says("InvalidModel", "sparse"));
  CHECK_THAT(failure_of([&] { densify({1, 0}); }), says("InvalidModel", "sparse"));
}

TEST_CASE("counted loops unroll, and others are refused") {
  CHECK(predict(*open_session(loop_file(7, false)), floats({1, 1}, {1})).floats()[0] == 8);
  CHECK(predict(*open_session(loop_file(0, false)), floats({1, 1}, {1})).floats()[0] == 1);
  CHECK_THAT(failure_to_open(loop_file(0, true)), says("Unsupported", "WHILE \"the loop\""));

  Sketch s({1, 1});
  const Editor inner = s.edit.new_subgraph("inner");
  for (const Editor& edit : {s.edit, inner}) {
    if (edit.graph().inputs.empty()) edit.graph().inputs = {edit.tensor("x", TensorType::FLOAT32, {1, 1})};
    edit.graph().outputs = {edit.add(Builtin::IF, {edit.integer(1), edit.graph().inputs[0]}, {1, 1}, {1, 1})};
  }
  CHECK_THAT(failure_to_open(tflite::write_model(s.model)), says("LimitExceeded", "nest"));
}

TEST_CASE("a model without a batch axis takes one sample a run") {
  Sketch s({6});
  const int y = s.edit.reshape(s.dense(s.edit.reshape(s.x, {2, 3}), "dense", 2), {4});
  const auto session = open_session(s.file(y));
  CHECK(session->inputs()[0].batch_axis == kNoAxis);
  const Tensor x = random_tensor({3, 6}, 1), all = predict(*session, x);
  REQUIRE(all.shape() == Shape{3, 4});
  CHECK(relative_error(predict(*session, Tensor::of({1, 6}, x.floats().last(6))).floats(), all.floats().last(4)) <
        1e-6);
}

TEST_CASE("damaged files fail with our own errors") {
  Random random(1);
  for (const char* name : {"weights_int8", "lstm_while", "circle_gru", "handmade_rare", "weights_dilated_1d"}) {
    const Bytes intact = reference_file(name);
    REQUIRE(!intact.empty());
    CHECK_THAT(failure_to_open(Bytes(intact.begin(), intact.begin() + intact.size() / 2)),
               says("InvalidModel", "truncated"));
    for (int trial = 0; trial < 60; trial++) {
      Bytes file = intact;
      for (int i = 0; i < 2; i++)
        file[8 + random.bits() % (file.size() - 8)] = random.bits() % 2 ? random.bits() % 4 : 0xFF;
      CHECK_NOTHROW(failure_of([&] { open_session(file)->export_model({.format = Format::Tflite}); }));
    }
  }
}

TEST_CASE("the documented operators are the supported ones") {
  std::ifstream page(TESTS_DIR "/../docs/operators-tflite.md");
  std::set<std::string> documented, supported;
  const std::regex name("`(\\w+)`");
  for (std::string line; std::getline(page, line) && line != "## Refused";) {
    if (!line.starts_with("| ")) continue;
    for (std::sregex_iterator it(line.begin(), line.end(), name), end; it != end; ++it) documented.insert((*it)[1]);
  }
  for (const Builtin code : schema::EnumValuesBuiltin()) {
    const tflite::Operator op{.code = code, .custom_code = std::string(tflite::kTransposeBias)};
    if (tflite::find_rule(op)) supported.insert(tflite::type_of(op));
  }
  CHECK(documented == supported);
}

}  // namespace wasmfit::test
