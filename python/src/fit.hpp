// The arguments of one fit, as the library takes them.
#pragma once

#include "curve.hpp"
#include "keywords.hpp"

namespace talweg::python {

/// Made by `talweg._fit.prepare`. A FitResult keeps its own, for pictures and further analysis.
struct FitCall {
  /// `y` is the response, or None where it is among the curve's columns.
  FitCall(nb::object source, nb::handle y, const nb::dict& given);

  [[nodiscard]] const Model& model() const { return curve.model(); }
  [[nodiscard]] Data data() const;

  nb::object curve_owner;
  Curve& curve;
  std::optional<Array> response;
  Keywords keywords;
  FitOptions options;
};

}  // namespace talweg::python
