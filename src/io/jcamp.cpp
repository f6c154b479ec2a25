// JCAMP-DX, the IUPAC format for spectra: labelled records, some of which hold tables.
#include "io/jcamp.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <utility>

#include "core/fail.hpp"
#include "core/printable.hpp"
#include "core/text.hpp"
#include "io/cell_value.hpp"
#include "io/jcamp_ordinates.hpp"
#include "io/lines.hpp"

namespace talweg::io {
namespace {

// Labels are compared without case, blanks, dashes, slashes or underscores.
std::string plain_label(std::string_view label) {
  std::string plain = lower_case(label);
  std::erase_if(plain, [](char c) { return is_blank(c) || c == '-' || c == '/' || c == '_'; });
  return plain;
}

struct DataRecord {
  std::map<std::string, std::string> labels;
  /// "(X++(Y..Y))" or "(XY..XY)", as a plain label.
  std::string form;
  std::size_t line = 0;
  std::vector<std::pair<std::size_t, std::string>> lines;
};

// An NTUPLES block lists each property for all its variables at once. This picks out those of the
// page's two variables, under the labels that a simple spectrum uses.
void select_variables(DataRecord& record) {
  const std::size_t second = record.form.find_first_not_of("+(", 2);
  if (second == std::string::npos) return;
  const std::vector<std::string> symbols = split(lower_case(record.labels["symbol"]), ',');
  for (const auto& [axis, symbol] : {std::pair{"x", record.form[1]}, {"y", record.form[second]}}) {
    const std::size_t place = std::ranges::find(symbols, std::string(1, symbol)) - symbols.begin();
    const auto copy = [&](const char* from, const std::string& to) {
      const std::vector<std::string> entries = split(record.labels[from], ',');
      if (place < entries.size() && !entries[place].empty()) record.labels[to] = entries[place];
    };
    copy("units", fmt::format("{}units", axis));
    copy("factor", fmt::format("{}factor", axis));
    copy("last", fmt::format("last{}", axis));
    if (axis[0] == 'x') copy("first", "firstx");
    if (axis[0] == 'x' && !record.labels.contains("npoints")) copy("vardim", "npoints");
  }
}

struct JcampRecords {
  std::optional<DataRecord> chosen;
  /// The line of each data record.
  std::vector<std::size_t> starts;
  std::size_t lines = 0;
  bool closed = false;
};

JcampRecords read_records(Input& input, std::size_t wanted) {
  JcampRecords records;
  std::map<std::string, std::string> labels;
  bool in_chosen = false;
  while (const std::optional<Line> line = line_at(input, 0, false)) {
    ++records.lines;
    const std::string_view text = trim(line->text.substr(0, line->text.find("$$")));
    if (text.starts_with("##")) {
      const std::size_t equals = std::min(text.find('='), text.size() - 1);
      const std::string label = plain_label(text.substr(2, equals - 2));
      const std::string_view value = trim(text.substr(equals + 1));
      records.closed |= in_chosen;
      in_chosen = false;
      if (label == "title") labels.clear();
      if (label == "xydata" || label == "xypoints" || label == "peaktable" ||
          label == "datatable") {
        records.starts.push_back(records.lines);
        in_chosen = records.starts.size() == wanted;
        if (in_chosen) records.chosen = DataRecord{labels, plain_label(value), records.lines};
        if (in_chosen && label == "datatable") select_variables(*records.chosen);
      } else if (!label.starts_with('$')) {
        labels[label] = value;
      }
    } else if (in_chosen && !text.empty()) {
      records.chosen->lines.emplace_back(records.lines, text);
    }
    input.consume(line->end);
  }
  return records;
}

class JcampSource final : public RowSource {
 public:
  JcampSource(Input input, const ReadOptions& options) {
    table_.source = input.name();
    JcampRecords records = read_records(input, std::max<std::size_t>(options.table, 1));
    const std::vector<std::size_t>& starts = records.starts;
    if (starts.empty()) fail("{} is JCAMP-DX, but has no XYDATA, XYPOINTS or PEAK TABLE", name());
    if (starts.size() > 1 && options.table == 0) {
      fail("{} holds {} tables, the first two on lines {} and {}; choose with --table 1 to {}",
           name(), starts.size(), starts[0], starts[1], starts.size());
    }
    if (!records.chosen) {
      fail("{} has {}; --table takes the number of one", name(), count_of(starts.size(), "table"));
    }
    record_ = std::move(*records.chosen);
    table_.columns = {{"x", printable(record_.labels["xunits"])},
                      {"y", printable(record_.labels["yunits"])}};
    record_.form.find("++") != std::string::npos ? decode_ordinates() : decode_points();
    if (!records.closed) fail("{} is cut short: no ##END follows its data", name());
    MissingNumbers(options.missing).blank(values_);
    table_.format = "JCAMP-DX";
    table_.passed.push_back({1, record_.line, "labelled records"});
    const std::size_t last = record_.lines.back().first;
    table_.passed.push_back({last + 1, records.lines, "labelled records"});
  }

