#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_floating_point.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <cmath>
#include <cstring>
#include <numeric>
#include <thread>

#include "ops/convolution.h"
#include "ops/elementwise.h"
#include "ops/indexing.h"
#include "ops/layout.h"
#include "ops/matmul.h"
#include "ops/normalize.h"
#include "ops/reduce.h"
#include "runtime/thread_pool.h"
#include "tests/support/sessions.h"

using namespace wasmfit;
using namespace wasmfit::test;
using Catch::Matchers::ContainsSubstring;
using Catch::Matchers::WithinRel;
using ops::Unary;

namespace {

constexpr auto kSparse = LossKind::SparseCategoricalCrossentropy;
constexpr auto kSquared = LossKind::MeanSquaredError;

Value small_cnn(Stored& stored, Value x) {
  const Window window{{3, 1, 1, 1, 1}, {3, 1, 1, 1, 1}};
  x = ops::unary(Unary::Tanh, ops::conv(x, stored("conv", {5, 3, 3, 2}), window) + stored("conv_bias", {5}));
  x = stored.named("hidden",
                   ops::unary(Unary::Tanh, ops::dense(ops::reshape(x, {x.dim(0), -1}), stored("dense", {9, 80}))));
  return ops::softmax(ops::dense(x, stored("last", {3, 9})) + stored("last_bias", {3}));
}

Tensor images(int count) { return random_tensor({count, 4, 4, 2}, 1); }

Tensor labels(int count) {
  const Tensor y(DType::Int, {count});
  for (int i = 0; i < count; ++i) y.ints()[i] = i * i % 3;
  return y;
}

std::unique_ptr<Session> open_cnn(int batch = kFreeAxis, const SessionOptions& options = {}) {
  return open_network({batch, 4, 4, 2}, small_cnn, options);
}

Tensor rows(const Tensor& tensor, int first, int count) {
  Graph graph;
  return wasmfit::evaluate(ops::slice(graph.constant(tensor), 0, first, count));
}

/// The gradient, as the change that one step of plain SGD at rate 1 makes.
std::vector<float> gradient_by_step(Session& session, const CompileOptions& options, const Tensor& x, const Tensor& y,
                                    float noise = 0) {
  session.compile(options);
  std::vector<float> change = all_weights(session);
  session.set_noise(Bytes(40, 7), noise);
  train(session, x, y, 1);
  std::ranges::transform(change, all_weights(session), change.begin(), std::minus());
  return change;
}

std::vector<float> cnn_gradient(int file_batch, const Tensor& x, const Tensor& y, double max_memory = 0) {
  const auto session = open_cnn(file_batch, {.max_memory = max_memory});
  return gradient_by_step(*session, options_for(*session, kSparse), x, y);
}

double norm_of(std::span<const float> values) {
  return std::sqrt(std::inner_product(values.begin(), values.end(), values.begin(), 0.0));
}

}  // namespace

