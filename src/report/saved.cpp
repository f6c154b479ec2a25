// Reading results that were saved as JSON.
#include "report/saved.hpp"

#include <nlohmann/json.hpp>

#include "core/fail.hpp"
#include "core/output_file.hpp"
#include "fit/predict/restore.hpp"
#include "io/input.hpp"
#include "report/fit_report.hpp"
#include "talweg/report.hpp"

namespace talweg {
namespace {

using report::Json;

// Copying JSON is recursive, so its depth must be limited before it is parsed.
void refuse_deep_nesting(std::string_view text) {
  constexpr int deepest = 64;
  int depth = 0;
  bool quoted = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '\\') ++at;
    if (c == '"') quoted = !quoted;
    if (!quoted) depth += c == '[' || c == '{' ? 1 : c == ']' || c == '}' ? -1 : 0;
    if (depth > deepest) fail("it is nested over {} deep", deepest);
  }
}

// Runs `read` on the parsed text, and turns every complaint into one that names the source.
template <class Read>
auto read_json(std::string_view text, std::string_view source, Read read) {
  const auto refuse = [&](std::string_view cause) {
    return InputError(fmt::format("{} cannot be used as a saved result (the output of --json): {}",
                                  source, cause));
  };
  try {
    refuse_deep_nesting(text);
    return read(Json::parse(text));
  } catch (const Json::exception& error) {
    const std::string_view what = error.what();
    throw refuse(what.substr(what.find("] ") + 2, 200));
  } catch (const InputError& error) {
    throw refuse(error.what());
  }
}

double number_or(const Json& json, double otherwise = unknown) {
  return json.is_null() ? otherwise : json.get<double>();
}

std::vector<double> numbers_of(const Json& json) {
  std::vector<double> numbers;
  for (const Json& entry : json) numbers.push_back(number_or(entry));
  return numbers;
}

std::vector<double> matrix_of(const Json& json, const char* key, std::size_t rows, bool square) {
  const Json& matrix = json.at(key);
  std::vector<double> entries;
  if (matrix.empty() && !square) return entries;
  for (const Json& row : matrix) {
    if (row.size() != (square ? rows : matrix.front().size()))
      fail("the rows of \"{}\" have the wrong length", key);
    std::ranges::copy(numbers_of(row), std::back_inserter(entries));
  }
  if (matrix.size() != rows) fail("\"{}\" does not have a row for each parameter", key);
  return entries;
}

std::vector<Estimate> saved_estimates(const Json& named, Role usual) {
  std::vector<Estimate> estimates;
  for (const auto& [name, json] : named.get_ref<const Json::object_t&>()) {
    Estimate& estimate = estimates.emplace_back(
        Estimate{name, number_or(json.at("value")), number_or(json.at("stderr"))});
    estimate.role = json.contains("fixed")  ? Role::fixed
                    : json.contains("tied") ? Role::tied
                                            : usual;
    if (!json.contains("interval")) continue;
    estimate.interval = {number_or(json["interval"].at(0), -infinity),
                         number_or(json["interval"].at(1), infinity)};
  }
  return estimates;
}

Status status_named(const std::string& name) {
  for (int code = 0; code <= static_cast<int>(Status::interrupted); ++code) {
    if (to_string(static_cast<Status>(code)) == name) return static_cast<Status>(code);
  }
  fail("there is no status '{}'", name);
}

void read_verdict(const Json& json, Result& result) {
  result.status = status_named(json.at("status"));
  result.message = json.at("message");
  result.method = json.at("method");
  result.objective = number_or(json.at("objective"));
  result.iterations = json.at("iterations");
  result.evaluations = json.at("evaluations");
  result.parameters = saved_estimates(json.at("parameters"), Role::free);
  result.derived = saved_estimates(json.at("derived"), Role::derived);
  for (const Json& warning : json.at("warnings"))
    result.warnings.push_back(
        {warning.at("code"), warning.at("parameters"), warning.at("message")});
}

