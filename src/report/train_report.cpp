// A trained model as text and as JSON, and back from JSON.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <nlohmann/json.hpp>
#include <utility>

#include "core/fail.hpp"
#include "core/output_file.hpp"
#include "core/text.hpp"
#include "report/saved.hpp"
#include "report/text.hpp"
#include "talweg/train.hpp"
#include "train/predict.hpp"

namespace talweg {
namespace {

constexpr auto training_statistics = std::to_array<std::pair<const char*, double TrainResult::*>>({
    {"loss_scale", &TrainResult::loss_scale},
    {"l1", &TrainResult::l1},
    {"l2", &TrainResult::l2},
    {"mean_loss", &TrainResult::mean_loss},
    {"holdout_loss", &TrainResult::holdout_loss},
    {"accuracy", &TrainResult::accuracy},
});

std::string trained_model_text(const TrainResult& result) {
  const TrainedModel& model = result.model;
  std::string text =
      fmt::format("Model: {} from {}, with the {} loss", result.response,
                  count_of(model.coefficients.size(), "feature"), to_string(model.loss));
  if (std::isfinite(result.loss_scale)) text += fmt::format(" at scale {:.4g}", result.loss_scale);
  if (model.classes.size() == 2)
    text += fmt::format("; the log-odds of {} against {}", model.classes[1], model.classes[0]);
  if (result.l1 > 0) text += fmt::format("; l1 = {}", result.l1);
  if (result.l2 > 0) text += fmt::format("; l2 = {}", result.l2);
  text = report::wrapped(text, 7) + fmt::format("Data:  {}", count_of(result.points, "row"));
  return text + (result.holdout_points > 0
                     ? fmt::format(", and {} held out\n", result.holdout_points)
                     : "\n");
}

// A wide model shows only its largest coefficients.
std::string coefficients_text(const TrainResult& result) {
  constexpr std::size_t most_shown = 100;
  const std::size_t features = result.model.coefficients.size();
  if (features <= most_shown) return report::estimates_text(result);
  Result shown;
  shown.parameters.resize(most_shown / 2);
  const auto size = [](const Estimate& estimate) { return -std::abs(estimate.value); };
  const auto intercept = result.parameters.begin() + static_cast<std::ptrdiff_t>(features);
  std::ranges::partial_sort_copy(std::span(result.parameters).first(features), shown.parameters, {},
                                 size, size);
  shown.parameters.insert(shown.parameters.end(), intercept, result.parameters.end());
  return report::estimates_text(shown) + fmt::format(
                                             "  These are the {} largest coefficients of {}, of "
                                             "which {} are zero; --json gives them all.\n",
                                             most_shown / 2, features,
                                             std::ranges::count(result.model.coefficients, 0.0));
}

report::Json label_json(const TrainedModel& model, const std::string& label) {
  const report::Json number = report::Json::parse(label, nullptr, false);
  return number.is_number() && !model.text_classes ? number : report::Json(label);
}

std::string training_json(const TrainResult& result) {
  const TrainedModel& model = result.model;
  report::Json json = report::result_json(result);
  json["kind"] = "train";
  json["model"] =
      fmt::format("{} ~ {}", result.response, count_of(model.features.size(), "feature"));
  json["loss"] = to_string(model.loss);
  json["points"] = result.points;
  json["holdout_points"] = result.holdout_points;
  for (const auto& [key, field] : training_statistics) json[key] = result.*field;
  if (result.batch_size > 0) json["batch_size"] = result.batch_size;
  json["response"] = result.response;
  json["intercept"] = model.intercept;
  json["features"] = model.features;
  for (const std::string& label : model.classes)
    json["classes"].push_back(label_json(model, label));
  for (const std::optional<std::string>& unit : model.units)
    json["units"].push_back(unit ? report::Json(*unit) : report::Json());
  if (!model.columns.empty()) {
    json["columns"] = model.columns;
    json["file_columns"] = model.file_columns;
  }
  json["history"] = report::Json::array();
  for (const auto& [iteration, objective, holdout_loss, rate] : result.history) {
    json["history"].push_back({{"iteration", iteration},
                               {"objective", objective},
                               {"holdout_loss", holdout_loss},
                               {"rate", rate}});
  }
  return report::dump(json);
}

// The ordered kind of JSON value takes quadratic time to read a large object, so the plain kind
// reads the parameters, and they are then put in the features' order.
report::Json parse_training(std::string_view text) {
  nlohmann::json plain = nlohmann::json::parse(text);
  if (plain.value("kind", "") != "train") fail("it is not a trained model");
  nlohmann::json unordered = std::exchange(plain.at("parameters"), {});
  report::Json::object_t ordered;
  for (const nlohmann::json& feature : plain.at("features")) {
    const std::string name = feature;
    ordered.emplace_back(name, unordered.at(name));
    unordered.erase(name);
  }
  for (const auto& [name, estimate] : unordered.items()) ordered.emplace_back(name, estimate);
  report::Json json = plain;
  json["parameters"] = std::move(ordered);
  return json;
}

void read_model(const report::Json& json, TrainResult& result) {
  TrainedModel& model = result.model;
  model.loss = train_loss_named(json.at("loss").get<std::string>());
  model.intercept = report::number_or(json.at("intercept"));
  json.at("features").get_to(model.features);
  const std::size_t count = model.features.size();
  model.coefficients = result.values();
  model.coefficients.resize(count);
  for (const report::Json& unit : json.value("units", report::Json()))
    model.units.push_back(unit.is_null() ? std::nullopt : std::optional(unit.get<std::string>()));
  if (json.contains("columns")) {
    json.at("columns").get_to(model.columns);
    json.at("file_columns").get_to(model.file_columns);
  }
  const auto outside = [&](std::size_t column) {
    return column < 1 || column > model.file_columns;
  };
  if (count == 0 || (!model.columns.empty() && model.columns.size() != count) ||
      std::ranges::any_of(model.columns, outside))
    fail("it is not a whole trained model: it has no features, or its columns do not match them");
  for (std::size_t k = 0; k < 2 && model.loss == TrainLoss::logistic; ++k) {
    const report::Json& label = json.at("classes").at(k);
    model.text_classes = model.text_classes || label.is_string();
    model.classes.push_back(label.is_string() ? label.get<std::string>() : label.dump());
  }
}

void read_progress(const report::Json& json, TrainResult& result) {
  using report::number_or;
  for (const auto& [key, field] : training_statistics) result.*field = number_or(json.at(key));
  result.points = json.at("points");
  result.holdout_points = json.at("holdout_points");
  result.batch_size = json.value("batch_size", std::size_t{0});
  result.response = json.at("response");
  for (const report::Json& step : json.at("history")) {
    result.history.push_back({step.at("iteration"), number_or(step.at("objective")),
                              number_or(step.at("holdout_loss")), number_or(step.at("rate"))});
  }
}

}  // namespace

report::TextRows report::quality_rows(const TrainResult& result) {
  return statistic_rows(
      {{"objective", result.l1 > 0 || result.l2 > 0 ? result.objective : unknown, 7},
       {"mean loss", result.mean_loss, 7},
       {"held-out loss", result.holdout_loss, 7},
       {"accuracy", result.accuracy, 4}});
}

std::string to_text(const TrainResult& result) {
  if (result.parameters.empty()) return report::wrapped(result.message);
  const std::string effort =
      result.batch_size == 0
          ? count_of(result.iterations, "Newton step")
          : fmt::format("{} of {} in batches of {}", count_of(result.iterations, "epoch"),
                        result.method, result.batch_size);
  return fmt::format("{}\n{}\n{}\n{}{}", trained_model_text(result),
                     report::wrapped(fmt::format("{} ({})", result.message, effort)),
                     coefficients_text(result), report::aligned(report::quality_rows(result), "<<"),
                     report::warnings_text(result));
}

std::string to_json(const TrainResult& result) {
  if (!result.loaded_json) return training_json(result);
  const std::string& stored = *result.loaded_json;
  return report::with_changes(stored, training_json(trained_from_json(stored)),
                              training_json(result));
}

TrainResult report::saved_training(std::string_view json, std::string_view source) {
  TrainResult result;
  read_or_refuse(json, source, [&] {
    const Json saved = parse_training(json);
    read_result(saved, result);
    read_model(saved, result);
    read_progress(saved, result);
  });
  result.loaded_json = text_to_keep(json);
  return result;
}

TrainResult trained_from_json(std::string_view json) {
  return report::saved_training(json, "the text");
}

TrainedModel trained_model_from_json(std::string_view json, std::string_view source) {
  return report::saved_training(json, source).model;
}

void save(const TrainResult& result, const std::string& path) { write_file(path, to_json(result)); }

TrainResult load_trained(const std::string& path) {
  return report::saved_training(report::read_saved(path), path);
}

std::string predictions_json(const TrainedModel& model, const std::string& path,
                             const ReadOptions& reading) {
  report::Json means = report::Json::array();
  report::Json classes = report::Json::array();
  training::predict_blocks(model, path, reading, [&](std::span<const double> predictions) {
    for (const double value : predictions) {
      means.push_back(value);
      if (model.loss == TrainLoss::logistic)
        classes.push_back(std::isnan(value) ? report::Json()
                                            : label_json(model, training::class_for(model, value)));
    }
  });
  report::Json json = {{"format", 1}, {"points", means.size()}, {"predictions", means}};
  if (model.loss == TrainLoss::logistic) {
    json["probabilities"] = std::move(means);
    json["classes"] = std::move(classes);
  }
  return report::dump(json);
}

}  // namespace talweg
