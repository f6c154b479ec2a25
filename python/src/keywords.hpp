// Keyword arguments, read into the library's options.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "arrays.hpp"
#include "talweg/fit.hpp"
#include "talweg/read.hpp"

namespace talweg::python {

/// A dict of keyword arguments. It keeps the arrays that options look at, so it must outlive them.
class Keywords {
 public:
  /// `function` names the caller in messages.
  Keywords(const char* function, nb::dict given) : function_(function), given_(std::move(given)) {}

  /// Sets `option` if the keyword is there and is not None. Returns whether it was.
  template <class Option>
  bool read(const char* name, Option& option) {
    const nb::handle value = take(name);
    if (value.is_valid()) convert(name, value, option);
    return value.is_valid();
  }

  /// The keyword's value, or an invalid handle if it is absent or None.
  nb::handle take(const char* name);

  /// Raises TypeError for a keyword that was never asked for.
  void finish() const;

 private:
  template <class Option>
  void convert(const char* name, nb::handle value, Option& option) {
    if (!nb::try_cast(value, option)) refuse(name, value);
  }
  template <class Option>
  void convert(const char* name, nb::handle value, std::optional<Option>& option) {
    convert(name, value, option.emplace());
  }
  void convert(const char* name, nb::handle value, bool& flag);
  /// A whole number, which may be written 1e4.
  void convert(const char* name, nb::handle value, std::size_t& count);
  /// `(lower, upper)`; either may be None.
  void convert(const char* name, nb::handle value, Interval& interval);
  /// A sequence, or a dict by name.
  void convert(const char* name, nb::handle value, Values& values);
  void convert(const char* name, nb::handle value, std::vector<NamedValue>& values);
  void convert(const char* name, nb::handle value, std::vector<Bound>& bounds);
  void convert(const char* name, nb::handle value, std::vector<Definition>& definitions);
  /// One text, or several.
  void convert(const char* name, nb::handle value, std::vector<std::string>& texts);
  /// A column's name, or numbers.
  void convert(const char* name, nb::handle value, ColumnChoice& choice);
  void convert(const char* name, nb::handle value, Loss& loss);
  void convert(const char* name, nb::handle value, std::vector<Measured>& curves);

  nb::dict by_name(const char* name, nb::handle value) const;
  [[noreturn]] void refuse(const char* name, nb::handle value, const char* wanted = nullptr) const;

  const char* function_;
  nb::dict given_;
  std::vector<const char*> asked_;
  std::size_t found_ = 0;
  std::deque<Array> arrays_;
};

/// Reads every keyword of `talweg.fit` that is one of FitOptions.
[[nodiscard]] FitOptions read_fit_options(Keywords& keywords);
/// The same for `talweg.read`.
[[nodiscard]] ReadOptions read_reading_options(Keywords& keywords);

}  // namespace talweg::python
