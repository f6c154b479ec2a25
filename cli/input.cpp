// The library's tables of options on the command line: offering their rows, and reading them.
#include "input.hpp"

#include <algorithm>
#include <cmath>
#include <concepts>
#include <limits>
#include <stdexcept>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "io/columns.hpp"

namespace talweg::cli {
namespace {

template <class Value>
constexpr bool is_vector = false;
template <class Item>
constexpr bool is_vector<std::vector<Item>> = true;

// Converts one use of an option to its field's type. A vector gains items.
struct TextConverter {
  const Arguments& arguments;
  const Option& option;

  template <class Value>
  void convert(const std::string& text, Value& value) const {
    if constexpr (HasNames<Value>) {
      read_name(text, value);
    } else if constexpr (std::integral<Value>) {
      const auto largest = static_cast<std::size_t>(std::numeric_limits<Value>::max());
      value = static_cast<Value>(std::min(count_in(text), largest));
    } else if constexpr (std::same_as<Value, std::string>) {
      value = text;
    } else if constexpr (is_vector<Value> && requires { convert(text, value.emplace_back()); }) {
      const bool is_list = std::ranges::count(option.placeholder, ',') > 0;
      for (const std::string& item : is_list ? split(text, ',') : std::vector{text})
        convert(item, value.emplace_back());
    } else if constexpr (requires { value.reset(); }) {
      convert(text, value.emplace());
    } else {
      throw std::logic_error(option.name + " has a type that cannot be read from text");
    }
  }

  void convert(const std::string& text, bool& value) const {
    if (option.takes == Takes::nothing) {
      value = !option.name.starts_with("--no-");
      return;
    }
    if (text != "yes" && text != "no") fail("{} takes yes or no, not '{}'", option.name, text);
    value = text == "yes";
  }

  // Several responses may each have their own: --sigma re=dre --sigma im=dim.
  void convert(const std::string& text, ColumnChoice& choice) const {
    if (choice.given() && text.find('=') == text.npos)
      fail("{} is given more than once", option.name);
    choice = choice.given() ? choice.name + ", " + text : text;
  }

  void convert(const std::string& text, double& value) const {
    value = to_number(text).value_or(unknown);
    if (std::isnan(value)) fail("{} needs a number, but got '{}'", option.name, text);
  }

  void convert(const std::string& text, std::optional<int>& value) const {
    const bool negative = text.starts_with('-');
    value = (negative ? -1 : 1) * converted<int>(text.substr(negative ? 1 : 0));
  }

  void convert(const std::string& text, Interval& interval) const {
    const std::vector<std::string> ends = split(text, ':');
    if (ends.size() != 2)
      fail("{} needs LO:HI (either may be empty), but got '{}'", option.name, text);
    interval = {ends[0].empty() ? -infinity : converted<double>(ends[0]),
                ends[1].empty() ? infinity : converted<double>(ends[1])};
  }

  void convert(const std::string& text, Range& range) const {
    range = Range::of_dates(text);
    if (!range) convert(text, range.emplace());
  }

  void convert(const std::string& text, Definition& definition) const {
    const std::optional<Definition> sides = as_definition(text);
    if (!sides)
      fail("{} needs a name and '=' first, as in {}, but got '{}'", option.name, option.placeholder,
           text);
    definition = *sides;
  }

  void convert(const std::string& text, NamedValue& named) const {
    const auto [name, value] = converted<Definition>(text);
    named = {name, converted<double>(value)};
  }

  void convert(const std::string& text, Bound& bound) const {
    const auto [name, ends] = converted<Definition>(text);
    const auto [lower, upper] = converted<Interval>(ends);
    bound = {name, lower, upper};
  }

  void convert(const std::string& text, Doublet& doublet) const {
    const std::vector<std::string> parts = split(text, ':');
    if (parts.size() > 2 ||
        !std::ranges::all_of(parts, [](const auto& part) { return to_number(part).has_value(); }))
      fail("{} takes a splitting and perhaps a ratio, such as 3.67 or 3.67:0.75, not '{}'",
           option.name, text);
    doublet = {converted<double>(parts.at(0)),
               parts.size() == 2 ? to_number(parts[1]) : std::nullopt};
  }

