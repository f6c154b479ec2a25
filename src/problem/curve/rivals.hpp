// Dividing one set of options among the models that are compared.
#pragma once

#include <span>

#include "talweg/fit.hpp"

namespace talweg {

/// The options without `versus`, and without what they say of names that only other models have.
[[nodiscard]] FitOptions options_among(const Model& model, std::span<const Model> others,
                                       FitOptions options);

/// The same, where the others are those of `versus`.
[[nodiscard]] FitOptions without_rivals(const Model& model, const FitOptions& options);

}  // namespace talweg