  std::size_t next(std::span<double> block) override {
    const std::size_t rows = std::min(block.size(), values_.size() - done_) / width();
    std::copy_n(values_.data() + done_, rows * width(), block.data());
    done_ += rows * width();
    return rows;
  }

  [[nodiscard]] std::size_t expected_rows() const override { return values_.size() / width(); }

 private:
  [[nodiscard]] const std::string& name() const { return table_.source; }

  [[nodiscard]] std::optional<double> number(const std::string& label) const {
    const auto found = record_.labels.find(lower_case(label));
    if (found == record_.labels.end() || found->second.empty()) return std::nullopt;
    // Some instruments write their header in the local style, with a decimal comma.
    std::string text = found->second;
    std::ranges::replace(text, ',', '.');
    std::erase(text, ' ');
    const std::optional<double> value = number_in(text, '.');
    if (!value || !std::isfinite(*value)) {
      fail("{}: ##{} is {}, which is not a number", name(), label, excerpt(found->second));
    }
    return value;
  }

  [[nodiscard]] double required(const std::string& label) const {
    const std::optional<double> value = number(label);
    if (!value) fail("{} has no ##{} before its data on line {}", name(), label, record_.line);
    return *value;
  }

  [[nodiscard]] std::size_t point_count() const {
    constexpr double most_points = 1 << 22;
    const double points = required("NPOINTS");
    if (points < 1 || points > most_points || points != std::trunc(points)) {
      fail("{}: ##NPOINTS claims {} points, but it must be from 1 to {}", name(), points,
           most_points);
    }
    return static_cast<std::size_t>(points);
  }

  void decode_ordinates() {
    const std::size_t points = point_count();
    const double first = required("FIRSTX");
    const double last = required("LASTX");
    const double factor = number("YFACTOR").value_or(1);
    OrdinateDecoder decoder(name(), points);
    for (const auto& [line, text] : record_.lines) decoder.add_line(text, line);
    decoder.finish();

    const double intervals = std::max(1.0, static_cast<double>(points - 1));
    verify_abscissas(decoder.checks(), first, (last - first) / intervals);
    values_.reserve(2 * points);
    for (std::size_t i = 0; i < points; ++i) {
      values_.push_back(std::lerp(first, last, static_cast<double>(i) / intervals));
      values_.push_back(decoder.values()[i] * factor);
    }
    verify_first_y(factor);
  }

  // Writers round x, and some are a point out, so only a larger slip counts.
  void verify_abscissas(std::span<const AbscissaCheck> checks, double first, double step) const {
    const double factor = number("XFACTOR").value_or(1);
    for (const AbscissaCheck& check : checks) {
      const double expected = first + step * static_cast<double>(check.index);
      const double allowed =
          1.5 * std::abs(step) + check.precision * std::abs(factor) + 1e-4 * std::abs(expected);
      if (std::abs(check.x * factor - expected) <= allowed) continue;
      fail(
          "{}: line {} fails the X check: it starts at {:g}, where {:g} is due; the JCAMP-DX data "
          "are damaged",
          name(), check.line, check.x * factor, expected);
    }
  }

