// Choosing the rows of the data to use.
#include "problem/binding/rows.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>

#include "core/fail.hpp"
#include "core/order.hpp"
#include "core/text.hpp"
#include "core/threads.hpp"
#include "eval/evaluator.hpp"
#include "expr/parser.hpp"
#include "io/cell_value.hpp"
#include "io/spellings.hpp"
#include "io/units.hpp"
#include "problem/binding/names.hpp"

namespace talweg {
namespace {

enum RowStatus : char { kept, unwanted, incomplete };

void mark_missing(std::span<const double> column, std::vector<char>& statuses) {
  for (std::size_t row = 0; row < statuses.size(); ++row) {
    if (statuses[row] == kept && !std::isfinite(column[row])) statuses[row] = incomplete;
  }
}

constexpr double seconds_in_day = 86400;

// Whether a moment is a time with no date, whose hours have at most four digits.
bool is_time_alone(std::string_view moment) {
  constexpr std::size_t longest_hours = 4;
  return moment.find(':') <= longest_hours;
}

// Dates lose their unit in a batch or a function's argument, so a column of plain numbers serves
// if they are seconds since 1970 for the years 1973 to 2286.
bool holds_moments(const ColumnView& column, bool times_alone) {
  constexpr Interval plausible = {1e8, 1e10};
  if (times_alone) return column.unit == "s";
  if (!column.unit.empty()) return is_unit_of_dates(column.unit);
  return std::ranges::none_of(column.values, [&](double value) {
    return value < plausible.lower || value > plausible.upper;
  });
}

void apply_range(const Data& data, const RowChoice& choice, std::vector<char>& statuses) {
  if (!choice.axes.x) fail("{}a range needs a column to serve as x", place_of(data));
  require_numbers(data, *choice.axes.x);
  const std::span<const double> x = data.columns[*choice.axes.x].values;
  const std::string& dates = choice.range.dates;
  const bool times_alone = is_time_alone(std::string_view(dates).substr(dates.starts_with(':')));
  if (!dates.empty() && !holds_moments(data.columns[*choice.axes.x], times_alone)) {
    fail("{}the range is {}, but {} is no column of {}", place_of(data), dates,
         column_label(data, *choice.axes.x), times_alone ? "times" : "dates");
  }
  // Spectra often run from high to low, and their ranges are written that way too.
  const auto [lower, upper] = std::minmax(choice.range->lower, choice.range->upper);
  for (std::size_t row = 0; row < x.size(); ++row) {
    if (x[row] < lower || x[row] > upper) statuses[row] = unwanted;
  }
  mark_missing(x, statuses);
  if (std::ranges::count(statuses, kept) > 0) return;
  if (!dates.empty()) fail("{}no row lies in the range {}", place_of(data), dates);
  Interval span = {infinity, -infinity};
  for (const double value : x) span = {std::fmin(span.lower, value), std::fmax(span.upper, value)};
  fail("{}no row lies in the range {}:{}; {} runs from {} to {}", place_of(data), lower, upper,
       column_label(data, *choice.axes.x), span.lower, span.upper);
}

struct Condition {
  std::string formula;
  /// A date or a time in it, if it has any.
  std::string moment;
};

// The condition with each quoted date or time as seconds, unless a column of text holds it.
Condition with_dates_as_seconds(const Data& data, std::string_view where) {
  Condition condition;
  while (!where.empty()) {
    const bool quoted = where.find_first_of("\"'`") == 0;
    const std::size_t end =
        quoted ? where.find(where[0], 1) : where.find_first_not_of("0123456789-/");
    const std::string_view piece =
        where.substr(0, quoted && end != where.npos ? end + 1 : std::max<std::size_t>(end, 1));
    where.remove_prefix(piece.size());
    if (!quoted && io::seconds_in(piece))
      fail("{} in the condition would be read as arithmetic; write a date in double quotes: \"{}\"",
           piece, piece);
    const std::string_view text = quoted && piece[0] != '`' ? piece.substr(1, end - 1) : "";
    const std::optional<double> seconds = io::seconds_in(text);
    const auto holds_text = [&](const ColumnView& column) {
      return std::ranges::find(column.levels, text) != column.levels.end();
    };
    if (seconds && std::ranges::none_of(data.columns, holds_text)) {
      condition.formula += fmt::format("({})", *seconds);
      condition.moment = text;
    } else {
      condition.formula += piece;
    }
  }
  return condition;
}

void require_column_of_moments(const Data& data, const Binder& binder, std::string_view moment) {
  const bool clock = is_time_alone(moment);
  const auto suits = [&](const BoundName& name) {
    return holds_moments(data.columns[name.column], clock);
  };
  if (std::ranges::any_of(binder.columns, suits)) return;
  fail("{}the condition has \"{}\", but names no column of {}", place_of(data), moment,
       clock ? "times" : "dates");
}

void apply_condition(const Data& data, const RowChoice& choice, std::vector<char>& statuses) {
  Graph graph;
  Binder binder(graph, data);
  const NodeId condition = bind_condition(binder, data, choice.where, choice.axes);
  const std::vector<double> holds = values_in_all_rows(graph, condition, data);
  for (const BoundName& tested : binder.columns)
    mark_missing(data.columns[tested.column].values, statuses);
  for (std::size_t row = 0; row < holds.size(); ++row) {
    if (statuses[row] == kept && holds[row] == 0) statuses[row] = unwanted;
  }
  mark_missing(holds, statuses);
  if (std::ranges::count(statuses, kept) == 0)
    fail("{}no row meets the condition {}", place_of(data), choice.where);
}

std::vector<char> statuses_of_rows(const Data& data, const RowChoice& choice) {
  std::vector<char> statuses(data.rows(), kept);
  if (choice.range) apply_range(data, choice, statuses);
  if (!choice.where.empty()) apply_condition(with_labels(data, choice.where), choice, statuses);
  for (std::size_t row = 0; choice.weights && row < statuses.size(); ++row) {
    if (data.columns[*choice.weights].values[row] == 0) statuses[row] = unwanted;
  }
  for (const std::size_t index : choice.needed) mark_missing(data.columns[index].values, statuses);
  return statuses;
}

// On long data this reads memory for as long as a pass of the fit takes, so threads share it too.
bool all_above(std::span<const double> values, double floor, int threads) {
  constexpr std::size_t part = 1 << 18;
  if (values.size() <= part) return reductions().all_above(values.data(), values.size(), floor);
  std::atomic<bool> all = true;
  parallel_for((values.size() + part - 1) / part, threads, [&](std::size_t k, std::size_t) {
    const std::size_t count = std::min(part, values.size() - k * part);
    if (all && !reductions().all_above(&values[k * part], count, floor)) all = false;
  });
  return all;
}

bool wants_every_row(const Data& data, const RowChoice& choice) {
  return !choice.range && choice.where.empty() &&
         std::ranges::all_of(choice.needed, [&](std::size_t index) {
           return all_above(data.columns[index].values, index == choice.weights ? 0 : -infinity,
                            choice.threads);
         });
}

}  // namespace

Range::Range(std::string_view first, std::string_view last)
    : dates(fmt::format("{}:{}", first, last)) {
  // From the start of a moment to its end, which for a date with no time is the end of the day.
  const auto extent = [](std::string_view moment) -> Interval {
    if (moment.empty()) return {};
    const std::optional<double> seconds = io::seconds_in(moment);
    if (!seconds)
      fail("'{}' in the range is no date or time, such as 2024-01-31 or 13:05:00", moment);
    const bool whole_day = moment.find(':') == moment.npos;
    return {*seconds, whole_day ? std::nextafter(*seconds + seconds_in_day, -infinity) : *seconds};
  };
  const Interval from = extent(first);
  const Interval to = extent(last);
  emplace(from.lower <= to.upper ? Interval{from.lower, to.upper} : Interval{to.lower, from.upper});
  if (first.empty() && last.empty()) dates.clear();
}

Range Range::of_dates(std::string_view text) {
  const auto is_end = [](std::string_view end) { return end.empty() || io::seconds_in(end); };
  for (std::size_t colon = text.find(':'); colon != text.npos; colon = text.find(':', colon + 1)) {
    const std::string_view first = trim(text.substr(0, colon));
    const std::string_view last = trim(text.substr(colon + 1));
    if (is_end(first) && is_end(last)) return {first, last};
  }
  return {};
}

NodeId bind_condition(Binder& binder, const Data& data, std::string_view where, Axes axes) {
  const Condition written = with_dates_as_seconds(data, where);
  const NodeId condition =
      binder.bind(parse_expression(binder.graph(), written.formula), {.axes = axes});
  if (!binder.parameters.empty()) {
    const std::string& name = binder.parameters[0];
    fail("{}the condition names '{}', which is not a column: {}. Text goes in double quotes",
         place_of(data), name, describe_columns(data, name));
  }
  if (!written.moment.empty()) require_column_of_moments(data, binder, written.moment);
  return condition;
}

Data with_labels(Data data, std::string_view where) {
  if (data.spellings == nullptr || where.find_first_of("\"'") == where.npos) return data;
  Graph graph;
  static_cast<void>(parse_expression(graph, with_dates_as_seconds(data, where).formula));
  for (const Symbol& symbol : graph.symbols()) {
    if (!symbol.equals_text) continue;
    const ColumnIndex exact = column_named(data, symbol.name, false);
    if (const ColumnIndex index = exact ? exact : column_named(data, symbol.name, true))
      io::restore_labels(data, *index);
  }
  return data;
}

Rows select_rows(const Data& data, const RowChoice& choice) {
  require_equal_lengths(data);
  Rows rows;
  rows.count = data.rows();
  rows.skipped = data.unread_rows;
  if (!wants_every_row(data, choice)) {
    const std::vector<char> statuses = statuses_of_rows(data, choice);
    rows.count = std::ranges::count(statuses, kept);
    rows.skipped += std::ranges::count(statuses, incomplete);
    rows.first = std::ranges::find(statuses, kept) - statuses.begin();
    const bool unbroken = std::ranges::all_of(std::span(statuses).subspan(rows.first, rows.count),
                                              [](char status) { return status == kept; });
    for (std::size_t row = 0; !unbroken && row < statuses.size(); ++row) {
      if (statuses[row] == kept) rows.numbers.push_back(row);
    }
  }
  constexpr std::size_t computed_columns = 5;  // A fit adds so many.
  rows.columns.reserve(data.columns.size() + computed_columns);
  rows.columns.resize(data.columns.size());
  for (const std::size_t index : choice.needed) {
    const double* whole = data.columns[index].values.data();
    rows.columns[index] = rows.numbers.empty()
                              ? whole + rows.first
                              : rows.storage.emplace_back(picked(whole, rows.numbers)).data();
  }
  return rows;
}

void keep_rows(std::span<const std::size_t> kept, Rows& rows) {
  std::vector<std::size_t> numbers(kept.size());
  std::ranges::transform(kept, numbers.begin(),
                         [&](std::size_t row) { return rows.number_of(row); });
  std::vector<std::vector<double>> storage;
  for (const double*& column : rows.columns) {
    if (column != nullptr) column = storage.emplace_back(picked(column, kept)).data();
  }
  rows.storage = std::move(storage);
  rows.numbers = std::move(numbers);
  rows.count = kept.size();
}

void require_above(const Data& data, const Rows& rows, std::size_t column, double floor,
                   std::string_view what, std::string_view rule, int threads) {
  const std::span<const double> values = rows.column(column);
  if (all_above(values, floor, threads)) return;
  const auto bad = std::ranges::find_if(
      values, [&](double value) { return !(value > floor && value < infinity); });
  fail("{}{} is {} in data row {}; it must be {}", place_of(data), what, *bad,
       rows.number_of(bad - values.begin()) + 1, rule);
}

std::vector<double> values_in_all_rows(Graph& graph, NodeId node, const Data& data) {
  std::vector<const double*> columns(data.columns.size());
  for (std::size_t k = 0; k < columns.size(); ++k) columns[k] = data.columns[k].values.data();
  return evaluate_rows(graph, node, {}, columns, data.rows());
}

std::optional<Warning> skipped_rows_warning(const Rows& rows) {
  if (rows.skipped == 0) return {};
  return Warning{"rows_skipped",
                 {},
                 fmt::format("Left out {} with a missing, infinite or unreadable value.",
                             count_of(rows.skipped, "row"))};
}

}  // namespace talweg
