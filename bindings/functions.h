// What JavaScript can call. An instance of the module holds one session, which `open` makes.
#pragma once

#include "records.h"
#include "train/onert_files.h"

namespace wasmfit::bindings {

inline std::unique_ptr<Session> the_session;

inline std::map<std::string, Bytes> to_map(std::vector<NamedBytes> entries) {
  std::map<std::string, Bytes> map;
  for (NamedBytes& entry : entries) map[entry.name] = std::move(entry.bytes);
  return map;
}

inline void open(Bytes file, std::vector<NamedBytes> external, uint32_t seed, double max_memory) {
  the_session = std::make_unique<Session>(open_model(std::move(file), to_map(std::move(external))),
                                          SessionOptions{seed, max_memory});
}

inline Description describe(const Session& session) {
  const ModelFile& file = session.file();
  return {file.format(),     session.inputs(),     session.outputs(),   session.layers(),
          session.weights(), file.documentation(), file.training_info()};
}

inline Bytes metadata(const Session& session, const std::string& key) { return session.file().metadata(key); }

/// The address of the losses and then the metrics, as doubles: a step makes no JavaScript object.
inline uint32_t publish(const Totals& totals) {
  static std::vector<double> published;
  published.resize(totals.losses.size() + totals.metrics.size());
  std::ranges::copy(totals.metrics, std::ranges::copy(totals.losses, published.begin()).out);
  return reinterpret_cast<uintptr_t>(published.data());
}

inline uint32_t totals(Session& session) { return publish(session.totals()); }
inline uint32_t update(Session& session, double learning_rate) { return publish(session.update(learning_rate)); }

inline Bytes export_model(const Session& session, Format format, WeightType weight_type, bool untrained,
                          std::vector<NamedBytes> entries, std::optional<TrainingInfo> training_info) {
  return session.export_model({format, weight_type, untrained, to_map(std::move(entries)), std::move(training_info)});
}

inline bool import_onert(Session& session, std::span<const uint8_t> file, int batch_size) {
  const bool has_moments = onert_checkpoint_has_moments(session, file);
  import_onert_checkpoint(session, file, batch_size);
  return has_moments;
}

inline Lane lane(Session& session, int index) { return open_lane(session.threads(), index); }
inline void set_lanes(Session& session, int lanes) { session.threads().set_lanes(lanes); }
inline void stop_lanes(Session& session) { session.threads().stop(); }

/// A function's result, and the parameters that JavaScript passes: all but a session.
template <typename Result, typename... Parameters>
struct Signature {};

template <typename Function>
struct SignatureOf;
template <typename Result, typename... Parameters>
struct SignatureOf<Result (*)(Parameters...)> : Signature<Result, Parameters...> {};
template <typename Result, typename Own, typename... Parameters>
  requires std::same_as<const Own, const Session>
struct SignatureOf<Result (*)(Own&, Parameters...)> : Signature<Result, Parameters...> {};
template <typename Result, typename... Parameters>
struct SignatureOf<Result (Session::*)(Parameters...)> : Signature<Result, Parameters...> {};
template <typename Result, typename... Parameters>
struct SignatureOf<Result (Session::*)(Parameters...) const> : Signature<Result, Parameters...> {};

template <auto Function>
struct Bound : SignatureOf<decltype(Function)> {};

/// Calls `bind(name, Bound<function>())` for each.
void list_functions(const auto& bind) {
  bind("externalFiles(file)", Bound<&external_files>());
  bind("buildNetwork(input, layers, seed)", Bound<&build_network>());
  bind("open(file, external, seed, maxMemory)", Bound<&open>());
  bind("describe()", Bound<&describe>());
  bind("metadata(key)", Bound<&metadata>());
  bind("weight(index)", Bound<&Session::weight>());
  bind("setWeight(index, values)", Bound<&Session::set_weight>());
  bind("weightChanged(index)", Bound<&Session::weight_changed>());
  bind("compile(options)", Bound<&Session::compile>());
  bind("setDropout(dropout)", Bound<&Session::set_dropout>());
  bind("step()", Bound<&Session::step>());
  bind("setStep(step)", Bound<&Session::set_step>());
  bind("moments(weight)", Bound<&Session::moments>());
  bind("prepare(request)", Bound<&Session::prepare>());
  bind("setNoise(key, multiplier)", Bound<&Session::set_noise>());
  bind("begin(samples)", Bound<&Session::begin>());
  bind("run(rows)", Bound<&Session::run>());
  bind("totals()", Bound<&totals>());
  bind("update(learningRate)", Bound<&update>());
  bind("profile(rows)", Bound<&Session::profile>());
  bind("dump(dot)", Bound<&Session::dump>());
  bind("replaceHead(options)", Bound<&Session::replace_head>());
  bind("addClasses(count, labelFile)", Bound<&Session::add_classes>());
  bind("exportModel(format, weightType, untrained, metadata, trainingInfo)", Bound<&export_model>());
  bind("importOnertCheckpoint(file, batchSize)", Bound<&import_onert>());
  bind("exportOnertCheckpoint(batchSize)", Bound<&export_onert_checkpoint>());
  bind("readBackpropConfig(file)", Bound<&read_backprop_config>());
  bind("lane(index)", Bound<&lane>());
  bind("setLanes(lanes)", Bound<&set_lanes>());
  bind("stopLanes()", Bound<&stop_lanes>());
}

}  // namespace wasmfit::bindings
