// Choosing among an album's pictures, and gathering them into a report.
#include "report/figure/album.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/fail.hpp"
#include "core/output_file.hpp"
#include "core/text.hpp"
#include "report/text.hpp"

namespace talweg {
namespace picture {

namespace {

Page::Section estimates_table(const Result& result, std::string of_intervals) {
  Page::Section table = {"Parameters",
                         {{"Name", "Value", "Standard error", std::move(of_intervals), "Role"}}};
  for (const auto* list : {&result.parameters, &result.derived}) {
    for (const Estimate& estimate : *list) {
      if (table.rows.size() > most_table_rows) {
        table.title += fmt::format(" (the first {})", most_table_rows);
        return table;
      }
      const auto [value, error] = report::round_by_error(estimate.value, estimate.error);
      constexpr std::array roles = {"", "fixed", "tied", "derived"};
      table.rows.push_back({estimate.name, value, error, report::interval_text(estimate, " to "),
                            roles.at(static_cast<std::size_t>(estimate.role))});
    }
  }
  return table;
}

}  // namespace

Page::Section headed(std::string title, std::vector<std::string> heading, report::TextRows rows) {
  rows.insert(rows.begin(), std::move(heading));
  return {std::move(title), std::move(rows)};
}

std::string interval_heading(Intervals kind, double level) {
  if (kind == Intervals::none) return "Interval";
  return fmt::format("{:g}% {} interval", 100 * level, to_string(kind));
}

Series error_bars(const std::vector<double>& x, const std::vector<double>& y,
                  std::span<const double> errors, Color color) {
  Series bars = {Mark::error_bars, "", {.color = color, .width = 0.7}, x, y, {}, y};
  std::ranges::transform(y, errors, bars.y.begin(), std::minus());
  std::ranges::transform(y, errors, bars.y_end.begin(), std::plus());
  return bars;
}

std::string failure_remark(Status status) {
  return status == Status::converged ? "" : " (" + report::status_words(status) + ")";
}

std::string cell_text(double value, int digits) {
  return std::isnan(value) ? "" : report::digits(value, digits);
}

Page page_of(const Result& result, std::string title, std::string subject, std::string text,
             std::string of_intervals) {
  Page page = {.title = std::move(title) + failure_remark(result.status),
               .subject = std::move(subject),
               .converged = result.converged(),
               .verdict = result.message,
               .tables = {estimates_table(result, std::move(of_intervals))},
               .text = std::move(text)};
  for (const Warning& warning : result.warnings) page.warnings.push_back(warning.message);
  return page;
}

}  // namespace picture

Figure Album::figure(std::string_view name, const FigureOptions& options) const {
  std::vector<std::string> names;
  for (const Entry& entry : entries) {
    if (name.empty() || entry.name == name) return finished(entry.draw(options), options);
    names.push_back(entry.name);
  }
  fail("there is no picture '{}' of this result, only {}{}", name, list_in_words(names),
       suggestion(name, names));
}

std::vector<Figure> Album::report_figures(const FigureOptions& options) const {
  std::vector<Figure> figures;
  for (const Entry& entry : entries) {
    if (!entry.in_report) continue;
    try {
      figures.push_back(figure(entry.name, figures.empty() ? options : FigureOptions()));
    } catch (const InputError&) {
      // A failed run may have no landscape, say. Its report stands without it.
      if (figures.empty()) throw;
    }
  }
  return figures;
}

void save_report(const Album& album, const std::string& path, const FigureOptions& options,
                 std::string command) {
  Page page = album.page();
  page.title = options.title.value_or(page.title);
  page.command = std::move(command);
  try {
    for (const Figure& figure : album.report_figures(options))
      page.pictures.push_back({figure.caption, render(figure, ImageFormat::svg)});
  } catch (const InputError& error) {
    page.warnings.push_back(fmt::format("Pictures are missing: {}.", error.what()));
    write_file(path, to_html(page));
    fail("{} was written without its pictures: {}", path, error.what());
  }
  write_file(path, to_html(page));
}

}  // namespace talweg
