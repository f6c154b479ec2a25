// Finding the features that others account for.
#pragma once

#include <vector>

#include "train/cost/objective.hpp"

namespace talweg::training {

/// A feature that is, or nearly is, a sum of multiples of others.
struct Dependence {
  std::size_t feature;
  /// Those others, and the intercept if it is one of them.
  Indices partners;
  /// Whether it is so to rounding, so that the data cannot tell their coefficients apart.
  bool exact;
};

/// Whether a QR factor of the rows is worth its cost, which does not fall with their sparsity.
[[nodiscard]] bool affords_qr(const Objective& objective);

/// Whether some pages show each direction of the features about as well as all the rows do.
[[nodiscard]] bool represents_all(Objective& objective, const Pages& pages);

/// Without a penalty, it also takes each exactly dependent feature out of the free variables. A
/// wide problem is not searched, nor a penalised one unless that is cheap.
[[nodiscard]] std::vector<Dependence> find_dependences(Objective& objective);

}  // namespace talweg::training
