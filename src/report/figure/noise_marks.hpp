// What the picture of a fit shows of its noise: errors in x, a histogram, and scaled residuals.
#pragma once

#include <span>
#include <vector>

#include "fit/predict/fitted.hpp"
#include "talweg/figure.hpp"

namespace talweg::picture {

/// Whether the rows are the bins of a histogram of events.
[[nodiscard]] bool is_histogram(const FittedRows& rows);

/// Those bins, filled, and their outline.
void add_histogram(const FittedRows& rows, Panel& panel);

/// A level bar through each point, for its error in x.
[[nodiscard]] Series level_bars(const FittedRows& rows, std::span<const double> x, Color color);

/// Each residual over its standard deviation, or times the root of its weight.
[[nodiscard]] std::vector<double> standardized_residuals(const FittedRows& rows);

}  // namespace talweg::picture
