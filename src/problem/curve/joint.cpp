// A fit as blocks of rows, which may share parameters.
#include "problem/curve/joint.hpp"

#include <algorithm>
#include <cassert>

#include "core/threads.hpp"
#include "problem/curve/residuals.hpp"

namespace talweg {
namespace {

// Holds no evaluator between calls, so that the memory of one serves all blocks and stays in cache.
class TransientResiduals final : public squares::Residuals {
 public:
  explicit TransientResiduals(const FitProblem& block) : block_(block) {}

  double fold(std::span<const double> point, Fold kind, std::span<double> triangle) override {
    return make_residuals(block_)->fold(point, kind, triangle);
  }
  [[nodiscard]] bool folds_edges() const override { return true; }
  [[nodiscard]] double resolution() const override { return make_residuals(block_)->resolution(); }

 private:
  const FitProblem& block_;
};

std::unique_ptr<squares::CostFunction> cost_of(const JointProblem& joint, bool quickest) {
  constexpr std::size_t most_kept = 100;
  if (joint.is_single())
    return (quickest ? make_quickest_residuals : make_residuals)(joint.blocks[0]);
  std::vector<std::unique_ptr<squares::Residuals>> residuals;
  for (const FitProblem& block : joint.blocks) {
    const bool keeps = joint.blocks.size() <= most_kept || block.prepared->callback;
    residuals.push_back(keeps ? make_residuals(block)
                              : std::make_unique<TransientResiduals>(block));
  }
  return std::make_unique<squares::BlockCost>(joint.layout, std::move(residuals), joint.threads);
}

template <class Value>
std::vector<Value> in_every_block(const squares::Layout& layout, std::span<const Value> values) {
  std::vector<Value> joint(layout.size());
  for (std::size_t k = 0; k < layout.blocks(); ++k) layout.set_part(values, k, joint);
  return joint;
}

std::vector<double> from_each_block(const JointProblem& joint,
                                    std::vector<double> FitProblem::* values) {
  std::vector<double> all(joint.layout.size());
  for (std::size_t k = 0; k < joint.blocks.size(); ++k)
    joint.layout.set_part(joint.blocks[k].*values, k, all);
  return all;
}

}  // namespace

std::size_t JointProblem::row_count() const {
  std::size_t count = 0;
  for (const FitProblem& block : blocks) count += block.row_count();
  return count;
}

std::vector<double> JointProblem::start() const {
  return from_each_block(*this, &FitProblem::slots);
}

std::vector<double> JointProblem::inside_bounds(std::span<const double> point) const {
  std::vector<double> inside(point.size());
  for (std::size_t block = 0; block < blocks.size(); ++block) {
    for (std::size_t k = 0; k < layout.width(); ++k) {
      const std::size_t i = layout.place(block, k);
      inside[i] = std::clamp(point[i], blocks[block].lower[k], blocks[block].upper[k]);
    }
  }
  return inside;
}

std::vector<FitProblem> JointProblem::pinned(std::size_t slot, double value) const {
  assert(is_single() || shared[slot] != 0);
  return map([&](std::size_t k) {
    FitProblem view = view_of(blocks[k]);
    view.lower[slot] = view.upper[slot] = value;
    return view;
  });
}

std::vector<squares::Solution> JointProblem::split(const squares::Solution& solution) const {
  std::vector<squares::Solution> parts(blocks.size());
  parallel_for(blocks.size(), threads, [&](std::size_t k, std::size_t) {
    std::vector<double> point = layout.part_of(solution.point, k);
    const double cost = Posed(blocks[k]).cost_at(point);
    parts[k] = {solution.status,
                std::move(point),
                cost,
                solution.noise,
                solution.iterations,
                solution.evaluations,
                solution.determination.of_block(k)};
  });
  return parts;
}

Posed::Posed(const JointProblem& joint, bool quickest) : Posed(joint, cost_of(joint, quickest)) {}

Posed::Posed(const JointProblem& joint, std::vector<std::unique_ptr<squares::Residuals>> residuals)
    : Posed(joint, std::make_unique<squares::BlockCost>(joint.layout, std::move(residuals),
                                                        joint.threads)) {}

Posed::Posed(const JointProblem& joint, std::unique_ptr<squares::CostFunction> cost)
    : cost_(std::move(cost)), problem(joint.blocks[0].with(*cost_)) {
  if (joint.is_single()) return;
  problem.lower = lower_ = from_each_block(joint, &FitProblem::lower);
  problem.upper = upper_ = from_each_block(joint, &FitProblem::upper);
  problem.linear = linear_ = in_every_block(joint.layout, problem.linear);
  problem.amplitudes = amplitudes_ = in_every_block(joint.layout, problem.amplitudes);
  problem.rows = joint.row_count();
  for (const FitProblem& block : joint.blocks.subspan(1))
    problem.data_squared += block.data_squared;
}

double Posed::cost_at(std::span<const double> point) const {
  return cost_->make_model(point.size())->evaluate(point, Fold::edges);
}

}  // namespace talweg
