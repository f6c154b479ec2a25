// A fit as blocks of rows, which may share parameters. Each block has a model, rows and a noise
// model of its own, so it can be a group, a data set or a response. A single fit is one block.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "problem/curve/problem.hpp"
#include "solve/squares/block_model.hpp"

namespace talweg {

/// It looks at the blocks, which have the same free parameters and loss.
struct JointProblem {
  JointProblem(const FitProblem& single) : JointProblem({&single, 1}, {}, 1) {}
  /// `shared` marks the free parameters that have one value in all blocks. `threads` work on
  /// different blocks.
  JointProblem(std::span<const FitProblem> blocks, std::span<const char> shared, int threads)
      : blocks(blocks),
        shared(shared),
        threads(threads),
        layout(blocks.size(), blocks[0].lower.size(), shared) {}

  [[nodiscard]] bool is_single() const { return blocks.size() == 1; }
  [[nodiscard]] std::size_t row_count() const;
  /// The user's start, as a joint point.
  [[nodiscard]] std::vector<double> start() const;
  [[nodiscard]] std::vector<double> inside_bounds(std::span<const double> point) const;
  [[nodiscard]] std::vector<double> slots_at(std::span<const double> point,
                                             std::size_t block) const {
    return blocks[block].slots_at(layout.part_of(point, block));
  }

  /// `alter(k)` for each block, and the same problem on such blocks.
  template <class Alter>
  [[nodiscard]] std::vector<FitProblem> map(Alter alter) const {
    std::vector<FitProblem> altered;
    altered.reserve(blocks.size());
    for (std::size_t k = 0; k < blocks.size(); ++k) altered.push_back(alter(k));
    return altered;
  }
  [[nodiscard]] JointProblem on(std::span<const FitProblem> others) const {
    return {others, shared, threads};
  }
  /// Views whose bounds hold a shared parameter, or one of a single fit, at a value.
  [[nodiscard]] std::vector<FitProblem> pinned(std::size_t slot, double value) const;

  /// Each block's point, its cost without any penalty, and what all the data determine about it.
  [[nodiscard]] std::vector<squares::Solution> split(const squares::Solution& solution) const;

  std::span<const FitProblem> blocks;
  std::span<const char> shared;
  int threads;
  squares::Layout layout;
};

/// A joint problem as the solver sees it, for one thread. The blocks must outlive it.
class Posed {
 public:
  /// If `quickest`, a single fit has the curvature of `make_quickest_residuals`.
  explicit Posed(const JointProblem& joint, bool quickest = false);
  /// With other residuals for each of several blocks.
  Posed(const JointProblem& joint, std::vector<std::unique_ptr<squares::Residuals>> residuals);

  /// NaN if it or a derivative is not finite.
  [[nodiscard]] double cost_at(std::span<const double> point) const;

 private:
  Posed(const JointProblem& joint, std::unique_ptr<squares::CostFunction> cost);

  std::unique_ptr<squares::CostFunction> cost_;
  /// Empty for a single fit, which lends its own.
  std::vector<double> lower_;
  std::vector<double> upper_;
  std::vector<char> linear_;
  std::vector<char> amplitudes_;

 public:
  squares::Problem problem;
};

}  // namespace talweg
