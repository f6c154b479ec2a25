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

constexpr std::size_t most_table_rows = 500;

std::string interval_text(const Estimate& estimate) {
  const auto end = [&](double at) { return report::round_by_error(at, estimate.error, 6).value; };
  const auto& interval = estimate.interval;
  return interval ? fmt::format("{} to {}", end(interval->lower), end(interval->upper)) : "";
}

std::string interval_title(const FitResult& result) {
  return fmt::format("{:g}% interval", 100 * result.level);
}

Page::Section estimates_table(const Result& result, std::string title,
                              std::string of_intervals = "Interval") {
  Page::Section table = {std::move(title),
                         {{"Name", "Value", "Standard error", std::move(of_intervals), "Role"}}};
  for (const auto* list : {&result.parameters, &result.derived}) {
    for (const Estimate& estimate : *list) {
      if (table.rows.size() > most_table_rows) {
        table.title += fmt::format(" (the first {})", most_table_rows);
        return table;
      }
      const auto [value, error] = report::round_by_error(estimate.value, estimate.error);
      constexpr std::array roles = {"", "fixed", "tied", "derived"};
      table.rows.push_back({estimate.name, value, error, interval_text(estimate),
                            roles.at(static_cast<std::size_t>(estimate.role))});
    }
  }
  return table;
}

// A row for each group, and a column for each quantity that is not shared.
Page::Section groups_table(const FitResult& result) {
  const std::span<const FitResult> groups = result.groups;
  Page::Section table = {"Groups", {{"Group"}}};
  if (groups.size() > most_table_rows)
    table.title += fmt::format(" (the first {} of {})", most_table_rows, groups.size());
  for (const FitResult& group : groups.first(std::min(groups.size(), most_table_rows))) {
    std::vector<std::string> row = {group.group + failure_remark(group.status)};
    for (const auto* list : {&group.parameters, &group.derived}) {
      for (const Estimate& estimate : *list) {
        if (std::ranges::count(result.parameters, estimate.name, &Estimate::name) > 0) continue;
        row.insert(row.end(), {with_error(estimate), interval_text(estimate)});
        if (table.rows.size() == 1)
          table.rows[0].insert(table.rows[0].end(), {estimate.name, interval_title(result)});
      }
    }
    table.rows.push_back(std::move(row));
  }
  return table;
}

}  // namespace

std::string failure_remark(Status status) {
  if (status == Status::converged) return {};
  std::string remark = fmt::format(" ({})", to_string(status));
  std::ranges::replace(remark, '_', ' ');
  return remark;
}

std::string cell_text(double value, int digits) {
  return std::isnan(value) ? "" : fmt::format("{:.{}g}", value, digits);
}

std::string with_error(const Estimate& estimate) {
  const auto [value, error] = report::round_by_error(estimate.value, estimate.error, 6);
  return error.empty() ? value : value + " ± " + error;
}

Page page_of(const Result& result, std::string title, std::string subject, std::string text) {
  Page page = {.title = std::move(title) + failure_remark(result.status),
               .subject = std::move(subject),
               .converged = result.converged(),
               .verdict = result.message,
               .tables = {estimates_table(result, "Parameters")},
               .text = std::move(text)};
  for (const Warning& warning : result.warnings) page.warnings.push_back(warning.message);
  return page;
}

Page fit_page(const FitResult& result, std::string title, std::string text) {
  Page page = page_of(result, std::move(title), result.model, std::move(text));
  Page::Section constraints = {"Constraints", {{"Constraint", "At the answer"}}};
  for (const auto& [relation, active] : result.constraints)
    constraints.rows.push_back({relation, active ? "active" : "not active"});
  page.tables = {estimates_table(result, result.groups.empty() ? "Parameters" : "Shared parameters",
                                 interval_title(result)),
                 groups_table(result), constraints};
  for (const FitResult& group : result.groups) {
    for (const Warning& warning : group.warnings) {
      if (page.warnings.size() < most_table_rows)
        page.warnings.push_back(group.group + ": " + warning.message);
    }
  }
  page.tables.push_back(
      {"Quality of the fit",
       {{"Points", "Degrees of freedom", "Objective", "Reduced χ²", "R²", "AIC", "BIC"},
        {std::to_string(result.points), std::to_string(result.degrees_of_freedom),
         cell_text(result.objective), cell_text(result.reduced_chi_square, 4),
         cell_text(result.r_squared, 6), cell_text(result.aic, 6), cell_text(result.bic, 6)}}});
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
