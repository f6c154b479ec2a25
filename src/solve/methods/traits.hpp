// The properties of a method: a row of the table in talweg/method.hpp, as the library reads it.
#pragma once

#include <cstddef>
#include <limits>
#include <memory>
#include <span>

#include "talweg/method.hpp"

namespace talweg::descent {

class Direction;
struct Task;

/// How a method steps when it is given no fixed step.
enum class Rule {
  line_search,
  trust_region,
  interior,
  update,  ///< An UpdateRule with a step that adapts; or a line search, if there is a direction.
  simplex,
  interpolation,  ///< A trust region on models that are fitted to values.
  search,         ///< It looks for the best of many minima.
};

struct MethodTraits {
  Method method;
  std::string_view name;
  Rule rule = Rule::line_search;
  /// What a line search follows, and a fixed step multiplies.
  std::unique_ptr<Direction> (*direction)(const Task& task, std::size_t size) = nullptr;
  /// c2 of the Wolfe conditions: the share of the slope that a step may leave.
  double flatness = 0.9;
  /// The most variables that it takes, and the most for which `compare` tries it.
  std::size_t most = std::numeric_limits<std::size_t>::max();
  std::size_t most_compared = most;

  [[nodiscard]] bool uses_gradient() const {
    return rule != Rule::simplex && rule != Rule::interpolation && rule != Rule::search;
  }
  [[nodiscard]] bool takes_step() const { return direction != nullptr || rule == Rule::update; }
  [[nodiscard]] bool has_momentum() const {
    return rule == Rule::update && method != Method::gd && method != Method::sgd;
  }
};

/// In the order of `Method`, from `automatic` on.
[[nodiscard]] std::span<const MethodTraits> method_table();

[[nodiscard]] inline const MethodTraits& traits_of(Method method) {
  return method_table()[static_cast<std::size_t>(method)];
}

}  // namespace talweg::descent
