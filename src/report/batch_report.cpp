// A batch's result as text, as JSON, and as a file with a row or a record for each fit.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <functional>
#include <map>
#include <nlohmann/json.hpp>
#include <utility>

#include "core/order.hpp"
#include "core/text.hpp"
#include "io/csv_writer.hpp"
#include "io/tiff.hpp"
#include "report/json.hpp"
#include "report/text.hpp"
#include "talweg/batch.hpp"

namespace talweg {
namespace report {
namespace {

// One column of the output. It has numbers, or else text.
struct MapField {
  std::string name;
  std::function<double(std::size_t)> number;
  std::function<std::string_view(std::size_t)> text;
};

MapField key_field(const Column& key) {
  if (key.levels.empty()) return {key.name, [&key](std::size_t fit) { return key.values[fit]; }};
  return {key.name, {}, [&key](std::size_t fit) {
            const double code = key.values[fit];
            return std::isnan(code) ? std::string_view()
                                    : key.levels[static_cast<std::size_t>(code)];
          }};
}

// The keys; or, if there are none, each fit's index along each axis.
std::vector<MapField> place_fields(const BatchResult& result) {
  std::vector<MapField> fields;
  fields.reserve(result.keys.size());
  for (const Column& key : result.keys) fields.push_back(key_field(key));
  std::size_t step = result.size();
  for (std::size_t axis = 0; result.keys.empty() && axis < result.shape.size(); ++axis) {
    const std::size_t length = std::max<std::size_t>(result.shape[axis], 1);
    step /= length;
    fields.push_back({result.shape.size() == 1 ? "index" : fmt::format("index{}", axis),
                      [=](std::size_t fit) { return fit / step % length; }});
  }
  return fields;
}

// A parameter keeps its name; another column that would have the same gives way.
std::vector<MapField> map_fields(const BatchResult& result, std::vector<MapField> places) {
  std::vector<MapField> fields;
  const auto add = [&](MapField field) {
    while (std::ranges::count(result.parameters, field.name, &ParameterMap::name) > 0 ||
           std::ranges::count(fields, field.name, &MapField::name) > 0) {
      field.name += '_';
    }
    fields.push_back(std::move(field));
  };
  const auto numbers = [](const auto& values) {
    return [&values](std::size_t fit) { return static_cast<double>(values[fit]); };
  };
  for (MapField& place : places) add(std::move(place));
  for (const ParameterMap& map : result.parameters) {
    fields.push_back({map.name, numbers(map.values)});
    add({map.name + "_stderr", numbers(map.errors)});
  }
  add({"objective", numbers(result.objective)});
  add({"points", numbers(result.points)});
  add({"iterations", numbers(result.iterations)});
  add({"status", {}, [&result](std::size_t fit) { return result.status_name(fit); }});
  return fields;
}

void write_csv(OutputFile& file, const BatchResult& result) {
  const std::vector<MapField> fields = map_fields(result, place_fields(result));
  io::CsvWriter writer(file);
  for (const MapField& field : fields) writer.text(field.name);
  writer.text("notes");
  writer.end_row();
  for (std::size_t fit = 0; fit < result.size(); ++fit) {
    for (const MapField& field : fields) {
      if (field.number) writer.number(field.number(fit));
      if (field.text) writer.text(field.text(fit));
    }
    writer.text(note_names(result.notes[fit]));
    writer.end_row();
  }
  writer.commit();
}

// Version 3 of the format has a header in UTF-8, and a JSON string is a Python string too.
std::string records_header(const std::vector<MapField>& fields, std::span<const std::size_t> widths,
                           std::span<const std::size_t> shape) {
  const char order = std::endian::native == std::endian::little ? '<' : '>';
  std::string header = "{'descr': [";
  for (std::size_t k = 0; k < fields.size(); ++k) {
    const std::string type =
        fields[k].number ? fmt::format("{}f8", order) : fmt::format("|S{}", widths[k]);
    header += fmt::format("({}, '{}'), ", trim(dump(fields[k].name)), type);
  }
  header += "], 'fortran_order': False, 'shape': (";
  for (const std::size_t length : shape) header += fmt::format("{}, ", length);
  header += "), }";
  constexpr std::size_t prefix_bytes = 12;
  header.append(63 - (prefix_bytes + header.size()) % 64, ' ').append(1, '\n');
  std::string prefix("\x93NUMPY\x03\x00", 8);
  for (int shift = 0; shift < 32; shift += 8) prefix += static_cast<char>(header.size() >> shift);
  return prefix + header;
}

void write_records(OutputFile& file, const BatchResult& result) {
  std::vector<MapField> fields =
      map_fields(result, result.keys.empty() ? std::vector<MapField>() : place_fields(result));
  std::vector<std::size_t> widths(fields.size(), 1);
  for (std::size_t k = 0; k < fields.size(); ++k) {
    for (std::size_t fit = 0; fields[k].text && fit < result.size(); ++fit)
      widths[k] = std::max(widths[k], fields[k].text(fit).size());
  }
  std::string bytes = records_header(fields, widths, result.shape);
  for (std::size_t fit = 0; fit < result.size(); ++fit) {
    for (std::size_t k = 0; k < fields.size(); ++k) {
      if (fields[k].number) {
        const double number = fields[k].number(fit);
        bytes.append(reinterpret_cast<const char*>(&number), sizeof number);
      } else {
        const std::string_view text = fields[k].text(fit);
        bytes.append(text).append(widths[k] - text.size(), '\0');
      }
    }
    if (bytes.size() >= 1 << 20) file.write(std::exchange(bytes, {}));
  }
  file.write(bytes);
  file.commit();
}

void write_pages(OutputFile& file, const BatchResult& result) {
  std::vector<io::NamedMap> maps;
  for (const MapField& field : map_fields(result, {})) {
    if (field.number) maps.push_back({field.name, field.number});
  }
  maps.push_back(
      {"converged", [&](std::size_t fit) { return result.status[fit] == Status::converged; }});
  maps.push_back({"notes", [&](std::size_t fit) { return result.notes[fit]; }});
  io::write_tiff(file, maps, result.shape);
}

std::map<std::string_view, std::size_t> count_statuses(const BatchResult& result) {
  std::map<std::string_view, std::size_t> counts;
  std::size_t converged = 0;
  for (std::size_t fit = 0; fit < result.size(); ++fit)
    ++(result.status[fit] == Status::converged ? converged : counts[result.status_name(fit)]);
  counts["converged"] = converged;
  return counts;
}

// The 5th, 50th and 95th percentiles over the fits that converged, or over a million of them.
std::array<double, 3> percentiles(const BatchResult& result, std::span<const double> values) {
  std::vector<double> sample;
  for (std::size_t fit = 0; fit < values.size(); fit += (values.size() >> 20) | 1) {
    if (result.status[fit] == Status::converged && !std::isnan(values[fit]))
      sample.push_back(values[fit]);
  }
  if (sample.empty()) return {unknown, unknown, unknown};
  return {order_statistic(sample, sample.size() / 20), median(sample),
          order_statistic(sample, sample.size() * 19 / 20)};
}

std::string table_of_fits(const BatchResult& result) {
  const std::vector<MapField> places = place_fields(result);
  TextRows rows(1);
  for (const MapField& place : places) rows[0].push_back(place.name);
  for (const ParameterMap& map : result.parameters) rows[0].push_back(map.name);
  for (std::size_t fit = 0; fit < result.size(); ++fit) {
    std::vector<std::string>& row = rows.emplace_back();
    for (const MapField& place : places)
      row.push_back(place.text ? std::string(place.text(fit)) : fmt::to_string(place.number(fit)));
    for (const ParameterMap& map : result.parameters)
      row.push_back(with_error({.value = map.values[fit], .error = map.errors[fit]}));
    const bool plain = result.status[fit] == Status::converged;
    row.emplace_back(plain ? note_names(result.notes[fit]) : result.status_name(fit));
  }
  return aligned(
      rows, std::string(places.size(), '<') + std::string(result.parameters.size(), '>') + '<');
}

Json field_json(const MapField& field, std::size_t fits) {
  Json values = Json::array();
  for (std::size_t fit = 0; fit < fits; ++fit)
    values.push_back(field.number ? Json(field.number(fit)) : Json(field.text(fit)));
  return values;
}

}  // namespace

std::string batch_verdict(const BatchResult& result) {
  const auto counts = count_statuses(result);
  if (counts.size() == 1) return fmt::format("All converged: {}.", count_of(result.size(), "fit"));
  std::vector<std::string> parts;
  parts.reserve(counts.size());
  for (const auto& [name, count] : counts) parts.push_back(fmt::format("{} {}", count, name));
  return fmt::format("Of {}: {}.", count_of(result.size(), "fit"), list_in_words(parts));
}

TextRows summary_rows(const BatchResult& result) {
  TextRows rows = {{"", "median", "5%", "95%", "median error"}};
  for (const ParameterMap& map : result.parameters) {
    const auto [low, middle, high] = percentiles(result, map.values);
    const double error = percentiles(result, map.errors)[1];
    const auto rounded = [&](double value) { return round_by_error(value, error, 6); };
    rows.push_back({map.name, rounded(middle).value, rounded(low).value, rounded(high).value,
                    map.role == Role::fixed ? "fixed" : rounded(middle).error});
  }
  return rows;
}

}  // namespace report

void write_maps(const std::string& path, const BatchResult& result) {
  using namespace report;
  OutputFile file(path);
  if (io::has_tiff_ending(path)) return write_pages(file, result);
  (lower_case(path).ends_with(".npy") ? write_records : write_csv)(file, result);
}

std::string to_text(const BatchResult& result) {
  using namespace report;
  constexpr std::size_t most_listed = 20;
  std::string text = printable(result.model) + "\n";
  if (!result.source.empty()) text += wrapped(result.source, 2);
  text += "\n" + batch_verdict(result) + "\n\n";
  text +=
      result.size() <= most_listed ? table_of_fits(result) : aligned(summary_rows(result), "<>>>>");
  return text + warnings_text({.warnings = result.warnings});
}

std::string to_json(const BatchResult& result) {
  using namespace report;
  std::size_t worst = 0;
  while (worst < result.size() &&
         (result.status[worst] == Status::converged || result.notes[worst] == FitNote::masked)) {
    ++worst;
  }
  Json json = {{"format", 1},
               {"status", worst < result.size() ? result.status_name(worst) : "converged"},
               {"message", batch_verdict(result)},
               {"model", result.model},
               {"fits", result.size()},
               {"fitted_singly", result.fitted_singly},
               {"shape", result.shape},
               {"counts", count_statuses(result)},
               {"keys", Json::object()}};
  for (const Column& key : result.keys)
    json["keys"][key.name] = field_json(key_field(key), result.size());
  for (const ParameterMap& map : result.parameters)
    json["parameters"][map.name] = {{"value", map.values}, {"stderr", map.errors}};
  json["statuses"] = field_json(map_fields(result, {}).back(), result.size());
  json["objective"] = result.objective;
  json["points"] = result.points;
  json["iterations"] = result.iterations;
  json["warnings"] = warnings_json(result.warnings);
  return dump(json);
}

}  // namespace talweg
