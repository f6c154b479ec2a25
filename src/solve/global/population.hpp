// Candidates of a global search: drawn across the box, and evaluated many at a time.
#pragma once

#include "core/random.hpp"
#include "solve/global/global.hpp"

namespace talweg::descent {

struct Population {
  Matrix points;
  /// Infinite where the objective is NaN.
  Vector values;
  Vector violations;

  [[nodiscard]] std::size_t size() const { return points.rows; }
  /// Lower is better: by violation first, then by value.
  [[nodiscard]] std::pair<double, double> rank(std::size_t k) const {
    return {values[k] < infinity ? violations[k] : infinity, values[k]};
  }
  [[nodiscard]] std::size_t best() const;
  [[nodiscard]] Point point(std::size_t k) const;
};

class Sampler {
 public:
  explicit Sampler(const GlobalTask& global) : task_(global.task), rules_(global.options.rules) {}

  /// A Latin hypercube of `count` points, the first of which is `start`. Along a side that spans
  /// decades, half of them are spread evenly in the logarithm.
  [[nodiscard]] Population draw(In start, std::size_t count, Random& random);

  /// Breaches of the constraints are measured against their mean sizes in the first population.
  [[nodiscard]] Population evaluate(Matrix points);

 private:
  const Task& task_;
  const SearchRules& rules_;
  Vector units_;
};

/// The outcome of a search whose best candidate is `best`: polished if that is wanted, and
/// otherwise with the given status and message.
[[nodiscard]] Outcome conclude_search(const GlobalTask& global, Point best, Status status,
                                      std::string message, Progress& progress);

}  // namespace talweg::descent
