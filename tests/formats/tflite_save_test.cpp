#include <algorithm>

#include "documentation_generated.h"
#include "formats/tflite/archive.h"
#include "formats/tflite/network.h"
#include "tests/formats/tflite_support.h"

namespace wasmfit::test {
namespace {

using enum Builtin;

bool contains(const Bytes& file, std::string_view part) { return std::ranges::contains_subrange(file, bytes_of(part)); }

/// Three samples for a model of one float input.
Tensor samples_for(const Session& session) { return random_tensor(session.inputs()[0].file.shape.with(0, 3), 5); }

double difference(Session& a, Session& b) {
  return relative_error(predict(a, samples_for(a)).floats(), predict(b, samples_for(a)).floats());
}

void train_once(Session& session, OptimizerKind optimizer = OptimizerKind::Sgd) {
  session.compile(options_for(session, LossKind::MeanSquaredError, optimizer));
  const Tensor x = samples_for(session);
  train(session, x, random_tensor(predict(session, x).shape(), 6), 0.1);
}

Bytes classifier_metadata() {
  using namespace metadata_schema;
  flatbuffers::FlatBufferBuilder b;
  const std::vector<float> mean{127.5}, deviation{64};
  const std::vector units{
      CreateProcessUnit(b, ProcessOptions::Normalization, CreateNormalizationDirect(b, &mean, &deviation).Union())};
  const std::vector vocabulary{CreateAssociatedFileDirect(b, "vocabulary.txt", nullptr, 5)};
  const std::vector labels{CreateAssociatedFileDirect(b, "animals.txt", "Names of animals", 2)};
  const std::vector inputs{CreateTensorInfoDirect(b, "photo", "A photograph", 0, &units, &vocabulary)};
  const std::vector outputs{CreateTensorInfoDirect(b, "species", "Which animal it is", 0, nullptr, &labels)};
  const std::vector graphs{CreateGraphInfoDirect(b, nullptr, nullptr, &inputs, &outputs)};
  b.Finish(CreateModelInfoDirect(b, "Zoo", "Finds animals", "1", &graphs, "An author", "A licence"), "M001");
  return tflite::finished_bytes(b);
}

Bytes documented_classifier() {
  Sketch s({1, 4});
  const int y = s.edit.softmax(s.dense(s.dense(s.x, "hidden", 5, tflite::kRelu), "old_head", 2));
  s.model.signatures.push_back({"serving_default", 0, {{"photo", s.x}}, {{"species", y}}});
  s.model.set_metadata("TFLITE_METADATA", classifier_metadata());
  s.model.set_metadata("note", bytes_of("kept"));
  s.model.archive = {tflite::pack_file("animals.txt", bytes_of("okapi\ntapir\n")),
                     tflite::pack_file("vocabulary.txt", bytes_of("words"))};
  return s.file(y);
}

}  // namespace

TEST_CASE("writing a file that was read loses nothing more the second time") {
  int files = 0;
  for (const auto& entry : std::filesystem::directory_iterator(TESTS_DIR "/reference/cases")) {
    const Bytes file = reference_file(entry.path().filename());
    if (file.empty()) continue;
    INFO(entry.path().filename());
    const Bytes saved = open_model(file)->save({});
    CHECK(open_model(saved)->save({}) == saved);
    files++;
  }
  CHECK(files > 50);
}

TEST_CASE("a constant that layers share is untied when they train apart") {
  const auto session = open_session(reference_file("weights_shared_zeros"));
  train_once(*session);
  const auto reloaded = open_session(session->export_model({}));
  CHECK(weight_names(*reloaded) == weight_names(*session));
  CHECK(all_weights(*reloaded) == all_weights(*session));
}

TEST_CASE("another signature follows the weights that it shares") {
  Sketch s({1, 4});
  const int y = s.dense(s.x, "dense", 2);
  s.model.main().outputs = {y};
  s.model.subgraphs.push_back(s.model.main());
  s.model.signatures = {{"first", 0, {{"x", s.x}}, {{"y", y}}}, {"second", 1, {{"x", s.x}}, {{"y", y}}}};
  const auto session = open_session(s.file(y));
  train_once(*session);
  const tflite::Model saved = tflite::read_model(session->export_model({}));
  const tflite::Subgraph& second = saved.subgraphs.at(1);
  CHECK(std::ranges::equal(second.tensors[second.find("dense/kernel")].values.floats(), session->weight(0).floats()));
}

TEST_CASE("metadata, signatures and the archive survive a change of size") {
  const auto session = open_session(documented_classifier());
  train_once(*session);
  const auto saved = open_model(session->export_model({.metadata = {{"padding", Bytes(1001, 1)}}}));
  CHECK(saved->metadata("note") == bytes_of("kept"));
  CHECK(saved->metadata("TFLITE_METADATA") == classifier_metadata());
  CHECK(saved->inputs()[0].alias == "photo");
  CHECK(saved->documentation().label_file == bytes_of("okapi\ntapir\n"));
  CHECK(saved->documentation().deviation == std::vector<float>{64});
  CHECK(tflite::pack_file("", bytes_of("123456789")).checksum == 0xCBF43926);
}

TEST_CASE("a new head leaves nothing of the old one") {
  const auto session = open_session(documented_classifier());
  for (const char* labels : {"mug\nkeys\nphone\n", "a\nb\nc\n"}) {
    session->replace_head({.classes = 3, .label_file = bytes_of(labels)});
    const Bytes file = session->export_model({});
    for (const char* stale : {"okapi", "nimal", "species", "old_head"}) CHECK(!contains(file, stale));
    for (const char* kept : {"words", "A photograph", "A licence"}) CHECK(contains(file, kept));
    const tflite::Model model = tflite::read_model(file);
    CHECK(model.signatures.at(0).outputs.at(0).tensor == model.main().outputs.at(0));
    CHECK(session->file().documentation().label_file == bytes_of(labels));
    CHECK(session->file().documentation().mean == std::vector<float>{127.5});
  }
  session->replace_head({.classes = 2});
  CHECK(session->file().documentation().label_file.empty());
}

TEST_CASE("a head drops the loops that it does not need") {
  using Kind = LayerSpec::Kind;
  const NewNetwork network = build_network({3, 2},
                                           {{.kind = Kind::Gru, .name = "first", .units = 4, .return_sequences = true},
                                            {.kind = Kind::Lstm, .name = "second", .units = 4}},
                                           1);
  const auto session = open_session(network.file);
  session->replace_head({.classes = 2, .at = "first"});
  CHECK(tflite::read_model(session->export_model({})).subgraphs.size() == 3);
  CHECK(predict(*session, random_tensor({2, 3, 2}, 1)).floats()[0] == 0.5F);
}

TEST_CASE("narrow weights shrink the file and keep its predictions and names") {
  const auto session = open_session(reference_file("weights_int8"));
  const size_t full = session->export_model({}).size();
  for (const auto [type, share, tolerance] :
       {std::tuple(WeightType::Float16, 0.6, 2e-3), std::tuple(WeightType::Int8, 0.4, 3e-2)}) {
    const Bytes file = session->export_model({.weight_type = type});
    CHECK(file.size() < share * full);
    const auto reloaded = open_session(file);
    CHECK(difference(*session, *reloaded) < tolerance);
    CHECK(weight_names(*reloaded) == weight_names(*session));
  }
}

TEST_CASE("Circle's own operators are spelled out for TFLite") {
  for (const char* name : {"circle_gru", "circle_norms"}) {
    INFO(name);
    const auto session = open_session(reference_file(name));
    train_once(*session);
    const Bytes file = session->export_model({.format = Format::Tflite});
    CHECK(std::ranges::min(operators_of(file)) >= ADD);
    const auto converted = open_session(file);
    CHECK(converted->file().format() == Format::Tflite);
    CHECK(difference(*session, *converted) < 1e-5);
    CHECK(all_weights(*converted).size() == all_weights(*session).size());
  }
  CHECK_THAT(failure_of([] { open_model(reference_file("circle_gru"))->save({.format = Format::Onnx}); }),
             says("Unsupported", "ONNX"));
}

TEST_CASE("a Circle GRU of any length converts") {
  for (const int sequences : {0, 1}) {
    for (const int time_major : {0, 1}) {
      Sketch s(time_major ? Shape{kFreeAxis, 1, 3} : Shape{1, kFreeAxis, 3}, Format::Circle);
      const int state = s.edit.constant("state", Tensor(DType::Float, {1, 2}));
      const int kernel = s.weight("kernel", {6, 3}), recurrent = s.weight("recurrent", {6, 2});
      const int y =
          s.edit.add(GRU, {s.x, kernel, s.weight("bias", {6}), recurrent, kAbsent, state},
                     sequences ? s.edit.shape(s.x).with(2, 2) : Shape{1, 1, 2}, {tflite::kTanh, sequences, time_major});
      const auto circle = open_session(s.file(y));
      const auto converted = open_session(circle->export_model({.format = Format::Tflite}));
      const Tensor x = random_tensor(time_major ? Shape{5, 1, 3} : Shape{1, 5, 3}, 1);
      CHECK(relative_error(predict(*converted, x).floats(), predict(*circle, x).floats()) < 1e-5);
    }
  }
}

TEST_CASE("a norm converts to the same function, or says why it cannot") {
  const auto file_with = [](Builtin code, const Shape& declared) {
    Sketch s({1, 3, 2, 4}, Format::Circle);
    const int hidden = s.edit.add(TANH, {s.x}, declared);
    return s.file(s.edit.add(code, {hidden, s.weight("scale", {2, 2})}, declared, {std::bit_cast<int>(1e-3F)}));
  };
  for (const auto& [code, declared] :
       {std::pair(INSTANCE_NORM, Shape{1, 3, 2, 4}), std::pair(RMS_NORM, Shape{1, 3, 8})}) {
    const auto circle = open_session(file_with(code, declared));
    CHECK(difference(*circle, *open_session(circle->export_model({.format = Format::Tflite}))) < 1e-5);
  }
  CHECK_THAT(failure_of([&] { open_session(file_with(INSTANCE_NORM, {1, 3, 8})); }),
             says("InvalidModel", "declared rank"));
  CHECK_THAT(failure_of([&] { open_session(file_with(INSTANCE_NORM, {}))->export_model({.format = Format::Tflite}); }),
             says("Unsupported", "no declared shape"));
}

TEST_CASE("training info round-trips, and follows its operators") {
  Sketch s({1, 32}, Format::Circle);
  const auto session = open_session(s.file(s.dense(s.dense(s.x, "first", 32), "second", 32)));
  CHECK(!session->file().training_info());
  const TrainingInfo info{.optimizer = TrainingInfo::Optimizer::Adam,
                          .learning_rate = 0.25,
                          .beta1 = 0.5,
                          .loss = TrainingInfo::Loss::CategoricalCrossentropy,
                          .from_logits = true,
                          .sum_reduction = true,
                          .epochs = 3,
                          .batch_size = 7,
                          .trainable_operators = {1}};
  const auto described = open_session(session->export_model({.training_info = info}));
  const auto info_in = [](const ModelFile& file) { return file.training_info().value_or(TrainingInfo()); };
  const TrainingInfo read = info_in(described->file());
  CHECK(std::tie(read.optimizer, read.learning_rate, read.beta1, read.beta2, read.loss, read.from_logits,
                 read.sum_reduction, read.epochs, read.batch_size, read.trainable_operators) ==
        std::tie(info.optimizer, info.learning_rate, info.beta1, info.beta2, info.loss, info.from_logits,
                 info.sum_reduction, info.epochs, info.batch_size, info.trainable_operators));

  // Each kernel gains a DEQUANTIZE before its layer.
  const auto narrow = open_session(described->export_model({.weight_type = WeightType::Float16}));
  CHECK(info_in(narrow->file()).trainable_operators == std::vector{3});
  CHECK(narrow->layers().at(1).operators == std::vector{3});
  CHECK(info_in(*open_model(narrow->export_model({}))).trainable_operators == std::vector{1});
  CHECK(info_in(*open_model(session->export_model({.training_info = TrainingInfo{}}))).trainable_operators ==
        std::vector{0, 1});
}

}  // namespace wasmfit::test
