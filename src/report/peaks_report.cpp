// A spectrum's peaks as text and as JSON.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "core/fail.hpp"
#include "core/output_file.hpp"
#include "core/text.hpp"
#include "peaks/family.hpp"
#include "report/saved.hpp"
#include "report/text.hpp"
#include "talweg/peaks.hpp"

namespace talweg {
namespace {

// Those that the table of peaks does not already show.
std::string other_estimates_text(const PeaksResult& result) {
  Result others = result;
  std::erase_if(others.parameters, [&](const Estimate& parameter) {
    return std::ranges::any_of(
        peak_search::facts_of(result.shape).parameters,
        [&](std::string_view name) { return !name.empty() && parameter.name.starts_with(name); });
  });
  return others.parameters.empty() && others.derived.empty()
             ? ""
             : report::estimates_text(others) + "\n";
}

std::string range_word(double lower, double upper) {
  const auto end = [](double value) {
    return std::isfinite(value) ? fmt::format("{}", value) : "";
  };
  return end(lower) + ":" + end(upper);
}

bool touches(const Bound& bound, double value) {
  return value == bound.lower || value == bound.upper;
}

// To about a thousandth of its error, unless it must stay on a bound.
std::string start_word(const Estimate& start, std::span<const Bound> bounds) {
  const double digits = std::ceil(std::log10(std::abs(start.value) / start.error)) + 3;
  const bool on_bound = std::ranges::any_of(bounds, [&](const Bound& bound) {
    return bound.name == start.name && touches(bound, start.value);
  });
  if (on_bound || !(digits < 15)) return fmt::format("{}={}", start.name, start.value);
  return fmt::format("{}={:.{}g}", start.name, start.value,
                     static_cast<int>(std::max(digits, 5.0)));
}

std::string option_words(const PeaksResult& result) {
  const FitOptions& options = result.refit;
  std::string words;
  const auto add = [&](std::string_view option, std::string_view value) {
    if (!value.empty()) words += fmt::format(" {} {}", option, shell_word(value));
  };
  // A bound that the answer does not touch would only lengthen the command.
  for (const Bound& bound : options.bounds) {
    if (touches(bound, result[bound.name].value))
      add("--bound", bound.name + "=" + range_word(bound.lower, bound.upper));
  }
  for (const auto& [name, value] : options.fix) add("--fix", fmt::format("{}={}", name, value));
  for (const auto& [name, formula] : options.ties)
    add("--tie", fmt::format("{}={}", name, trim(formula)));
  for (const std::string& relation : options.subject_to) add("--subject-to", relation);
  for (const std::string& formula : options.penalty) add("--penalty", formula);
  add("--x", options.x);
  add("--y", options.y);
  add("--sigma", options.sigma.name);
  add("--weights", options.weights.name);
  add("--range", options.range.dates);
  if (options.range && options.range.dates.empty())
    add("--range", range_word(options.range->lower, options.range->upper));
  add("--where", options.where);
  if (options.loss != Loss::squares) add("--loss", to_string(options.loss));
  if (options.loss_scale) add("--loss-scale", fmt::format("{}", *options.loss_scale));
  return words;
}

// `talweg fit` with the formula, the answer as its start, and the options, quoted for a shell.
std::string refit_command(const PeaksResult& result) {
  if (result.loaded_json) return report::Json::parse(*result.loaded_json).value("command", "");
  const std::string file = result.source == "standard input" ? "-" : result.source;
  std::string command = fmt::format("talweg fit {} {}", file.empty() ? "FILE" : shell_word(file),
                                    shell_word(result.model));
  for (const NamedValue& start : result.refit.start.named)
    command.append(" ").append(start_word(result[start.name], result.refit.bounds));
  return command + option_words(result);
}

std::string peaks_json(const PeaksResult& result) {
  report::Json json = report::fit_json(result);
  json["shape"] = to_string(result.shape);
  json["baseline"] = to_string(result.baseline);
  json["criterion"] = result.criterion;
  json["peaks"] = report::Json::array();
  for (const Peak& peak : result.peaks) {
    report::Json entry;
    for (const Estimate& measure : peak.estimates())
      entry[measure.name] = report::estimate_json(measure);
    entry["formula"] = peak.formula;
    json["peaks"].push_back(std::move(entry));
  }
  json["baseline_formula"] = result.baseline_formula;
  json["command"] = refit_command(result);
  return report::dump(json);
}

Peak read_peak(const report::Json& json, PeakShape shape) {
  const auto measure = [&](const std::string& name, Role role = Role::derived) {
    return report::read_estimate(name, json.at(name), role);
  };
  Peak peak{measure("center"), measure("height"), measure("fwhm"), measure("area")};
  peak.formula = json.at("formula");
  for (const std::string_view name : peak_search::facts_of(shape).parameters) {
    if (name == "center" || name == "height" || name == "fwhm" || !json.contains(name)) continue;
    peak.details.push_back(measure(std::string(name), Role::free));
  }
  return peak;
}

}  // namespace

report::TextRows report::peak_rows(const PeaksResult& result) {
  TextRows rows = {{"peak"}};
  for (const Peak& peak : result.peaks) {
    std::vector<std::string> row = {std::to_string(rows.size())};
    for (const Estimate& measure : peak.estimates()) {
      if (rows.size() == 1) rows[0].insert(rows[0].end(), {measure.name, ""});
      const auto [value, error] = round_by_error(measure.value, measure.error, 7);
      row.insert(row.end(), {value, std::isfinite(measure.error) ? "± " + error : ""});
    }
    rows.push_back(std::move(row));
  }
  return rows;
}

std::string to_text(const PeaksResult& result) {
  const std::string found =
      result.peaks.empty()
          ? "no peak"
          : count_of(result.peaks.size(), fmt::format("{} peak", to_string(result.shape)));
  const report::TextRows rows = report::peak_rows(result);
  std::string alignment = ">";
  while (alignment.size() < rows[0].size()) alignment += "><";
  const std::string table = result.peaks.empty() ? "" : report::aligned(rows, alignment) + "\n";
  return fmt::format("Peaks: {}; baseline: {}\n{}{}\n{}\n{}{}{}{}\nTo refine this fit:\n  {}\n",
                     found, to_string(result.baseline), report::data_text(result),
                     report::wrapped(result.criterion), report::wrapped(result.message), table,
                     other_estimates_text(result),
                     report::aligned(report::quality_rows(result), "<<"),
                     report::warnings_text(result), refit_command(result));
}

std::string to_json(const PeaksResult& result) {
  if (!result.loaded_json) return peaks_json(result);
  const std::string& stored = *result.loaded_json;
  return report::with_changes(stored, peaks_json(peaks_from_json(stored)), peaks_json(result));
}

PeaksResult report::saved_peaks(std::string_view json, std::string_view source) {
  PeaksResult result{saved_fit(json, source)};
  read_or_refuse(json, source, [&] {
    const Json saved = Json::parse(json);
    if (!saved.contains("peaks")) fail("it is a fit, and not the result of peaks");
    result.shape = shape_named(saved.at("shape").get<std::string>());
    result.baseline = baseline_named(saved.at("baseline").get<std::string>());
    result.criterion = saved.at("criterion");
    result.baseline_formula = saved.at("baseline_formula");
    for (const Json& peak : saved["peaks"]) result.peaks.push_back(read_peak(peak, result.shape));
  });
  return result;
}

PeaksResult peaks_from_json(std::string_view json) { return report::saved_peaks(json, "the text"); }

void save(const PeaksResult& result, const std::string& path) { write_file(path, to_json(result)); }

PeaksResult load_peaks(const std::string& path) {
  return report::saved_peaks(report::read_saved(path), path);
}

}  // namespace talweg
