// Keyword arguments, read into the library's options.
#pragma once

#include <concepts>
#include <initializer_list>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "arrays.hpp"
#include "core/options.hpp"

namespace talweg::python {

/// A dict of keyword arguments, in which None stands for the default. It keeps the arrays that
/// options look at, so it must outlive them.
class Keywords {
 public:
  /// `function` names the caller in messages.
  Keywords(const char* function, nb::dict given) : function_(function), given_(std::move(given)) {}

  [[nodiscard]] bool has(const char* name) const { return find(name).is_valid(); }
  /// The value of a keyword that no table has, or an invalid handle.
  nb::handle take(const char* name);

  /// The same, converted. Returns whether it was given.
  template <class Value>
  bool read(const char* name, Value& option) {
    const nb::handle value = take(name);
    if (!value.is_valid()) return false;
    if constexpr (std::constructible_from<OptionField, Value*>) {
      convert(name, value, &option);
    } else if (!nb::try_cast(value, option)) {
      refuse(name, value);
    }
    return true;
  }

  /// Reads each remaining keyword into the first of the aggregates whose table has it. Raises
  /// TypeError if none has.
  template <class... Aggregates>
  void finish(Aggregates&... options) {
    read_tables({Target{option_rows<Aggregates>(), &options}...});
  }

  /// The same, with FitOptions last. A level asks for intervals.
  template <class... Aggregates>
  void finish_fit(FitOptions& fit, Aggregates&... others) {
    finish(others..., fit);
    if (fit.intervals == Intervals::none && has("level")) fit.intervals = Intervals::symmetric;
  }

 private:
  struct Converter;
  struct Target {
    std::span<const OptionRow> rows;
    void* options;
  };

  [[nodiscard]] nb::handle find(const char* name) const;
  void read_tables(std::initializer_list<Target> targets);
  void convert(const char* name, nb::handle value, const OptionField& field);
  [[noreturn]] void refuse(const char* name, nb::handle value, const char* wanted = nullptr) const;

  const char* function_;
  nb::dict given_;
  std::vector<std::string_view> taken_;
  std::vector<Array> arrays_;
  std::optional<Columns> table_;
};

}  // namespace talweg::python
