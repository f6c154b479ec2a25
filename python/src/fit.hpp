// The arguments of one fit, as the library takes them.
#pragma once

#include "curve.hpp"
#include "keywords.hpp"

namespace talweg::python {

/// Made by `talweg._arguments.prepare`. A FitResult keeps its own, for pictures and further
/// analysis.
struct FitCall {
  /// `y` is the response, or None where it is among the curve's columns.
  /// `others` is None, or a table of further columns for options to name.
  FitCall(nb::object source, nb::handle y, const nb::dict& given, nb::handle others);

  /// Fits, and fits again if the way in which a function was run proves false.
  [[nodiscard]] FitResult run() const;

  [[nodiscard]] const Model& model() const { return curve.model(); }
  [[nodiscard]] Data data() const;
  [[nodiscard]] std::array<nb::handle, 1> references() const { return {curve_owner}; }

  nb::object curve_owner;
  Curve& curve;
  std::optional<Array> response;
  std::optional<Columns> other_columns;
  Keywords keywords;
  FitOptions options;

 private:
  [[nodiscard]] FitResult solve() const;
  [[nodiscard]] bool confirm(const FitResult& result) const;
};

}  // namespace talweg::python
