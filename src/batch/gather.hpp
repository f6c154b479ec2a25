// Taking fits out of a batch's arrays: one as the data of a single fit, or several as a block.
#pragma once

#include <span>
#include <vector>

#include "batch/plan.hpp"

namespace talweg::batch {

/// One fit's columns as doubles, with its masked points made missing.
class Curve {
 public:
  Curve(const Plan& plan, const Part& part, std::size_t fit);
  Curve(const Curve&) = delete;
  Curve& operator=(const Curve&) = delete;

  [[nodiscard]] const Data& data() const { return data_; }

 private:
  std::vector<std::vector<double>> storage_;
  Data data_;
};

/// Makes blocks, with their points chosen and their masks applied. It is for one thread, and copies
/// only what it cannot use as it lies.
class Gatherer {
 public:
  explicit Gatherer(const Plan& plan) : plan_(plan) {}

  /// `fits` are in rising order. A fit's `place` is its index among them.
  FitBlock& gather(const Part& part, std::span<const std::size_t> fits);

  /// The columns of one fit of the block, as doubles. They last until the next call.
  [[nodiscard]] std::span<const double* const> columns_at(std::size_t place);
  /// Whether a fit that used `rows` lacked some that it wanted.
  [[nodiscard]] bool lacks_rows(std::size_t place, std::size_t rows) const;
  /// Whether a fit's neighbouring rows are not neighbours in some predictor.
  [[nodiscard]] bool is_scattered(std::size_t place) const {
    return shares_scattered_ || (has_own_predictor_ && any_scattered(place));
  }
  /// The weighted squares of a fit's response about its mean, in about the units of its cost.
  [[nodiscard]] double spread_at(std::size_t place);

 private:
  void gather_column(const Part& part, std::span<const std::size_t> fits, std::size_t index);
  void leave_out_unwanted(const Part& part, std::span<const std::size_t> fits);
  void compute_response();
  [[nodiscard]] bool any_scattered(std::size_t place) const;

  const Plan& plan_;
  FitBlock block_;
  std::vector<std::vector<double>> copies_{plan_.names.size() + 1};
  std::vector<std::vector<double>> widened_{copies_.size()};
  std::vector<const double*> columns_{copies_.size()};
  /// For each fit, how many points its mask, range or condition left out. Empty if none can.
  std::vector<std::size_t> unwanted_;
  bool has_own_predictor_ = false;
  bool shares_scattered_ = false;
};

}  // namespace talweg::batch
