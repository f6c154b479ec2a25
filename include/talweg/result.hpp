// What every solver returns: a verdict, and values with their errors.
#pragma once

#include <cstddef>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "talweg/status.hpp"

namespace talweg {

inline constexpr double unknown = std::numeric_limits<double>::quiet_NaN();
inline constexpr double infinity = std::numeric_limits<double>::infinity();

struct Interval {
  double lower = -infinity;
  double upper = infinity;
};

enum class Role { free, fixed, tied, derived };

struct Estimate {
  std::string name;
  double value = unknown;
  /// NaN where there is none: the parameter is fixed, or the data do not determine it.
  double error = unknown;
  std::optional<Interval> interval;
  Role role = Role::free;
};

struct Warning {
  /// A fixed word for programs to test: "undetermined", "at_bound", "rows_skipped", ...
  std::string code;
  std::vector<std::string> parameters;
  std::string message;
};

struct Result {
  Status status = Status::stalled;
  /// The verdict in plain words and, after a failure, what to try.
  std::string message;
  std::string method;
  double objective = unknown;
  std::size_t iterations = 0;
  std::size_t evaluations = 0;
  std::vector<Estimate> parameters;
  std::vector<Estimate> derived;
  std::vector<Warning> warnings;

  [[nodiscard]] bool converged() const { return status == Status::converged; }
  [[nodiscard]] bool warns(std::string_view code) const;
  /// The parameter or derived quantity of that name. Throws InputError if there is none.
  [[nodiscard]] const Estimate& operator[](std::string_view name) const;
  /// The values of `parameters`, in order.
  [[nodiscard]] std::vector<double> values() const;
};

/// The status as it is spelt in JSON: "converged", "iteration_limit", ...
[[nodiscard]] std::string_view to_string(Status status);

}  // namespace talweg
