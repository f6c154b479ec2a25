// Choosing parameters so that a uniform node, such as 2·s² or exp(k), takes a wanted value.
#pragma once

#include <utility>
#include <vector>

#include "start/probe.hpp"

namespace talweg::start {

class Inverter {
 public:
  /// Its arguments must outlive it.
  Inverter(const FitProblem& sample, Probe& probe, Random& random);

  /// Chooses open parameters of the node so that it has this value, or its negative if
  /// `either_sign`. It leaves open those that cannot set the node's size.
  void solve(NodeId id, double value, bool either_sign);
  /// The node's values, once any parameters of it that are open have been guessed.
  const Probe::Values& settled(NodeId id);
  /// Gives a value to a parameter that nothing gives a unit to, most often a fraction or a ratio.
  void guess(std::size_t parameter);
  /// The parameters guessed since the last call.
  [[nodiscard]] std::vector<std::size_t> take_guessed() { return std::exchange(guessed_, {}); }

  [[nodiscard]] double draw_exponent();
  /// Whether some parameter can give the node any size.
  [[nodiscard]] bool is_scalable(NodeId id) const { return scalable_[id] != 0; }

 private:
  void assign(std::size_t parameter, double value);
  double value_beside(NodeId known, NodeId wanted);
  double with_usual_sign(double value);
  void invert(NodeId id, double value, bool either_sign);
  void invert_sum(const Node& node, double value);
  void invert_product(const Node& node, double value, bool either_sign);

  const FitProblem& sample_;
  const Graph& graph_;
  Probe& probe_;
  Random& random_;
  std::vector<char> scalable_;
  std::vector<std::size_t> guessed_;
  /// How many more nodes this solve may visit: paths through a graph can far outnumber its nodes.
  int visits_left_ = 0;
};

}  // namespace talweg::start
