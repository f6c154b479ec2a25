// An objective with its bounds and constraints, set up for the solvers. This is what a Problem
// holds.
#pragma once

#include <memory>

#include "problem/objective/smoothing.hpp"
#include "problem/objective/statement.hpp"
#include "solve/global/global.hpp"

namespace talweg {

class ObjectiveProblem {
 public:
  using In = linalg::In;

  ObjectiveProblem(const Function& objective, MinimizeOptions options, Goal goal);

  [[nodiscard]] MinimizeResult solve(In start);

  /// The solvers always minimize: for `Goal::maximize` they see the objective negated.
  [[nodiscard]] descent::Task task() const {
    if (smoothing_) smoothing_->set_width(0);
    return {*objective_, statement.box, structure_, constraints_.get(), limits_};
  }
  [[nodiscard]] double sign() const { return goal_ == Goal::maximize ? -1 : 1; }
  /// The objective as it was written, if it is a graph.
  [[nodiscard]] std::optional<NodeId> root() const { return root_; }
  /// The first hundred variables that do not have both bounds.
  [[nodiscard]] std::vector<std::string> lacking_bounds() const;

  MinimizeOptions options;
  Statement statement;

 private:
  // problem.cpp
  struct Part;
  std::vector<Part> read_constraints();
  void build(const Function& objective, std::vector<Part>& parts);
  void add_constraints(std::vector<Part>& parts, std::span<const NodeId> roots);
  [[nodiscard]] bool finite_at(In x) const;

  // solve.cpp
  [[nodiscard]] descent::Settings settings();
  [[nodiscard]] descent::Outcome solve_locally(const descent::Task& whole, In start,
                                               const descent::Settings& settings,
                                               descent::Progress& progress) const;
  [[nodiscard]] descent::GlobalOutcome search(In start, descent::Settings settings,
                                              descent::Progress& progress) const;
  [[nodiscard]] MinimizeResult cut_short(const descent::Meter& meter, descent::Outcome outcome,
                                         MinimizeResult result);

  // findings.cpp
  void describe(descent::Outcome outcome, MinimizeResult& result);
  void add_warnings(const descent::Outcome& outcome, MinimizeResult& result) const;
  void add_constraint_states(const descent::Outcome& outcome, MinimizeResult& result) const;
  void add_curvature(const descent::Outcome& outcome, MinimizeResult& result);
  void add_errors(In inverse, double errordef, const descent::Outcome& outcome,
                  MinimizeResult& result);
  [[nodiscard]] std::optional<double> choose_errordef(MinimizeResult& result) const;

  // intervals.cpp
  void add_intervals(MinimizeResult& result);
  void add_interval(const Parameter& quantity, double errordef, Estimate& estimate,
                    MinimizeResult& result);

  Goal goal_;
  std::string formula_;
  std::optional<NodeId> root_;
  descent::Structure structure_;
  std::unique_ptr<GraphSmoothing> smoothing_;
  std::unique_ptr<descent::Evaluator> objective_;
  std::shared_ptr<descent::VectorEvaluator> constraints_;
  std::vector<Interval> limits_;
  std::vector<std::string> constraint_texts_;
  std::unique_ptr<descent::Minibatches> minibatches_;
};

}  // namespace talweg
