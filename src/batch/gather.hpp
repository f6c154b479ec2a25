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
/// only the columns that it changes.
class Gatherer {
 public:
  explicit Gatherer(const Plan& plan) : plan_(plan) {}

  /// `fits` are in rising order. The block lasts until the next call.
  FitBlock& gather(const Part& part, std::span<const std::size_t> fits);
  /// Leaves the block's starts to the examples: all of them, or those that the fits share.
  void follow(const ExampleTable& examples, bool for_all);
  [[nodiscard]] const FitBlock& block() const { return block_; }

  /// One fit's response, on the host. It lasts until the next call.
  [[nodiscard]] std::span<const double> response_at(std::size_t place);
  /// Whether a fit that used `rows` lacked some that it wanted.
  [[nodiscard]] bool lacks_rows(std::size_t place, std::size_t rows);
  /// Whether a fit's neighbouring rows are not neighbours in some predictor.
  [[nodiscard]] bool is_scattered(std::size_t place) const {
    return shares_scattered_ || (has_own_predictor_ && any_scattered(place));
  }
  [[nodiscard]] bool may_be_scattered() const { return shares_scattered_ || has_own_predictor_; }

 private:
  void gather_column(const Part& part, std::size_t index);
  void leave_out_unwanted(const Part& part);
  void compute_response();
  [[nodiscard]] bool any_scattered(std::size_t place) const;

  const Plan& plan_;
  FitBlock block_;
  std::vector<std::vector<double>> copies_{plan_.names.size() + 1};
  std::vector<std::vector<double>> slot_copies_{plan_.slots.size()};
  std::vector<std::size_t> fits_;
  std::vector<double> fetched_;
  std::vector<double> widened_;
  /// For each fit, how many points its mask, range or condition left out. Empty if none can.
  std::vector<std::size_t> unwanted_;
  bool has_own_predictor_ = false;
  bool shares_scattered_ = false;
};

}  // namespace talweg::batch
