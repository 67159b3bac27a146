#include "train/session.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <list>
#include <utility>

#include "base/random.h"
#include "compiler/dump.h"
#include "train/head.h"
#include "train/privacy.h"
#include "train/runner.h"

namespace wasmfit {
namespace {

/// Enough for training, validation and prediction over a few sequence lengths.
constexpr size_t kMostPlans = 12;
/// Plans other than the newest may hold this much in packed weights.
constexpr double kMostIdleBytes = 64e6;

/// Converting spells some operators out by the shapes that the file declares, which nothing else has had to trust.
void require_same_outputs(const Bytes& converted, const std::vector<Port>& outputs) {
  const auto shape = [](const Port& port) { return port.file.shape; };
  try {
    const Signature signature = find_signature(*open_model(converted));
    require_valid(std::ranges::equal(signature.outputs, outputs, {}, shape, shape), "its outputs change shape");
  } catch (const Error& error) {
    if (error.code() == ErrorCode::LimitExceeded) throw;
    fail(ErrorCode::Unsupported, "this model does not convert, so export it in its own format. Converted, ",
         error.what());
  }
}

}  // namespace

struct Session::State {
  State(std::unique_ptr<ModelFile> file, const SessionOptions& given) : options(given), model(std::move(file)) {}

  PlanLimits limits() { return {runner.threads().lanes(), options.max_memory}; }

  void forget_plans() {
    runner.unload();
    plans.clear();
  }

  void make_room_for_plan() {
    runner.unload();
    const double allowed = options.max_memory > 0 ? std::min(kMostIdleBytes, options.max_memory / 16) : kMostIdleBytes;
    double bytes = 0;
    size_t kept = 0;
    std::erase_if(plans, [&](const Plan& plan) { return (bytes += plan.own_bytes) > allowed || ++kept >= kMostPlans; });
  }

  void replace_model(Model next) {
    forget_plans();
    model = std::move(next);
    step = 0;
  }

  std::vector<std::string> graft(const Head& head) {
    replace_model(Model(open_model(model.file->save({.updates = model.updates(false), .head = head}))));
    std::vector<std::string> inputs{head.pooled_name};
    for (const Head::Dense& layer : std::span(head.layers).first(head.layers.size() - 1)) inputs.push_back(layer.name);
    return inputs;
  }