TEST_CASE("each loss has Keras's value and a true gradient") {
  struct Case {
    const char* why;
    LossOptions loss;
    Value (*finish)(Value);
    Tensor targets;
    double expected;
  };
  const auto raw = [](Value z) { return z; };
  const auto softmax = [](Value z) { return ops::softmax(z); };
  const auto sigmoid = [](Value z) { return ops::unary(Unary::Sigmoid, z); };
  const Tensor soft = floats({1, 3}, {0, 1, 0}), real = floats({1, 3}, {0.5F, 3, 0}), index = ints({1}, {1});
  // The logits are 1, 0 and -1.
  const double log_total = std::log(std::exp(1) + 1 + std::exp(-1));
  const double binary = (std::log1p(std::exp(1)) + std::log(2) + std::log1p(std::exp(-1))) / 3;
  const Case cases[] = {
      {"squared", {.kind = kSquared}, raw, real, (0.25 + 9 + 1) / 3},
      {"absolute", {.kind = LossKind::MeanAbsoluteError}, raw, real, 1.5},
      {"huber", {.kind = LossKind::Huber, .delta = 2}, raw, real, (0.125 + 4 + 0.5) / 3},
      {"binary on logits", {.kind = LossKind::BinaryCrossentropy}, raw, soft, binary},
      {"binary on a sigmoid", {.kind = LossKind::BinaryCrossentropy}, sigmoid, soft, binary},
      {"categorical on a softmax", {.kind = LossKind::CategoricalCrossentropy}, softmax, soft, log_total},
      {"categorical on probabilities",
       {.kind = LossKind::CategoricalCrossentropy},
       [](Value z) { return ops::softmax(z) * 0.5; },
       soft,
       log_total},
      {"sparse on logits", {.kind = kSparse}, raw, index, log_total},
      {"sparse, smoothed", {.kind = kSparse, .label_smoothing = 0.3F}, softmax, ints({1}, {0}), log_total - 0.7},
  };
  const Tensor x = floats({1, 1}, {1}), kernel = floats({3, 1}, {1, 0, -1});
  for (const Case& c : cases) {
    INFO(c.why);
    const auto session = open_network(
        {kFreeAxis, 1}, [&](Stored& stored, Value in) { return c.finish(ops::dense(in, stored("w", kernel))); });
    CompileOptions options = options_for(*session, kSquared);
    options.losses = {c.loss};
    session->compile(options);
    CHECK_THAT(evaluate(*session, x, c.targets).losses[0], WithinRel(c.expected, 1e-6));

    std::vector<float> expected;
    for (int i = 0; i < 3; ++i) {
      const auto loss_at = [&](float offset) {
        std::vector<float> moved{1, 0, -1};
        moved[i] += offset;
        session->set_weight(0, moved);
        return evaluate(*session, x, c.targets).losses[0];
      };
      expected.push_back(static_cast<float>((loss_at(0.01F) - loss_at(-0.01F)) / 0.02));
    }
    session->set_weight(0, kernel.floats());
    CHECK(relative_error(gradient_by_step(*session, options, x, c.targets), expected) < 1e-3);
  }
}

TEST_CASE("each optimizer follows Keras's formula") {
  const OptimizerOptions cases[] = {
      {.kind = OptimizerKind::Sgd},
      {.kind = OptimizerKind::Sgd, .momentum = 0.9, .nesterov = true, .weight_decay = 0.3},
      {.kind = OptimizerKind::Sgd, .momentum = 0.5, .global_clip_norm = 0.1},
      {.kind = OptimizerKind::Adam, .epsilon = 1e-2, .weight_decay = 0.5},
      {.kind = OptimizerKind::RmsProp, .momentum = 0.5, .epsilon = 1e-2, .weight_decay = 0.2},
  };
  constexpr double kRate = 0.05;
  for (const OptimizerOptions& o : cases) {
    const auto session =
        open_network({1, 1}, [](Stored& stored, Value x) { return ops::dense(x, stored("w", {7, 1})); });
    CompileOptions options = options_for(*session, kSquared);
    options.optimizer = o;
    session->compile(options);
    std::vector<float> w = all_weights(*session);
    std::vector<double> m(7), v(7);
    for (int t = 1; t <= 4; ++t) {
      train(*session, floats({1, 1}, {1}), Tensor(DType::Float, {1, 7}), kRate);
      const double scale = o.global_clip_norm > 0 ? std::min(1.0, o.global_clip_norm / (norm_of(w) * 2 / 7)) : 1;
      for (int i = 0; i < 7; ++i) {
        const double g = 2.0 * w[i] / 7 * scale;
        w[i] -= kRate * o.weight_decay * w[i];
        if (o.kind == OptimizerKind::Sgd) {
          m[i] = o.momentum * m[i] - kRate * g;
          w[i] += o.nesterov ? o.momentum * m[i] - kRate * g : m[i];
        } else if (o.kind == OptimizerKind::Adam) {
          m[i] = o.beta1 * m[i] + (1 - o.beta1) * g;
          v[i] = o.beta2 * v[i] + (1 - o.beta2) * g * g;
          w[i] -= kRate * std::sqrt(1 - std::pow(o.beta2, t)) / (1 - std::pow(o.beta1, t)) * m[i] /
                  (std::sqrt(v[i]) + o.epsilon);
        } else {
          v[i] = o.rho * v[i] + (1 - o.rho) * g * g;
          w[i] -= m[i] = o.momentum * m[i] + kRate * g / std::sqrt(v[i] + o.epsilon);
        }
      }
    }
    CHECK(relative_error(all_weights(*session), w) < 1e-6);
  }
}

