// Keyword arguments, read into the library's options.
#include "keywords.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/text.hpp"

namespace talweg::python {

nb::handle Keywords::take(const char* name) {
  asked_.push_back(name);
  if (found_ == given_.size()) return {};
  for (const auto [key, value] : given_) {
    if (PyUnicode_CompareWithASCIIString(key.ptr(), name) != 0) continue;
    ++found_;
    return value.is_none() ? nb::handle() : value;
  }
  return {};
}

void Keywords::finish() const {
  if (found_ == given_.size()) return;
  const std::vector<std::string> known(asked_.begin(), asked_.end());
  for (const auto [key, value] : given_) {
    const auto name = nb::cast<std::string>(key);
    if (std::ranges::count(known, name) > 0) continue;
    const std::string message = fmt::format("{}() got an unexpected keyword argument '{}'{}",
                                            function_, name, suggestion(name, known));
    throw nb::type_error(message.c_str());
  }
}

void Keywords::refuse(const char* name, nb::handle value, const char* wanted) const {
  const std::string message =
      fmt::format("{}() cannot use {:.80} for '{}'{}{}", function_, nb::repr(value).c_str(), name,
                  wanted != nullptr ? "; it takes " : "", wanted != nullptr ? wanted : "");
  throw nb::type_error(message.c_str());
}

nb::dict Keywords::by_name(const char* name, nb::handle value) const {
  if (nb::isinstance<nb::dict>(value)) return nb::borrow<nb::dict>(value);
  if (!nb::hasattr(value, "keys")) refuse(name, value, "a dict by parameter name");
  return nb::borrow<nb::dict>(nb::handle(reinterpret_cast<PyObject*>(&PyDict_Type))(value));
}

void Keywords::convert(const char* name, nb::handle value, bool& flag) {
  if (nb::isinstance<nb::str>(value)) refuse(name, value, "True or False");
  flag = static_cast<bool>(nb::bool_(value));
}

void Keywords::convert(const char* name, nb::handle value, std::size_t& count) {
  if (nb::try_cast(value, count)) return;
  double number = 0;
  if (!nb::try_cast(value, number) || !(number >= 0) || number != std::floor(number))
    refuse(name, value, "a whole number that is not negative");
  count = static_cast<std::size_t>(std::min(number, 1e18));
}

void Keywords::convert(const char* name, nb::handle value, Interval& interval) {
  std::vector<std::optional<double>> ends;
  if (!nb::try_cast(value, ends) || ends.size() != 2) refuse(name, value, "(lower, upper)");
  interval = {ends[0].value_or(-infinity), ends[1].value_or(infinity)};
}

void Keywords::convert(const char* name, nb::handle value, Values& values) {
  const bool is_sequence = nb::isinstance<nb::list>(value) || nb::isinstance<nb::tuple>(value);
  if (is_sequence && nb::try_cast(value, values.ordered)) return;
  if (is_ndarray(value) || !nb::hasattr(value, "keys")) {
    values.ordered = Array(value, name).copy();
  } else {
    convert(name, value, values.named);
  }
}

void Keywords::convert(const char* name, nb::handle value, std::vector<NamedValue>& values) {
  for (const auto [key, number] : by_name(name, value)) {
    convert(name, key, values.emplace_back().name);
    convert(name, number, values.back().value);
  }
}

void Keywords::convert(const char* name, nb::handle value, std::vector<Bound>& bounds) {
  for (const auto [key, ends] : by_name(name, value)) {
    Interval interval;
    convert(name, ends, interval);
    convert(name, key, bounds.emplace_back(Bound{{}, interval.lower, interval.upper}).name);
  }
}

void Keywords::convert(const char* name, nb::handle value, std::vector<Definition>& definitions) {
  for (const auto [key, formula] : by_name(name, value)) {
    convert(name, key, definitions.emplace_back().name);
    convert(name, formula, definitions.back().formula);
  }
}

void Keywords::convert(const char* name, nb::handle value, std::vector<std::string>& texts) {
  if (nb::isinstance<nb::str>(value)) {
    texts = {nb::cast<std::string>(value)};
  } else if (!nb::try_cast(value, texts)) {
    refuse(name, value, "a string, or a list of them");
  }
}

void Keywords::convert(const char* name, nb::handle value, ColumnChoice& choice) {
  if (nb::isinstance<nb::str>(value)) {
    choice.name = nb::cast<std::string>(value);
  } else {
    choice.values = arrays_.emplace_back(value, name).values;
  }
}

void Keywords::convert(const char* name, nb::handle value, Loss& loss) {
  std::string text;
  convert(name, value, text);
  loss = loss_named(text);
}

void Keywords::convert(const char* name, nb::handle value, std::vector<Measured>& curves) {
  for (const auto [key, curve] : by_name(name, value)) {
    Measured& measured = curves.emplace_back();
    convert(name, key, measured.name);
    const Array numbers(curve, name);
    if (numbers.shape.size() != 1 && (numbers.shape.size() != 2 || numbers.shape[0] != 2))
      refuse(name, curve, "y or (x, y) for each name");
    const auto y = numbers.values.end() - static_cast<std::ptrdiff_t>(numbers.shape.back());
    measured.x.assign(numbers.values.begin(), y);
    measured.y.assign(y, numbers.values.end());
  }
}

FitOptions read_fit_options(Keywords& keywords) {
  FitOptions options;
  keywords.read("start", options.start);
  keywords.read("bounds", options.bounds);
  keywords.read("fix", options.fix);
  keywords.read("tie", options.ties);
  keywords.read("subject_to", options.subject_to);
  keywords.read("penalty", options.penalty);
  keywords.read("derive", options.derive);
  keywords.read("measured", options.measured);
  keywords.read("by", options.by);
  keywords.read("share", options.share);
  if (std::string kind; keywords.read("intervals", kind)) options.intervals = intervals_named(kind);
  if (keywords.read("level", options.level) && options.intervals == Intervals::none) {
    options.intervals = Intervals::symmetric;
  }
  keywords.read("resamples", options.resamples);
  keywords.read("sigma", options.sigma);
  keywords.read("weights", options.weights);
  keywords.read("x", options.x);
  keywords.read("y", options.y);
  keywords.read("range", options.range);
  keywords.read("where", options.where);
  keywords.read("loss", options.loss);
  keywords.read("loss_scale", options.loss_scale);
  keywords.read("global_search", options.global);
  keywords.read("method", options.method);
  keywords.read("step", options.step);
  keywords.read("batch_size", options.batch_size);
  keywords.read("epochs", options.epochs);
  keywords.read("tolerance", options.tolerance);
  keywords.read("gtol", options.gtol);
  keywords.read("xtol", options.xtol);
  keywords.read("ftol", options.ftol);
  keywords.read("max_iter", options.max_iterations);
  keywords.read("seed", options.seed);
  keywords.read("threads", options.threads);
  return options;
}

}  // namespace talweg::python
