// Some fits of a batch as a block, with their points chosen and their masks applied.
#pragma once

#include <span>
#include <vector>

#include "batch/plan.hpp"

namespace talweg::batch {

/// For one thread. It copies only what it cannot use as it lies.
class Gatherer {
 public:
  explicit Gatherer(const Plan& plan) : plan_(plan) {}

  /// `fits` are in rising order. The block lasts until the next call.
  FitBlock& gather(const BatchData& data, std::span<const std::size_t> fits);

  /// Whether the fit at this place in the block, which used `rows`, lacked some that it wanted.
  [[nodiscard]] bool lacks_rows(std::size_t place, std::size_t rows) const;

 private:
  void gather_column(std::size_t index, const Numbers& numbers, bool copy);
  void gather_slots();
  void leave_out_unwanted(std::span<double> response);
  void compute_response();

  const Plan& plan_;
  const BatchData* data_ = nullptr;
  std::span<const std::size_t> fits_;
  bool unbroken_ = false;
  FitBlock block_;
  std::vector<std::vector<double>> columns_;
  std::vector<std::vector<double>> slots_;
  /// For each fit, how many points its mask, range or condition left out. Empty if none did.
  std::vector<std::size_t> unwanted_;
};

/// The columns of the fit at one place in a block, as doubles in `storage` or where they lie.
[[nodiscard]] std::vector<const double*> columns_at(const FitBlock& block, std::size_t place,
                                                    std::vector<std::vector<double>>& storage);

}  // namespace talweg::batch