TEST_CASE("a batch's gradient is the mean of its samples', for any file batch and micro-batch") {
  constexpr int kCount = 71;
  const Tensor x = images(kCount), y = labels(kCount);
  std::vector<float> mean;
  const auto session = open_cnn();
  const std::vector<Tensor> start{session->weight(0), session->weight(1), session->weight(2), session->weight(3),
                                  session->weight(4)};
  session->compile(options_for(*session, kSparse));
  const std::vector<float> before = all_weights(*session);
  mean.resize(before.size());
  for (int i = 0; i < kCount; ++i) {
    for (int k = 0; k < std::ssize(start); ++k) session->set_weight(k, start[k].floats());
    train(*session, rows(x, i, 1), rows(y, i, 1), 1);
    const std::vector<float> after = all_weights(*session);
    for (size_t k = 0; k < mean.size(); ++k) mean[k] += (before[k] - after[k]) / kCount;
  }
  for (const int file_batch : {kFreeAxis, 1, 3}) CHECK(relative_error(cnn_gradient(file_batch, x, y), mean) < 1e-5);
  CHECK(relative_error(cnn_gradient(kFreeAxis, x, y, 40'000), mean) < 1e-5);
  CHECK_THROWS_WITH(cnn_gradient(kFreeAxis, x, y, 10'000), ContainsSubstring("maxMemory"));
}

TEST_CASE("memory does not grow with the batch") {
  const Network dense = [](Stored& stored, Value x) {
    return ops::dense(ops::reshape(x, {-1, 32}), stored("w", {3, 32}));
  };
  for (const Network& network : {Network(small_cnn), dense}) {
    const auto session = open_network({kFreeAxis, 4, 4, 2}, network);
    session->compile(options_for(*session, kSparse));
    const auto bytes_for = [&](int batch) { return session->prepare({Task::Train, {{4, 4, 2}}, batch}).planned_bytes; };
    CHECK(bytes_for(320) == bytes_for(32));
  }
}

TEST_CASE("threads give the same step, and the same bits each time") {
  const auto weights_with = [](int lanes) {
    const auto session =
        open_network({kFreeAxis, 200}, [](Stored& stored, Value x) { return ops::dense(x, stored("w", {333, 200})); });
    session->threads().set_lanes(lanes);
    std::vector<std::jthread> helpers;
    for (int lane = 1; lane < lanes; ++lane) helpers.emplace_back([&, lane] { session->threads().serve(lane); });
    session->compile(options_for(*session, kSparse, OptimizerKind::RmsProp));
    for (const int count : {200, 135}) train(*session, random_tensor({count, 200}, 1), labels(count), 1e-2);
    CHECK_THAT(session->dump(false), ContainsSubstring(text("threads ", lanes)));
    session->threads().stop();
    return all_weights(*session);
  };
  const std::vector<float> three = weights_with(3);
  CHECK(relative_error(three, weights_with(1)) < 1e-5);
  CHECK(three == weights_with(3));
}

TEST_CASE("a thread that is lost fails the work instead of hanging it") {
  ThreadPool pool;
  pool.set_lanes(3);
  // As in a worker, where the exception is a trap.
  const auto serve = [&](int lane) {
    try {
      pool.serve(lane);
    } catch (const std::logic_error&) {
      pool.abandon();
    }
  };
  const std::jthread first(serve, 1), second(serve, 2);
  const auto trap = [](int lane) {
    if (lane == 2) throw std::logic_error("trap");
  };
  CHECK_THROWS_WITH(pool.run(3, trap), ContainsSubstring("internal fault"));
  CHECK_THROWS_WITH(pool.run(2, trap), ContainsSubstring("internal fault"));
  pool.stop();
}

TEST_CASE("a step that is not finite changes nothing") {
  const auto session = open_cnn();
  session->compile(options_for(*session, kSparse, OptimizerKind::Adam));
  train(*session, images(4), labels(4), 0.1);
  const std::vector<float> weights = all_weights(*session),
                           moments(session->moments(0).begin(), session->moments(0).end());
  const Tensor poisoned = images(4);
  poisoned.floats()[5] = NAN;
  CHECK_THROWS_WITH(train(*session, poisoned, labels(4), 0.1), ContainsSubstring("the loss is not finite"));
  CHECK_THROWS_WITH(train(*session, images(4), labels(4), 1e300), ContainsSubstring("update is not finite"));
  CHECK(all_weights(*session) == weights);
  CHECK(std::ranges::equal(session->moments(0), moments));
  CHECK(session->step() == 1);
}

TEST_CASE("half of a layer's rows train as they would with the rest, which stay bit for bit") {
  const Tensor x = images(6), y = labels(6);
  const std::vector<float> full = cnn_gradient(kFreeAxis, x, y);
  for (const Rows half : {Rows::UpperHalf, Rows::LowerHalf}) {
    const auto session = open_cnn();
    CompileOptions options = options_for(*session, kSparse);
    options.trainable = {{0, half}, {2, half}};
    const std::vector<float> found = gradient_by_step(*session, options, x, y);
    std::vector<float> expected(full.size());
    const bool upper = half == Rows::UpperHalf;
    for (const auto [first, count, width] : {std::array{0, 5, 18}, std::array{95, 9, 80}}) {
      for (int i = upper ? 0 : count / 2 * width; i < (upper ? count / 2 : count) * width; ++i)
        expected[first + i] = full[first + i];
    }
    CHECK(relative_error(found, expected) < 1e-5);
    CHECK(std::ranges::equal(found, expected, [](float a, float b) { return b != 0 || a == 0; }));
    CHECK_THAT(session->dump(false), !ContainsSubstring("float[9, 80]") && !ContainsSubstring("float[5, 3, 3, 2]"));
  }
}

TEST_CASE("an adapter starts as no change, trains alone, and merges into its kernel") {
  const auto session = open_cnn();
  const Tensor x = images(6), y = labels(6), before = predict(*session, x), kernel = session->weight(2);
  CompileOptions options{.losses = {{.kind = kSparse}}, .lora = LoraOptions{2, 4, {2}}};
  session->compile(options);
  CHECK(relative_error(predict(*session, x).floats(), before.floats()) < 1e-6);
  const double first = train(*session, x, y, 0.02).losses[0];
  CHECK_THAT(session->dump(false), !ContainsSubstring("micro-batch sum : float[9, 80]"));
  for (int i = 0; i < 10; ++i) train(*session, x, y, 0.02);
  CHECK(evaluate(*session, x, y).losses[0] < 0.8 * first);
  CHECK(std::ranges::equal(session->weight(2).floats(), kernel.floats()));

  const Tensor adapted = predict(*session, x);
  session->compile({.losses = options.losses, .trainable = {{4}}});
  CHECK(session->weights().size() == 5);
  CHECK(relative_error(predict(*session, x).floats(), adapted.floats()) < 1e-5);
}

TEST_CASE("a step from cached features is the step from the samples") {
  for (const int file_batch : {kFreeAxis, 1}) {
    const auto open = [&] {
      auto session = open_cnn(file_batch);
      session->set_dropout({{"hidden", 0.4F}});
      session->compile({.losses = {{.kind = kSparse}}, .trainable = {{3}, {4}}});
      return session;
    };
    const Tensor x = images(5), y = labels(5);
    const auto direct = open(), cached = open();
    train(*direct, x, y, 0.1);

    const Feed& prefix = cached->prepare({Task::Features, {{4, 4, 2}}, 5});
    REQUIRE(prefix.outputs.size() == 1);
    REQUIRE(prefix.outputs[0].sample_shape == Shape{9});
    std::memcpy(prefix.inputs[0].data, x.bytes().data(), x.bytes().size());
    cached->begin(5);
    cached->run(5);
    const Tensor features = Tensor::of({5, 9}, std::span<const float>(static_cast<float*>(prefix.outputs[0].data), 45));
    const Feed& rest = cached->prepare({Task::Train, {{4, 4, 2}}, 5, true});
    std::memcpy(rest.inputs[0].data, features.bytes().data(), features.bytes().size());
    std::memcpy(rest.targets[0].data, y.bytes().data(), y.bytes().size());
    cached->begin(5);
    cached->run(5);
    cached->update(0.1);
    CHECK(relative_error(all_weights(*cached), all_weights(*direct)) < 1e-6);
  }
}

TEST_CASE("dropout acts in training only, at its rate, and anew in each step") {
  const Tensor ones = floats({1}, {1}), x = Tensor::of({1, 4000}, std::vector<float>(4000, 1)),
               zeros(DType::Float, {1, 4000});
  const auto session = open_network({kFreeAxis, 4000}, [&](Stored& stored, Value in) {
    return stored.named("y", in * stored("w", ones, Role::Scale));
  });
  session->set_dropout({{"y", 0.25F}});
  session->compile(options_for(*session, kSquared));
  CHECK_THAT(evaluate(*session, x, zeros).losses[0], WithinRel(1.0, 1e-6));
  const double first = train(*session, x, zeros, 0).losses[0];
  CHECK_THAT(first, WithinRel(1 / 0.75, 0.03));
  CHECK(train(*session, x, zeros, 0).losses[0] != first);
}

TEST_CASE("dropout may act on the input itself") {
  const auto session = open_cnn();
  session->set_dropout({{"x", 0.5F}});
  session->compile(options_for(*session, kSparse));
  CHECK(std::abs(train(*session, images(4), labels(4), 0).losses[0] -
                 evaluate(*session, images(4), labels(4)).losses[0]) > 1e-2);
}

TEST_CASE("a private step clips each sample's whole gradient, then adds noise of the stated size") {
  constexpr int kCount = 6;
  const float clip = static_cast<float>(norm_of(cnn_gradient(kFreeAxis, images(1), labels(1)))) * 1.01F;
  const Tensor x = images(kCount), y = labels(kCount);
  std::vector<float> expected;
  int clipped = 0;
  for (int i = 0; i < kCount; ++i) {
    const std::vector<float> own = cnn_gradient(kFreeAxis, rows(x, i, 1), rows(y, i, 1));
    expected.resize(own.size());
    clipped += norm_of(own) > clip;
    for (size_t k = 0; k < own.size(); ++k) expected[k] += own[k] * std::min(1.0, clip / norm_of(own)) / kCount;
  }
  REQUIRE((clipped > 0 && clipped < kCount));

  for (const int file_batch : {kFreeAxis, 1, 4}) {
    const auto private_gradient = [&](float noise) {
      const auto session = open_cnn(file_batch);
      CompileOptions options = options_for(*session, kSparse);
      options.privacy = {clip};
      return gradient_by_step(*session, options, x, y, noise);
    };
    CHECK(relative_error(private_gradient(0), expected) < 1e-5);
    std::vector<float> noise = private_gradient(3);
    std::ranges::transform(noise, expected, noise.begin(), std::minus());
    CHECK_THAT(norm_of(noise) / std::sqrt(noise.size()), WithinRel(3.0 * clip / kCount, 0.08));
  }
}

TEST_CASE("a model that mixes samples runs its batch whole, and refuses privacy") {
  const Network centred = [](Stored& stored, Value x) {
    return ops::dense(x - ops::mean(x, {0}, true), stored("w", floats({1, 1}, {1})));
  };
  const auto session = open_network({kFreeAxis, 1}, centred);
  CHECK(relative_error(predict(*session, floats({3, 1}, {1, 2, 6})).floats(), std::vector{-2.F, -1.F, 3.F}) < 1e-6);
  CompileOptions options = options_for(*session, kSquared);
  options.privacy.emplace();
  CHECK_THROWS_WITH(session->compile(options), ContainsSubstring("affect each other"));
  CHECK_THROWS_WITH(predict(*open_network({2, 1}, centred), floats({3, 1}, {1, 2, 6})),
                    ContainsSubstring("fixed batch of 2"));
}

TEST_CASE("a model that reads its batch size gets the real one") {
  const Network as_output = [](Stored&, Value x) { return x.graph().scalar(static_cast<float>(x.dim(0))); };
  const Network as_integer = [](Stored&, Value x) {
    return ops::cast(ops::cast(x, DType::Int) * x.graph().integer(x.dim(0)), DType::Float);
  };
  for (const Network& network : {as_output, as_integer}) {
    const Tensor y = predict(*open_network({kFreeAxis, 1}, network), floats({5, 1}, {1, 1, 1, 1, 1}));
    CHECK(std::ranges::count(y.floats(), 5.F) == 5);
  }
}

TEST_CASE("a weight behind an operator without a gradient is named at compile time") {
  const auto session = open_network({kFreeAxis, 2}, [](Stored& stored, Value x) {
    return ops::dense(ops::unary(Unary::Floor, ops::dense(x, stored("early", {2, 2}))), stored("late", {2, 2}));
  });
  CHECK_THROWS_WITH(session->compile(options_for(*session, kSquared)), ContainsSubstring("cannot train \"early\""));
  CHECK_NOTHROW(session->compile({.losses = {{}}, .trainable = {{1}}}));
}
