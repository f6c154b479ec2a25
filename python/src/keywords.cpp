// Keyword arguments, read into the library's options.
#include "keywords.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/text.hpp"
#include "report/text.hpp"

namespace talweg::python {

// Converts one keyword's value to its field's type.
struct Keywords::Converter {
  Keywords& keywords;
  const char* name;

  [[noreturn]] void refuse(nb::handle value, const char* wanted = nullptr) const {
    keywords.refuse(name, value, wanted);
  }

  template <class Value>
  Value converted(nb::handle value) const {
    Value made = {};
    convert(value, made);
    return made;
  }

  template <class Value>
  void convert(nb::handle value, Value& option) const {
    if constexpr (HasNames<Value>) {
      read_name(converted<std::string>(value), option);
    } else if constexpr (std::unsigned_integral<Value>) {
      if (!nb::try_cast(value, option)) option = count_in(value);
    } else if constexpr (std::is_arithmetic_v<Value> || std::same_as<Value, std::string>) {
      if (!nb::try_cast(value, option))
        refuse(value, std::integral<Value>         ? "a whole number"
                      : std::floating_point<Value> ? "a number"
                                                   : "a string");
    } else if constexpr (requires { option.reset(); }) {
      convert(value, option.emplace());
    } else {
      refuse(value);
    }
  }

  // A dict, if the items have names; or else one item, or a sequence of them.
  template <std::default_initializable Item>
  void convert(nb::handle value, std::vector<Item>& items) const {
    if constexpr (requires(Item item) { item.name; }) {
      if (!nb::isinstance<nb::dict>(value) && !nb::hasattr(value, "keys"))
        refuse(value, "a dict by parameter name");
      for (const auto [key, each] : nb::isinstance<nb::dict>(value)
                                        ? nb::borrow<nb::dict>(value)
                                        : nb::borrow<nb::dict>(nb::dict().type()(value))) {
        convert(key, items.emplace_back().name);
        convert(each, items.back());
      }
    } else if (nb::isinstance<nb::str>(value) || PySequence_Check(value.ptr()) == 0) {
      convert(value, items.emplace_back());
    } else {
      for (const nb::handle each : value) convert(each, items.emplace_back());
    }
  }

  void convert(nb::handle value, NamedValue& named) const { convert(value, named.value); }
  void convert(nb::handle value, Definition& named) const { convert(value, named.formula); }

  void convert(nb::handle value, Bound& bound) const {
    const auto ends = converted<Interval>(value);
    bound.lower = ends.lower;
    bound.upper = ends.upper;
  }

  void convert(nb::handle value, Measured& curve) const {
    const Array numbers(value, name);
    if (numbers.shape.size() != 1 && (numbers.shape.size() != 2 || numbers.shape[0] != 2))
      refuse(value, "y or (x, y) for each name");
    const auto y = numbers.values.end() - static_cast<std::ptrdiff_t>(numbers.shape.back());
    curve.x.assign(numbers.values.begin(), y);
    curve.y.assign(y, numbers.values.end());
  }

  void convert(nb::handle value, bool& flag) const {
    if (nb::isinstance<nb::str>(value)) refuse(value, "True or False");
    flag = static_cast<bool>(nb::bool_(value));
  }

  // A whole number may be written 1e4.
  [[nodiscard]] std::size_t count_in(nb::handle value) const {
    constexpr double largest = 1e18;
    double number = 0;
    if (!nb::try_cast(value, number) || !(number >= 0) || number != std::floor(number))
      refuse(value, "a whole number that is not negative");
    return static_cast<std::size_t>(std::min(number, largest));
  }

  void convert(nb::handle value, TableChoice& choice) const {
    choice = nb::isinstance<nb::str>(value) ? TableChoice(converted<std::string>(value))
                                            : TableChoice(count_in(value));
  }

  void convert(nb::handle value, Interval& interval) const {
    std::vector<std::optional<double>> ends;
    if (!nb::try_cast(value, ends) || ends.size() != 2) refuse(value, "(lower, upper)");
    interval = {ends[0].value_or(-infinity), ends[1].value_or(infinity)};
  }

  // A duration becomes seconds, as it does in a column.
  static nb::object unless_duration(const nb::object& end) {
    static const nb::handle numpy_duration = imported("numpy", "timedelta64");
    if (end.type().is(numpy_duration)) return end / numpy_duration(1, "s");
    return nb::hasattr(end, "total_seconds") ? end.attr("total_seconds")() : end;
  }

  // The dates of Python, pandas and NumPy all print in a form that the library reads.
  void convert(nb::handle value, Range& range) const {
    static const nb::handle numpy_date = imported("numpy", "datetime64");
    const auto is_date = [](nb::handle end) {
      return !PyFloat_Check(end.ptr()) && !PyLong_Check(end.ptr()) &&
             (nb::isinstance<nb::str>(end) || end.type().is(numpy_date) ||
              nb::hasattr(end, "isoformat"));
    };
    const auto text = [](nb::handle end) { return end.is_none() ? nb::str("") : nb::str(end); };
    std::vector<nb::object> ends;
    if (!nb::try_cast(value, ends) || ends.size() != 2) refuse(value, "(lower, upper)");
    std::ranges::transform(ends, ends.begin(), unless_duration);
    range = std::ranges::any_of(ends, is_date) ? Range(text(ends[0]).c_str(), text(ends[1]).c_str())
                                               : Range(converted<Interval>(nb::cast(ends)));
  }

