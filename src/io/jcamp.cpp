// JCAMP-DX, the IUPAC format for spectra: labelled records, some of which hold tables.
#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <utility>

#include "core/fail.hpp"
#include "core/printable.hpp"
#include "core/text.hpp"
#include "io/cell_value.hpp"
#include "io/lines.hpp"
#include "io/row_source.hpp"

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
  std::string label;
  /// "(X++(Y..Y))" or "(XY..XY)", as a plain label.
  std::string form;
  std::size_t line = 0;
  std::vector<std::pair<std::size_t, std::string>> lines;
};

// The symbols of a form's two variables: "t2" and "r" for (T2++(R..R)), "x" and "y" for (XY..XY).
std::array<std::string, 2> symbols_in(std::string_view form) {
  const std::size_t steps = form.find("++(");
  if (form.size() < 3) return {};
  if (steps == form.npos) return {std::string(1, form[1]), std::string(1, form[2])};
  const std::string_view ordinates = form.substr(steps + 3);
  return {std::string(form.substr(1, steps - 1)),
          std::string(ordinates.substr(0, ordinates.find('.')))};
}

// Gives the properties of a table's two variables the labels that they have in a simple spectrum.
// NTUPLES list each property for all variables at once, and RADATA has R and A for X and Y.
void select_variables(DataRecord& record, bool is_page) {
  auto& labels = record.labels;
  const std::vector<std::string> symbols = split(lower_case(labels["symbol"]), ',');
  const std::array<std::string, 2> own = symbols_in(record.form);
  for (const auto& [axis, symbol] : {std::pair{"x", own[0]}, {"y", own[1]}}) {
    const std::size_t place = std::ranges::find(symbols, symbol) - symbols.begin();
    const auto copy = [&](const std::string& from, const std::string& to) {
      const std::vector<std::string> entries = split(labels[from], ',');
      const std::size_t entry = is_page ? place : 0;
      if (entry < entries.size() && !entries[entry].empty()) labels[to] = entries[entry];
    };
    const std::string own_letter = is_page ? "" : symbol;
    for (const std::string property : {"units", "factor"})
      copy(own_letter + property, axis + property);
    if (axis[0] == 'y') continue;
    for (const std::string end : {"first", "last"}) copy(end + own_letter, end + axis);
    if (!labels.contains("npoints")) copy("vardim", "npoints");
  }
}

struct JcampRecords {
  std::optional<DataRecord> chosen;
  /// The line of each data record.
  std::vector<std::size_t> starts;
  std::size_t lines = 0;
  bool closed = false;
};

// A record runs on to the next label, over any number of lines.
JcampRecords read_records(Input& input, std::size_t wanted) {
  constexpr std::array data_labels = {"xydata", "xypoints", "peaktable", "datatable", "radata"};
  JcampRecords records;
  std::map<std::string, std::string> labels;
  std::string label;
  bool in_chosen = false;
  while (const std::optional<Line> line = line_at(input, 0, false)) {
    ++records.lines;
    std::string_view text = trim(line->text.substr(0, line->text.find("$$")));
    if (text.starts_with("##")) {
      const std::size_t equals = std::min(text.find('='), text.size() - 1);
      label = plain_label(text.substr(2, equals - 2));
      text = trim(text.substr(equals + 1));
      if (label == "title") labels.clear();
      labels.erase(label);
      const bool holds_data = std::ranges::count(data_labels, label) > 0;
      if (holds_data) records.starts.push_back(records.lines);
      records.closed |= in_chosen;
      in_chosen = holds_data && records.starts.size() == wanted;
      if (in_chosen) records.chosen = DataRecord{labels, label, "", records.lines};
      // Nothing reads the other tables, or a maker's private records.
      if (holds_data || label.starts_with('$')) label.clear();
    }
    if (in_chosen && records.chosen->form.empty() && text.starts_with('(')) {
      records.chosen->form = plain_label(text);
    } else if (in_chosen && !text.empty()) {
      records.chosen->lines.emplace_back(records.lines, text);
    } else if (!label.empty() && !text.empty()) {
      labels[label].append(text).append(1, '\n');
    }
    input.consume(line->end);
  }
  return records;
}

