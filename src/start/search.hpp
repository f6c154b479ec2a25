// Searching one sample for its lowest minima.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "start/terms.hpp"
#include "start/trials.hpp"

namespace talweg::start {

struct SearchSettings {
  /// A start for each parameter, or NaN. Those that are given are never drawn.
  std::span<const double> given;
  /// The rows that the sample was drawn from.
  std::size_t all_rows = 0;
  std::uint64_t seed = 0;
  /// Scales how often a minimum must be found again to be trusted, and the limit on work.
  std::size_t effort = 1;
};

/// Whether every term stands well clear of the noise, and the residuals show no structure.
[[nodiscard]] bool is_convincing(const Candidate& minimum, Trials& trials, const Anatomy& anatomy);

/// Distinct minima, lowest first, among them any `known` ones. Empty if the model was never finite.
[[nodiscard]] std::vector<Candidate> search(Trials& trials, const Anatomy& anatomy,
                                            const SearchSettings& settings,
                                            std::vector<Candidate> known);

}  // namespace talweg::start