void read_findings(const Json& json, FitResult& result) {
  result.points = json.at("points");
  result.degrees_of_freedom = json.at("degrees_of_freedom");
  for (const auto& [key, field] : report::fit_statistics) result.*field = number_or(json.at(key));
  result.level = json.at("level");
  result.intervals = intervals_named(json.at("intervals").get<std::string>());
  result.loss_scale = number_or(json.value("loss_scale", Json()));
  result.penalty_value = json.value("penalty", 0.0);
  result.by = json.value("by", "");
  for (const Json& outlier : json.value("outliers", Json()))
    result.outliers.push_back(
        {outlier.at("row").get<std::size_t>() - 1, number_or(outlier.at("residual"), infinity)});
  for (const Json& constraint : json.value("constraints", Json()))
    result.constraints.push_back({constraint.at("text"), constraint.at("active")});
  const Json profiles = json.value("profiles", Json());
  for (const auto& [name, profile] : profiles.items()) {
    result.profiles.push_back({name, numbers_of(profile.at("values")),
                               numbers_of(profile.at("objective")),
                               number_or(profile.at("threshold"))});
  }
  result.covariance = matrix_of(json, "covariance", result.parameters.size(), true);
  result.covariance_factor = matrix_of(json, "covariance_factor", result.parameters.size(), false);
}

SavedModel saved_model(const Json& json, const FitResult& result) {
  const Json& inputs = json.at("inputs");
  SavedModel saved = {.formula = result.model,
                      .loss = loss_named(json.at("loss").get<std::string>()),
                      .response = inputs.at("response"),
                      .sigma = inputs.value("sigma", ""),
                      .weights = inputs.value("weights", ""),
                      .unused = json.at("unused_columns")};
  for (const Estimate& parameter : result.parameters) saved.parameters.push_back(parameter.name);
  for (const Json& predictor : inputs.at("predictors")) {
    saved.predictors.push_back({predictor.at("name"), predictor.at("column"),
                                predictor.value("levels", std::vector<std::string>())});
  }
  return saved;
}

FitResult read_part(const Json& json, const std::vector<Measured>& measured, bool predicts) {
  FitResult result;
  read_verdict(json, result);
  read_findings(json, result);
  result.model = json.at("model");
  if (!predicts) return result;
  SavedModel saved = saved_model(json, result);
  saved.measured = measured;
  if (const auto series = json.find("series"); series != json.end()) {
    saved.grid = {series->at("first").get<double>(), series->at("step").get<double>()};
  }
  result.prepared = restore(saved);
  return result;
}

FitResult read_fit(const Json& json) {
  if (json.at("format") != 1)
    fail("its format is {}, and this version reads format 1", json["format"].dump());
  if (!json.contains("inputs")) fail("it is not the result of a fit");
  std::vector<Measured> measured;
  const Json curves = json.value("measured", Json());
  for (const auto& [name, curve] : curves.items())
    measured.push_back({name, numbers_of(curve.at("x")), numbers_of(curve.at("y"))});
  const bool grouped = json.contains("groups") && !json["groups"].empty();
  FitResult result = read_part(json, measured, !grouped);
  if (!grouped) return result;
  for (const auto& [name, member] : json["groups"].items())
    result.groups.emplace_back(read_part(member, measured, true)).group = name;
  result.prepared = result.groups[0].prepared;
  return result;
}

}  // namespace

std::string report::read_saved(const std::string& path) {
  constexpr std::size_t largest = 1 << 30;
  io::Input input(path);
  std::string text;
  for (std::string_view bytes = input.peek(1); !bytes.empty(); bytes = input.peek(1)) {
    if (input.size().value_or(text.size()) > largest)
      fail("{} is too large for a saved result: the limit is 1 GiB", input.name());
    text += bytes;
    input.consume(bytes.size());
  }
  return text;
}

std::string report::saved_kind(std::string_view json, std::string_view source) {
  return read_json(json, source, [](const Json& parsed) { return parsed.value("kind", ""); });
}

FitResult report::saved_fit(std::string_view json, std::string_view source) {
  return read_json(json, source, read_fit);
}

FitResult fit_from_json(std::string_view json) { return report::saved_fit(json, "the text"); }

void save(const FitResult& result, const std::string& path) { write_file(path, to_json(result)); }

FitResult load_fit(const std::string& path) {
  return report::saved_fit(report::read_saved(path), path);
}

}  // namespace talweg