  SessionOptions options;
  Model model;
  /// The most recently used first.
  std::list<Plan> plans;
  int planned_lanes = 1;
  Runner runner;
  int step = 0;
  bool has_noise_key = false;
  float noise_multiplier = 0;
  uint64_t secret_dropout_key = 0;
};

Session::Session(std::unique_ptr<ModelFile> file, const SessionOptions& options)
    : state_(std::make_unique<State>(std::move(file), options)) {}

Session::~Session() = default;

const ModelFile& Session::file() const { return *state_->model.file; }
const std::vector<Port>& Session::inputs() const { return state_->model.signature.inputs; }
const std::vector<Port>& Session::outputs() const { return state_->model.signature.outputs; }
const std::vector<LayerInfo>& Session::layers() const { return state_->model.parameters.layers(); }
const std::vector<WeightInfo>& Session::weights() const { return state_->model.parameters.infos(); }
Tensor Session::weight(int index) const { return state_->model.parameters.get(index); }
bool Session::weight_changed(int index) const { return state_->model.parameters.changed(index); }
const std::optional<CompileOptions>& Session::compile_options() const { return state_->model.options; }
int Session::step() const { return state_->step; }
void Session::set_step(int step) { state_->step = step; }
ThreadPool& Session::threads() { return state_->runner.threads(); }

void Session::set_weight(int index, std::span<const float> values) {
  Parameters& parameters = state_->model.parameters;
  parameters.set(index, values);
  // What does not train is folded into the programs.
  const bool trains_whole = parameters.trains(index) && parameters.current(index).shape()[1] == std::ssize(values);
  trains_whole ? state_->runner.weights_changed() : state_->forget_plans();
}

std::span<float> Session::moments(int weight) {
  const Tensor& state = state_->model.parameters.current(weight);
  return state ? state.floats().subspan(state.shape()[1]) : std::span<float>();
}

void Session::compile(const CompileOptions& options) {
  if (options.losses.empty()) fail(ErrorCode::InvalidOption, "loss: at least one output needs a loss");
  Model next = state_->model;
  next.options = options;
  next.parameters = next.parameters.compiled(options, state_->options.seed, state_->options.max_memory);
  if (options.privacy && !next.signature.independent) refuse_privacy();
  // Differentiating now reports a missing gradient before there is any data.
  TaskGraph graph(next, {.task = Task::Train, .sample_shapes = next.signature.probe}, false);
  graph.for_micro_batch(options.privacy ? 1 : graph.traced_batch());
  state_->replace_model(std::move(next));
}

void Session::set_dropout(std::vector<Dropout> dropout) {
  state_->forget_plans();
  state_->model.dropout = std::move(dropout);
}

const Feed& Session::prepare(const Request& asked) {
  State& state = *state_;
  if (std::exchange(state.planned_lanes, threads().lanes()) != threads().lanes()) state.forget_plans();
  const Request request = canonical(state.model, asked);
  const auto cached = std::ranges::find(state.plans, request, &Plan::request);
  if (cached != state.plans.end()) {
    state.plans.splice(state.plans.begin(), state.plans, cached);
  } else {
    state.make_room_for_plan();
    state.plans.push_front(make_plan(state.model, request, state.limits()));
  }
  if (!state.runner.runs(state.plans.front())) state.runner.load(state.plans.front(), state.model.parameters);
  return state.runner.feed();
}

void Session::begin(double samples) {
  State& state = *state_;
  const std::optional<CompileOptions>& options = state.model.options;
  const auto factor = static_cast<float>(options && options->sum_reduction ? 1 : 1 / samples);
  uint64_t dropout_key = Random(state.options.seed, ~static_cast<uint32_t>(state.step) - 1).bits();
  if (options && options->privacy) {
    state.runner.settings().noise_deviation = options->privacy->clip_norm * state.noise_multiplier * factor;
    // Masks go by place in the batch. Were they known, one more sample would change the others' gradients too.
    dropout_key = state.secret_dropout_key;
  }
  state.runner.begin(factor, dropout_key);
}

void Session::run(int rows) { state_->runner.run(rows); }

const Totals& Session::totals() const { return state_->runner.totals(); }

void Session::set_noise(std::span<const uint8_t> key, float multiplier) {
  uint32_t (&words)[8] = state_->runner.settings().noise_key;
  constexpr size_t kSize = sizeof words + sizeof(uint64_t);
  if (key.size() != kSize) fail(ErrorCode::InvalidOption, "a noise key has ", kSize, " bytes");
  std::memcpy(words, key.data(), sizeof words);
  std::memcpy(&state_->secret_dropout_key, key.data() + sizeof words, sizeof(uint64_t));
  state_->noise_multiplier = multiplier;
  state_->has_noise_key = true;
}

const Totals& Session::update(double learning_rate) {
  State& state = *state_;
  const std::optional<CompileOptions>& options = state.model.options;
  if (!options) fail(ErrorCode::InvalidState, "call compile first");
  if (options->privacy && !std::exchange(state.has_noise_key, false)) {
    fail(ErrorCode::InvalidState, "each private update needs a new noise key");
  }
  const Totals& totals = state.runner.totals();
  set_rates(state.runner.settings(), options->optimizer, learning_rate, state.step + 1);
  const bool loss_is_finite = std::ranges::all_of(totals.losses, [](double loss) { return std::isfinite(loss); });
  if (!loss_is_finite || !state.runner.compute_update()) {
    fail(ErrorCode::Diverged, loss_is_finite ? "a gradient or the update" : "the loss", " is not finite at step ",
         state.step + 1,
         "; the weights are those before it. Lower the learning rate, scale the data, or set globalClipNorm");
  }
  state.runner.commit_update();
  ++state.step;
  return totals;
}

std::vector<OperatorTime> Session::profile(int rows) { return state_->runner.profile(rows); }

std::string Session::dump(bool dot) const {
  std::string listing;
  const Plan plan =
      make_plan(state_->model, state_->runner.plan().request, state_->limits(),
                [&](std::span<const Value> graph) { listing = dot ? dump_dot(graph) : dump_text(graph); });
  return text(dot ? "// " : "", "micro-batch ", plan.micro_batch, ", threads ", plan.lanes, ", arena ",
              plan.compiled.program.lane_size * sizeof(float), " bytes for at most ",
              plan.compiled.lane_peak * sizeof(float), " alive at once\n", listing);
}

std::vector<std::string> Session::replace_head(const HeadOptions& options) {
  return state_->graft(new_head(state_->model, options, state_->options.seed));
}

std::vector<std::string> Session::add_classes(int count, const Bytes& label_file) {
  Head head = widened_head(state_->model, count);
  head.label_file = label_file;
  return state_->graft(head);
}

Bytes Session::export_model(const ExportOptions& options) const {
  const bool converts_all = options.weight_type != WeightType::Float32;
  Bytes saved =
      file().save({.format = options.format,
                   .weight_type = options.weight_type,
                   .updates = options.untrained ? std::vector<TensorUpdate>() : state_->model.updates(converts_all),
                   .metadata = options.metadata,
                   .training_info = options.training_info});
  if (options.format.value_or(file().format()) != file().format()) require_same_outputs(saved, outputs());
  return saved;
}

}  // namespace wasmfit