constexpr double most_points = 1 << 22;
constexpr std::string_view token_breaks = " \t,;";

std::size_t end_of_digits(std::string_view text, std::size_t from) {
  return std::min(text.find_first_not_of("0123456789.", from), text.size());
}

// E and e are also the squeezed digits 5 and -5. An exponent is told apart by its sign or, on a
// line that has no other letters, by following a decimal point in a value that a blank ends.
std::size_t end_of_plain_number(std::string_view text, bool compressed) {
  const std::size_t end = end_of_digits(text, 1);
  if (end + 1 >= text.size() || (text[end] != 'E' && text[end] != 'e')) return end;
  if (text[end + 1] == '+' || text[end + 1] == '-') {
    return compressed || end_of_digits(text, end + 2) == end + 2 ? end
                                                                 : end_of_digits(text, end + 2);
  }
  const bool has_point = text.substr(0, end).find('.') != std::string_view::npos;
  return !compressed && has_point && is_digit(text[end + 1]) ? end_of_digits(text, end + 1) : end;
}

bool is_compressed(std::string_view text) {
  const auto is_code = [](char c) {
    return c == '%' || ((c >= '@' && c <= 's') && c != 'E' && c != 'e');
  };
  const bool has_breaks = text.find_first_of(" \t,+-", 1) != std::string_view::npos;
  return std::ranges::any_of(text, is_code) || !has_breaks;
}

// The x value that opens a line, which must agree with the place of the line's first y.
struct AbscissaCheck {
  double x = 0;
  std::size_t index = 0;
  std::size_t line = 0;
  /// The value of the last digit written.
  double precision = 0;
};

// Decodes up to `most` values from (X++(Y..Y)) lines, in the forms AFFN, PAC, SQZ, DIF and DUP.
class OrdinateDecoder {
 public:
  OrdinateDecoder(std::string_view source, std::size_t points, std::size_t most)
      : source_(source), points_(points), most_(most) {}

  void add_line(std::string_view text, std::size_t line) {
    line_ = line;
    compressed_ = compressed_ || is_compressed(text);
    const std::string_view x_text = text.substr(0, end_of_plain_number(text, compressed_));
    const std::optional<double> x = to_number(x_text);
    if (!x) refuse("does not start with an x value");
    const std::size_t point = x_text.find('.');
    const double decimals =
        point == x_text.npos ? 0 : static_cast<double>(x_text.size() - point - 1);
    const bool repeats = std::exchange(ended_in_difference_, false);
    checks.push_back({*x, values.size() - (repeats ? 1 : 0), line, std::pow(10, -decimals)});
    text.remove_prefix(x_text.size());

    std::optional<Token> previous;
    for (std::size_t at = 0; (at = text.find_first_not_of(token_breaks)) != text.npos;) {
      text.remove_prefix(at);
      const Token token = take_token(text);
      if (!previous && token.form != Form::value) refuse("does not start with a whole y value");
      if (token.form == Form::repeat) {
        const double step = previous->form == Form::difference ? previous->number : 0;
        const double times = std::min(token.number, static_cast<double>(most_) + 2);
        for (auto left = static_cast<std::size_t>(times); left > 1; --left)
          append(values.back() + step);
        continue;
      }
      if (!previous && repeats) {
        verify_repeated(token.number);
      } else {
        append(token.form == Form::difference ? values.back() + token.number : token.number);
      }
      previous = token;
      ended_in_difference_ = token.form == Form::difference;
    }
  }

  std::vector<double> values;
  std::vector<AbscissaCheck> checks;

 private:
  enum class Form { value, difference, repeat };
  struct Token {
    Form form = Form::value;
    double number = 0;
  };

  [[noreturn]] void refuse(std::string_view problem) const {
    fail("{}: line {} {}; the JCAMP-DX data are damaged", source_, line_, problem);
  }