  // name=FILE, or name=FILE:X,Y to choose its columns.
  void convert(const std::string& text, std::vector<Measured>& curves) const {
    const auto [name, source] = converted<Definition>(text);
    const std::size_t colon = names_a_file(source) ? std::string::npos : source.rfind(':');
    std::vector<std::string> choice(2);
    if (colon != std::string::npos) choice = split(source.substr(colon + 1), ',');
    if (choice.size() != 2)
      fail("{} takes name=FILE or name=FILE:X,Y, not '{}'", option.name, source);
    const Table table = read(source.substr(0, colon));
    const Data data = table;
    const Axes axes = default_axes(
        data, {chosen_column(data, choice[0], "x"), chosen_column(data, choice[1], "y")});
    if (!axes.y) fail("{}there is no column of numbers", place_of(data));
    const auto numbers = [&](ColumnIndex column) {
      if (column) require_numbers(data, *column);
      return column ? table.columns[*column].values : std::vector<double>();
    };
    curves.push_back({name, numbers(axes.x), numbers(axes.y)});
  }

  // A square matrix, row by row. Its rows may each begin with a name.
  void convert(const std::string& path, std::span<const double>& matrix) const {
    const Table table = read(path);
    const std::size_t rows = table.rows();
    const bool labelled = table.columns.size() == rows + 1 && !table.columns[0].levels.empty();
    const std::size_t first = labelled ? 1 : 0;
    if (table.columns.size() - first != rows) {
      fail("{}: {} needs a square matrix, but this has {} and {}", table.source, option.name,
           count_of(rows, "row"), count_of(table.columns.size(), "column"));
    }
    Table flat = {.columns = {{.values = std::vector<double>(rows * rows)}}};
    for (std::size_t column = 0; column < rows; ++column) {
      if (!table.columns[first + column].levels.empty()) require_numbers(table, first + column);
      for (std::size_t row = 0; row < rows; ++row)
        flat.columns[0].values[row * rows + column] = table.columns[first + column].values[row];
    }
    matrix = arguments.keep(std::move(flat)).columns[0].values;
  }

  void convert(const std::string& path, Data& data) const {
    data = arguments.keep(read(path, given<ReadOptions>(arguments)));
  }

  static void convert(const std::string& text, std::vector<Constraint>& constraints) {
    constraints.emplace_back(text);
  }

  static void convert(const std::string& /*text*/, Goal& goal) { goal = Goal::maximize; }

  template <class Value>
  [[nodiscard]] Value converted(const std::string& text) const {
    Value value;
    convert(text, value);
    return value;
  }

  [[nodiscard]] std::size_t count_in(const std::string& text) const {
    constexpr double largest_exact = 0x1p53;
    const auto value = converted<double>(text);
    if (value < 0 || value > largest_exact || value != std::floor(value))
      fail("{} needs a whole number, 0 or more, but got '{}'", option.name, text);
    return static_cast<std::size_t>(value);
  }
};

}  // namespace

Options offer_rows(std::span<const OptionRow> rows, void* defaults, std::string_view command) {
  Options options;
  for (const OptionRow& row : rows) {
    if (row.flag.empty() || row.also.find(command) == row.also.npos) continue;
    std::string name = fmt::format("--{}", row.flag);
    std::ranges::replace(name, '_', '-');
    const bool many = std::visit(
        []<class Value>(Value*) { return is_vector<Value> || std::same_as<Value, ColumnChoice>; },
        row.field(defaults));
    const Takes takes = row.placeholder.empty() ? Takes::nothing : many ? Takes::many : Takes::one;
    options.push_back({std::move(name), takes, row.placeholder, row.plain_help(), &row});
  }
  return options;
}

void read_field(const Arguments& arguments, std::string_view option, const OptionField& field) {
  for (const std::string& text : arguments.all(option)) {
    const TextConverter converter = {
        arguments, *std::ranges::find(arguments.offered(), option, &Option::name)};
    std::visit([&](auto* value) { converter.convert(text, *value); }, field);
  }
}

// JSON always has intervals, so that a program need not work out the quantile.
FitOptions fit_options(const Arguments& arguments) {
  auto options = given<FitOptions>(arguments);
  if (!arguments.has("--intervals") && (arguments.has("--level") || arguments.has("--json")))
    options.intervals = Intervals::symmetric;
  return options;
}

std::vector<Table> read_tables(const Arguments& arguments, std::span<const std::string> files) {
  std::vector<Table> tables;
  for (const std::string& file : files) tables.push_back(read(file, given<ReadOptions>(arguments)));
  return tables;
}

}  // namespace talweg::cli