  void convert(nb::handle value, Doublet& doublet) const {
    const auto numbers = converted<std::vector<double>>(value);
    if (numbers.empty() || numbers.size() > 2) refuse(value, "a splitting, or (splitting, ratio)");
    doublet = {numbers[0], numbers.size() == 2 ? std::optional(numbers[1]) : std::nullopt};
  }

  void convert(nb::handle value, Values& values) const {
    const bool is_sequence = nb::isinstance<nb::list>(value) || nb::isinstance<nb::tuple>(value);
    if (is_sequence && nb::try_cast(value, values.ordered)) return;
    if (is_ndarray(value) || !nb::hasattr(value, "keys")) {
      values.ordered = Array(value, name).copy();
    } else {
      convert(value, values.named);
    }
  }

  void convert(nb::handle value, std::span<const double>& numbers) const {
    numbers = keywords.arrays_.emplace_back(value, name).values;
  }

  void convert(nb::handle value, ColumnChoice& choice) const {
    if (nb::isinstance<nb::str>(value)) return convert(value, choice.name);
    if (nb::hasattr(value, "__len__")) return convert(value, choice.values);
    choice = converted<double>(value);
  }

  void convert(nb::handle value, Data& data) const { data = keywords.table_.emplace(value).data(); }

  static void convert(nb::handle value, std::vector<Interval>& box) { box = intervals_of(value); }

  static void convert(nb::handle function, std::function<bool(const Iterate&)>& callback) {
    callback = [function](const Iterate& at) {
      const HeldGil held;
      return nb::cast<bool>(function(at.iteration, to_numpy(at.x), at.objective, at.gradient_norm));
    };
  }

  static void convert(nb::handle function, std::function<bool(const TrainProgress&)>& callback) {
    callback = [function](const TrainProgress& progress) {
      if (!progress.step) return true;
      const HeldGil held;
      const auto [iteration, objective, holdout_loss, rate] = *progress.step;
      return nb::cast<bool>(function(iteration, objective, holdout_loss, rate));
    };
  }

  static void convert(nb::handle function,
                      std::function<void(std::size_t, std::size_t)>& progress) {
    progress = [function](std::size_t done, std::size_t total) {
      const HeldGil held;
      function(done, total);
    };
  }
};

nb::handle Keywords::find(const char* name) const {
  for (const auto [key, value] : given_) {
    if (PyUnicode_CompareWithASCIIString(key.ptr(), name) == 0 && !value.is_none()) return value;
  }
  return {};
}

nb::handle Keywords::take(const char* name) {
  taken_.emplace_back(name);
  return find(name);
}

void Keywords::convert(const char* name, nb::handle value, const OptionField& field) {
  std::visit([&](auto* option) { Converter{*this, name}.convert(value, *option); }, field);
}

void Keywords::read_tables(std::initializer_list<Target> targets) {
  for (const auto entry : given_) {
    const auto* spelling = nb::cast<const char*>(entry.first);
    const std::string_view name = spelling;
    const auto read_into = [&](const Target& target) {
      const auto row = std::ranges::find(target.rows, name, &OptionRow::keyword);
      if (row == target.rows.end()) return false;
      if (!entry.second.is_none()) convert(spelling, entry.second, row->field(target.options));
      return true;
    };
    if (std::ranges::count(taken_, name) > 0 || std::ranges::any_of(targets, read_into)) continue;
    std::vector<std::string> known(taken_.begin(), taken_.end());
    for (const Target& target : targets) {
      for (const OptionRow& row : target.rows) known.emplace_back(row.keyword);
    }
    std::erase(known, "");
    // SciPy's name for it.
    const std::string near = suggestion(name == "p0" ? "start" : name, known);
    const std::string message =
        fmt::format("{}() got an unexpected keyword argument '{}'{}", function_, name,
                    near.empty() ? "; its docstring lists them all" : near);
    throw nb::type_error(message.c_str());
  }
}

void Keywords::refuse(const char* name, nb::handle value, const char* wanted) const {
  const std::string message =
      fmt::format("{}() cannot use {:.80} for '{}'{}{}", function_, nb::repr(value).c_str(), name,
                  wanted != nullptr ? "; it takes " : "", wanted != nullptr ? wanted : "");
  throw nb::type_error(message.c_str());
}

namespace {

// A paragraph of a docstring for each keyword.
template <class Aggregate>
nb::dict keyword_help() {
  constexpr std::size_t indent = 4;
  nb::dict paragraphs;
  for (const OptionRow& row : option_rows<Aggregate>()) {
    if (row.keyword.empty() || row.internal) continue;
    paragraphs[nb::cast(row.keyword)] =
        report::wrapped(fmt::format("{}: {}.", row.keyword, row.plain_help()), indent, indent);
  }
  return paragraphs;
}

const Bindings keyword_bindings([](nb::module_& module) {
  module.def("batch_keywords", keyword_help<BatchOptions>);
  module.def("fit_keywords", keyword_help<FitOptions>);
  module.def("landscape_keywords", keyword_help<LandscapeOptions>);
  module.def("minimize_keywords", keyword_help<MinimizeOptions>);
  module.def("peaks_keywords", keyword_help<PeaksOptions>);
  module.def("read_keywords", keyword_help<ReadOptions>);
  module.def("root_keywords", keyword_help<RootOptions>);
  module.def("simulate_keywords", keyword_help<SimulateOptions>);
  module.def("train_keywords", keyword_help<TrainOptions>);
});

}  // namespace
}  // namespace talweg::python
