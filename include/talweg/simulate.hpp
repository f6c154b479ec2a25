// Synthetic data from a formula.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "talweg/options.hpp"
#include "talweg/parameters.hpp"
#include "talweg/table.hpp"

namespace talweg {

// clang-format off
#define TALWEG_SIMULATE_OPTIONS(X)                                                                 \
  X(std::vector<NamedValue>, values, {}, "",                                                       \
    "A value for each name in the formula but one, which is the variable", .flag = none)           \
  X(Interval, range, (Interval{0, 1}), "LO:HI", "The ends of the variable; by default 0 and 1")    \
  X(std::size_t, points, 100, "N", "The number of rows, evenly spaced")                            \
  X(double, noise, 0, "", "The standard deviation of Gaussian noise", .flag = none)                \
  X(bool, poisson, false, "", "Draw counts whose means are the model", .flag = none)               \
  X(bool, events, false, "", "Draw events whose density is the model", .flag = none)               \
  X(std::string, sigma, {}, "FORMULA", "Gaussian noise whose standard deviation is a formula "     \
    "of the variable and `fit`. It is written as a column too")                                    \
  X(std::string, sigma_x, {}, "FORMULA", "The same for noise that is added to the variable")       \
  X(std::span<const double>, covariance, {}, "FILE", "Gaussian noise of this covariance matrix")   \
  X(std::size_t, trials, 0, "N", "Draw the successes in so many trials, whose probability is "     \
    "the model")                                                                                   \
  X(std::uint64_t, seed, 0, "N", "The seed of the noise")
// clang-format on

struct SimulateOptions {
  TALWEG_SIMULATE_OPTIONS(TALWEG_OPTION_FIELD)
};

/// The variable, the response, and then any sigma, sigma_x or trials. Events have only the first.
[[nodiscard]] Table simulate(std::string_view formula, const SimulateOptions& options);

}  // namespace talweg
