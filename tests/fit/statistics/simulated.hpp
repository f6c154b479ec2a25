// Seeded data with a known truth.
#pragma once

#include <cmath>
#include <cstdint>
#include <vector>

#include "core/random.hpp"

namespace talweg::simulated {

struct Sample {
  std::vector<double> x;
  std::vector<double> y;
};

/// `response(x, random)` at evenly spaced x from 0 to `end`.
template <class Response>
Sample sample(std::size_t rows, double end, std::uint64_t seed, const Response& response) {
  Random random(seed);
  Sample drawn;
  for (std::size_t row = 0; row < rows; ++row) {
    drawn.x.push_back(end * static_cast<double>(row) / static_cast<double>(rows - 1));
    drawn.y.push_back(response(drawn.x.back(), random));
  }
  return drawn;
}

inline constexpr const char* decay_formula = "a*exp(-k*x) + c";

inline double decay(double x) { return 5 * std::exp(-1.3 * x) + 0.5; }

inline Sample noisy_decay(std::size_t rows, double noise, std::uint64_t seed) {
  return sample(rows, 4, seed,
                [=](double x, Random& random) { return decay(x) + noise * random.normal(); });
}

}  // namespace talweg::simulated
