// The last steps that every figure takes, and the arrangement of several panels.
#pragma once

#include <cstddef>
#include <span>

#include "talweg/figure.hpp"

namespace talweg::picture {

/// The most places that a figure has. Further groups or parameters are left out, with a note.
inline constexpr std::size_t most_places = 36;

/// The panels in each place: one, and those attached beneath it.
[[nodiscard]] std::vector<std::span<const Panel>> places_of(const Figure& figure);

/// Sets the columns and the size, for places of about this many inches.
void arrange(Figure& figure, double place_width, double place_height);

/// Adds a sentence to the figure's note.
void add_note(Figure& figure, const std::string& sentence);

}  // namespace talweg::picture
