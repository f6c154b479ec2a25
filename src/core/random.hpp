// Seeded random numbers. The standard library's distributions differ between its makers, so these
// are spelt out: a seed gives the same draws everywhere.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <numbers>
#include <span>
#include <utility>
#include <vector>

namespace talweg {

/// The SplitMix64 generator (Steele, Lea and Flood, 2014). Cheap to make: give each task its own.
class Random {
 public:
  using result_type = std::uint64_t;

  explicit Random(std::uint64_t seed, std::uint64_t stream = 0) : state_(mix(mix(seed) + stream)) {}

  static constexpr result_type min() { return 0; }
  static constexpr result_type max() { return std::numeric_limits<result_type>::max(); }
  result_type operator()() { return mix(state_ += 0x9e3779b97f4a7c15); }

  /// In [0, 1).
  double uniform() { return static_cast<double>((*this)() >> 11) * 0x1p-53; }
  double uniform(double lower, double upper) { return lower + (upper - lower) * uniform(); }
  std::size_t below(std::size_t count) {
    return static_cast<std::size_t>(uniform() * static_cast<double>(count));
  }
  double normal() {
    const double radius = std::sqrt(-2 * std::log(1 - uniform()));
    return radius * std::cos(2 * std::numbers::pi * uniform());
  }

  /// std::shuffle differs between standard libraries.
  void shuffle(std::span<std::size_t> numbers) {
    for (std::size_t k = 1; k < numbers.size(); ++k) std::swap(numbers[k], numbers[below(k + 1)]);
  }

  /// One number from each of `count` nearly equal runs of those below `total`. They cover those
  /// evenly, but have no even spacing for a wave to alias with.
  std::vector<std::size_t> stratified(std::size_t count, std::size_t total) {
    std::vector<std::size_t> chosen(count);
    for (std::size_t k = 0; k < count; ++k) {
      const std::size_t first = total * k / count;
      chosen[k] = first + below(total * (k + 1) / count - first);
    }
    return chosen;
  }

  /// Scrambles the bits of a word; also serves as a hash.
  static constexpr std::uint64_t mix(std::uint64_t word) {
    word = (word ^ (word >> 30)) * 0xbf58476d1ce4e5b9;
    word = (word ^ (word >> 27)) * 0x94d049bb133111eb;
    return word ^ (word >> 31);
  }

 private:
  std::uint64_t state_;
};

}  // namespace talweg
