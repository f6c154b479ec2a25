// Filling in a batch's result. Threads may store different fits at once.
#pragma once

#include <cstddef>
#include <mutex>
#include <span>
#include <string>

#include "batch/plan.hpp"

namespace talweg::batch {

class Maps {
 public:
  /// Until it is stored, a fit is `interrupted` and has no values.
  Maps(const Plan& plan, std::size_t fits, int threads);

  /// From a verified FitRecord, of the fit at `place` in the block. The covariance is `variance`
  /// times the inverse of JᵀJ.
  void store(std::size_t fit, const double* record, double variance, const FitBlock& block,
             std::size_t place);
  void store(std::size_t fit, const FitResult& single);
  void add_note(std::size_t fit, std::uint8_t note) { result_.notes[fit] |= note; }
  void store_masked(std::size_t fit);
  void store_refusal(std::size_t fit, std::string_view reason);

  /// Adds the warnings, and gives the result away.
  [[nodiscard]] BatchResult finish();

 private:
  void store_computed(std::size_t fit, std::span<const double> slots, const double* inverse,
                      double variance);

  const Plan& plan_;
  BatchResult result_;
  std::mutex refusal_mutex_;
  std::size_t first_refused_ = -1;
  std::string refusal_;
};

}  // namespace talweg::batch
