// Rows that show the detector and not the spectrum: spikes, and the flat tops of clipped peaks.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "peaks/spectrum.hpp"
#include "talweg/peaks.hpp"

namespace talweg::peak_search {

/// A row, alone or with one other, that jumps far out of a smooth stretch.
struct Spike {
  double x;
  PeakDirection direction;
};

/// The level at which y was cut off.
struct Clipping {
  double level;
  std::size_t rows;
};

struct Artifacts {
  /// In order of x.
  std::vector<Spike> spikes;
  std::optional<Clipping> clipping;

  [[nodiscard]] bool empty() const { return spikes.empty() && !clipping; }
  [[nodiscard]] Spectrum removed_from(const Spectrum& spectrum) const;
  /// A condition that also leaves them out, with these names for the columns.
  [[nodiscard]] std::string added_to(const std::string& condition, std::string_view x,
                                     std::string_view y) const;
  [[nodiscard]] std::vector<Warning> warnings() const;
};

/// None, if they are so many as to be the nature of the data.
[[nodiscard]] std::vector<Spike> find_spikes(const Spectrum& spectrum);

[[nodiscard]] std::optional<Clipping> find_clipping(const Spectrum& spectrum,
                                                    PeakDirection direction);

}  // namespace talweg::peak_search
