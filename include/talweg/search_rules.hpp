// Rules of your own for differential evolution and basin hopping.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "talweg/result.hpp"

namespace talweg {

/// Each is optional. Points are stored one after another, and values are those that are minimized.
struct SearchRules {
  struct Generation {
    std::span<const double> points;
    std::span<const double> values;
    /// Zero for a member that meets the constraints.
    std::span<const double> violations;
  };
  struct Hop {
    std::span<const double> x;
    double value = unknown;
    /// Whether the descent came to rest.
    bool settled = false;
    /// Metropolis's decision.
    bool accepted = false;
  };

  /// The first population of `de`, in place of a Latin hypercube: four members or more.
  std::vector<double> first_members;
  /// Mutates the best member, which is quicker and less thorough than a random one.
  bool from_best = false;
  /// In place of rates that adapt. The factor of each mutation is drawn from the range.
  std::optional<Interval> mutation;
  std::optional<double> crossover;
  /// Turns a copy of that member into its trial point, in place of mutation and crossover.
  std::function<void(std::size_t member, std::span<double> x)> breed;
  /// Evaluates a generation, in parallel if it likes. These evaluations are not counted.
  std::function<void(std::span<const double> points, std::span<double> values)> evaluate;
  /// Sees each generation, the first included, and may return false to end the evolution.
  std::function<bool(const Generation&)> observe;

  /// Moves x by a hop of that size.
  std::function<void(double size, std::span<double> x)> displace;
  /// Sees each minimum, the first included, and says whether to go on from it.
  std::function<bool(const Hop&)> accept;
  /// The share of hops that the size adapts to have accepted, and how fast its logarithm does so.
  double acceptance = 0.5;
  double adaptation = 0.04;
};

}  // namespace talweg