  Token take_token(std::string_view& text) const {
    // Each letter stands for a sign and a first digit.
    struct Alphabet {
      std::string_view letters;
      Form form;
      std::string_view sign;
    };
    constexpr Alphabet alphabets[] = {{"@ABCDEFGHI", Form::value, ""},
                                      {"@abcdefghi", Form::value, "-"},
                                      {"%JKLMNOPQR", Form::difference, ""},
                                      {"%jklmnopqr", Form::difference, "-"},
                                      {"%STUVWXYZs", Form::repeat, ""}};
    if (text[0] == '?') {
      text.remove_prefix(1);
      return {Form::value, NAN};
    }
    Form form = Form::value;
    std::size_t end = end_of_plain_number(text, compressed_);
    std::string digits(text.substr(0, end));
    for (const Alphabet& alphabet : alphabets) {
      const std::size_t digit = alphabet.letters.find(text[0]);
      if (digit == std::string_view::npos) continue;
      form = alphabet.form;
      end = end_of_digits(text, 1);
      digits = fmt::format("{}{}{}", alphabet.sign, digit, text.substr(1, end - 1));
      break;
    }
    const std::optional<double> number = to_number(digits);
    if (!number) refuse(fmt::format("has {}, which is no number", excerpt(text.substr(0, end))));
    text.remove_prefix(end);
    return {form, *number};
  }

  void append(double value) {
    if (values.size() == most_) refuse(fmt::format("goes past the {} points of NPOINTS", points_));
    values.push_back(value);
  }

  // After a line that ends in a difference, the next starts with that value again.
  void verify_repeated(double value) {
    // Some writers close the table with a 0 in place of the last check.
    if (value == 0 && values.size() == points_) return;
    const double expected = values.back();
    if (!(std::abs(value - expected) > 1e-9 * std::abs(expected))) return;
    refuse(fmt::format("fails the Y check: it starts at {}, but the line before ended at {}", value,
                       expected));
  }

  std::string_view source_;
  std::size_t points_;
  std::size_t most_;
  std::size_t line_ = 0;
  bool compressed_ = false;
  bool ended_in_difference_ = false;
};

