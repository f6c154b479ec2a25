// A finished fit whose formulas may read the values of particular groups, as `ec50[A]/ec50[B]`
// does. Each such value is linked to a further parameter that all blocks share. A formula is then a
// function of one block's parameters like any other, and the time stays linear in the blocks.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "fit/constraints/restrictions.hpp"
#include "fit/inference/pooled.hpp"

namespace talweg {

class LinkedFit {
 public:
  /// It links what the options' derived quantities name, and `names`, each of which is a
  /// `name[GROUP]`. The fit must outlive it.
  LinkedFit(const PooledFit& fit, const FitOptions& options, std::span<const std::string> names);

  /// The parameters, the derived quantities and each `name[GROUP]`, at the slots of `joint()`.
  [[nodiscard]] Quantities& quantities() { return *quantities_; }
  /// The problem with its further parameters. It describes points, but has no rows.
  [[nodiscard]] JointProblem joint() const { return {wide_blocks_, shared_, 1}; }
  [[nodiscard]] Coupling coupling(std::span<const double> weights = {}) const {
    return {fit_.blocks, links_, weights};
  }

  /// A point of the pooled fit as one of `joint()`, and a block's own values at such a point.
  [[nodiscard]] std::vector<double> widened(std::span<const double> point) const;
  [[nodiscard]] std::vector<double> own_point(std::span<const double> wide,
                                              std::size_t block) const;

  /// The best fit that meets some equations besides the options' constraints, from a point of
  /// `joint()`. Its cost includes any penalty, and each block's has its weight if there are any.
  [[nodiscard]] squares::Solution solve(std::span<const std::string> equations,
                                        std::span<const double> start,
                                        std::span<const double> weights);

 private:
  [[nodiscard]] NodeId value_in_group(const std::string& spelt, PreparedModel& space);
  void make_room_for_links(PreparedModel& space) const;
  void widen_blocks(const std::shared_ptr<const PreparedModel>& space);
  [[nodiscard]] std::vector<double> slots_of_block(std::size_t block) const;

  const PooledFit& fit_;
  /// Only what bears on a refit.
  FitOptions options_;
  /// The model of a block that has the most slots.
  const PreparedModel& model_;
  std::vector<Coupling::Link> links_;
  std::vector<FitProblem> wide_blocks_;
  std::vector<char> shared_;
  std::optional<Quantities> quantities_;
};

}  // namespace talweg