  // FIRSTY shows a wrong YFACTOR. But writers round it, leave it at 0 or get it wrong, so data that
  // agree with MAXY pass, even if that has changed places with MINY.
  void verify_first_y(double factor) const {
    double highest = NAN;
    double largest = 0;
    for (std::size_t i = 1; i < values_.size(); i += 2) {
      highest = std::fmax(highest, values_[i]);
      largest = std::fmax(largest, std::abs(values_[i]));
    }
    const auto near = [&](double claimed, double found) {
      return std::abs(claimed - found) <=
             0.05 * std::abs(claimed) + 1e-3 * largest + 1.5 * std::abs(factor);
    };
    const double claimed = number("FIRSTY").value_or(0);
    if (claimed == 0 || std::isnan(values_[1]) || near(claimed, values_[1]) ||
        near(number("MAXY").value_or(NAN), highest) ||
        near(number("MINY").value_or(NAN), highest)) {
      return;
    }
    fail("{} is damaged: ##FIRSTY is {:g}, but its data start at {:g} on line {}", name(), claimed,
         values_[1], record_.lines[0].first);
  }

  // Leaves only blanks between numbers. A file with decimal commas shows them in its header too.
  void separate_with_blanks(std::string& text) {
    const bool decimal_commas =
        (record_.labels["firstx"] + record_.labels["lastx"]).find(',') != std::string::npos;
    for (std::size_t i = 0; i < text.size(); ++i) {
      if (std::string_view(",;()").find(text[i]) == std::string_view::npos) continue;
      const bool inside = text[i] == ',' && i > 0 && is_digit(text[i - 1]) && is_digit(text[i + 1]);
      text[i] = decimal_commas && inside ? '.' : ' ';
    }
  }

  // (XY..XY), or with a width after each pair, (XYW..XYW).
  void decode_points() {
    const std::size_t close = record_.form.find_first_of(".)");
    const std::string symbols =
        close == std::string::npos ? "xy" : record_.form.substr(1, close - 1);
    if (symbols.size() > 3 || symbols.size() < 2) {
      fail("{}: line {} names the form {}, which is unknown", name(), record_.line,
           excerpt(record_.form));
    }
    if (symbols == "xyw") table_.columns.push_back({"width", table_.columns[0].unit});
    const double factors[] = {number("XFACTOR").value_or(1), number("YFACTOR").value_or(1), 1};
    std::size_t count = 0;
    std::vector<Cell> cells;
    for (auto& [line, text] : record_.lines) {
      separate_with_blanks(text);
      split_cells(text, ' ', cells);
      for (const Cell& cell : cells) {
        const std::size_t column = count++ % symbols.size();
        if (column >= width()) continue;
        const std::optional<double> value = cell.text == "?" ? NAN : to_number(cell.text);
        if (!value)
          fail("{}: line {} has {}, which is no number", name(), line, excerpt(cell.text));
        values_.push_back(*value * factors[column]);
      }
    }
    const std::size_t points = count / symbols.size();
    const std::size_t claimed = number("NPOINTS") ? point_count() : std::max(points, 1UL);
    if (points != claimed || count % symbols.size() != 0) {
      fail("{} is damaged or cut short: it should hold {}, but has {}", name(),
           count_of(claimed, "point"), count_of(count, "number"));
    }
  }

  DataRecord record_;
  /// Row after row.
  std::vector<double> values_;
  std::size_t done_ = 0;
};

}  // namespace

// Comments in plain tables may start with "##TITLE=" too, so a second label must confirm it.
bool is_jcamp(Input& input) {
  constexpr std::size_t bytes_judged = 4096;
  const std::string_view start = input.peek(bytes_judged).substr(0, bytes_judged);
  if (start.find("##") == std::string_view::npos) return false;
  const std::string plain = plain_label(start);
  return std::ranges::any_of(
      std::array{"##jcampdx=", "##xydata=(", "##xypoints=(", "##peaktable=("},
      [&](const char* label) { return plain.find(label) != std::string::npos; });
}

std::unique_ptr<RowSource> open_jcamp(Input input, const ReadOptions& options) {
  return std::make_unique<JcampSource>(std::move(input), options);
}

}  // namespace talweg::io