class JcampSource final : public RowSource {
 public:
  JcampSource(Input input, const ReadOptions& options) {
    table_.source = input.name();
    JcampRecords records = read_records(input, std::max<std::size_t>(options.table, 1));
    const std::vector<std::size_t>& starts = records.starts;
    if (starts.empty())
      fail("{} is JCAMP-DX, but has no XYDATA, XYPOINTS, RADATA or PEAK TABLE", name());
    if (starts.size() > 1 && options.table == 0) {
      fail("{} holds {} tables, the first two on lines {} and {}; choose with --table 1 to {}",
           name(), starts.size(), starts[0], starts[1], starts.size());
    }
    if (!records.chosen) {
      fail("{} has {}; --table takes the number of one", name(), count_of(starts.size(), "table"));
    }
    record_ = std::move(*records.chosen);
    if (record_.label == "datatable" || record_.label == "radata")
      select_variables(record_, record_.label == "datatable");
    table_.format = "JCAMP-DX";
    table_.columns = {{"x", printable(trim(record_.labels["xunits"]))},
                      {"y", printable(trim(record_.labels["yunits"]))}};
    record_.form.find("++") != std::string::npos ? decode_ordinates() : decode_points();
    if (!records.closed) fail("{} is cut short: no ##END follows its data", name());
    MissingNumbers(options.missing).blank(values_);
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

  // NaN unless the record's first line is a number.
  [[nodiscard]] double claim(const std::string& label) const {
    const auto found = record_.labels.find(lower_case(label));
    if (found == record_.labels.end()) return NAN;
    // Some instruments write their header in the local style, with a decimal comma.
    std::string text = found->second.substr(0, found->second.find('\n'));
    std::ranges::replace(text, ',', '.');
    std::erase(text, ' ');
    return number_in(text, '.').value_or(NAN);
  }

  // For a record on which the values depend.
  [[nodiscard]] std::optional<double> number(const std::string& label) const {
    const auto found = record_.labels.find(lower_case(label));
    if (found == record_.labels.end() || found->second.empty()) return std::nullopt;
    if (!std::isfinite(claim(label)))
      fail("{}: ##{} is {}, which is not a number", name(), label, excerpt(trim(found->second)));
    return claim(label);
  }

  [[nodiscard]] double required(const std::string& label) const {
    const std::optional<double> value = number(label);
    if (!value) fail("{} has no ##{} before its data on line {}", name(), label, record_.line);
    return *value;
  }

  [[nodiscard]] std::size_t point_count() const {
    const double points = required("NPOINTS");
    if (points < 1 || points > most_points || points != std::trunc(points)) {
      fail("{}: ##NPOINTS claims {} points, but it must be from 1 to {}", name(), points,
           most_points);
    }
    return static_cast<std::size_t>(points);
  }

  void decode_ordinates() {
    const std::size_t claimed = point_count();
    const double first = required("FIRSTX");
    const double last = required("LASTX");
    const double factor = number("YFACTOR").value_or(1);
    // DELTAX gives the count a second time, so that one wrong record condemns no sound data.
    const double steps = std::round(std::abs((last - first) / claim("DELTAX")));
    const std::size_t implied = steps < most_points ? static_cast<std::size_t>(steps) + 1 : claimed;
    OrdinateDecoder decoder(name(), claimed, std::max(claimed, implied));
    for (const auto& [line, text] : record_.lines) decoder.add_line(text, line);
    const std::size_t points = decoder.values.size();
    if (points != claimed && (points != implied || decoder.checks.size() < 2)) {
      fail("{} is damaged or cut short: NPOINTS is {}, but the data hold {}", name(), claimed,
           count_of(points, "point"));
    }
    if (points != claimed) table_.format += ", whose NPOINTS is wrong";

    const double intervals = std::max(1.0, static_cast<double>(points - 1));
    verify_abscissas(decoder.checks, first, (last - first) / intervals);
    values_.reserve(2 * points);
    for (std::size_t i = 0; i < points; ++i) {
      values_.push_back(std::lerp(first, last, static_cast<double>(i) / intervals));
      values_.push_back(decoder.values[i] * factor);
    }
    verify_scale(factor);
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

  // FIRSTY, MINY and MAXY show a wrong YFACTOR. But writers round them, leave them at 0, get one
  // wrong or exchange them, so the data are refused only if two are given and none is theirs.
  void verify_scale(double factor) {
    std::array<double, 3> found = {values_[1], NAN, NAN};
    for (std::size_t i = 1; i < values_.size(); i += 2)
      found = {found[0], std::fmin(found[1], values_[i]), std::fmax(found[2], values_[i])};
    std::vector<std::string> wrong;
    for (const char* label : {"FIRSTY", "MINY", "MAXY"}) {
      const double claimed = claim(label);
      const auto is_near = [&](double value) {
        return std::abs(claimed - value) <= 0.05 * std::abs(claimed) + 1.5 * std::abs(factor);
      };
      if (claimed == 0 || !std::isfinite(claimed)) continue;
      if (std::ranges::any_of(found, is_near)) return;
      wrong.emplace_back(label);
    }
    if (wrong.size() == 1)
      table_.format += fmt::format(", whose {} does not match its data", wrong[0]);
    if (wrong.size() < 2) return;
    fail("{} is damaged: {} do not match its data, which start at {:g} and span {:g} to {:g}",
         name(), list_in_words(wrong), found[0], found[1], found[2]);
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
    for (auto& [line, text] : record_.lines) {
      separate_with_blanks(text);
      for (const Cell& cell : cells_of(text, ' ')) {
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
      std::array{"##jcampdx=", "##xydata=(", "##xypoints=(", "##radata=(", "##peaktable=("},
      [&](const char* label) { return plain.find(label) != std::string::npos; });
}

std::unique_ptr<RowSource> open_jcamp(Input input, const ReadOptions& options) {
  return std::make_unique<JcampSource>(std::move(input), options);
}

}  // namespace talweg::io
