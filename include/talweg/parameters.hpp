// What a user can say about parameters: starts, bounds, and formulas that define them.
#pragma once

#include <initializer_list>
#include <string>
#include <utility>
#include <vector>

#include "talweg/result.hpp"

namespace talweg {

struct NamedValue {
  std::string name;
  double value;
};

/// Values in the order of the parameters, `{1, 2, 0}`, or by name, `{{"k", 2}, {"c", 0}}`.
struct Values {
  Values() = default;
  Values(std::initializer_list<double> values) : ordered(values) {}
  Values(std::vector<double> values) : ordered(std::move(values)) {}
  Values(std::initializer_list<NamedValue> values) : named(values) {}
  Values(std::vector<NamedValue> values) : named(std::move(values)) {}

  std::vector<double> ordered;
  std::vector<NamedValue> named;
};

/// `{"c", 0}` keeps c at or above 0. A lambda's parameters are named p0, p1, ...
struct Bound {
  std::string name;
  double lower = -infinity;
  double upper = infinity;
};

/// A name, and the formula over parameters that gives its value: `{"s1", "2*s0"}`.
struct Definition {
  std::string name;
  std::string formula;
};

}  // namespace talweg
