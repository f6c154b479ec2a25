// A partial assignment of values to parameters. It evaluates the nodes whose parameters are all
// chosen, and chooses others so that a uniform node, such as 2·s² or exp(k), takes a wanted value.
#pragma once

#include <array>
#include <boost/dynamic_bitset.hpp>
#include <span>
#include <vector>

#include "start/features.hpp"

namespace talweg::start {

class Assignment {
 public:
  /// A node is evaluated at a few values of each column. The first `spots` come from rows where the
  /// residuals peak. Then come the next value after the first spot, the two least and the greatest.
  static constexpr std::size_t spots = 4;
  static constexpr std::size_t neighbour = spots;
  using Values = std::array<double, spots + 4>;

  /// Its arguments must outlive it. `nodes` are those of the curve, operands first.
  Assignment(const FitProblem& sample, std::span<const NodeId> nodes, Random& random);

  /// Begins again at a point whose NaN entries are open: still to be chosen.
  void reset(std::span<const double> point);
  void choose_spots(const Features& features);
  void reopen(std::size_t parameter);
  [[nodiscard]] std::span<const double> slots() const { return slots_; }
  [[nodiscard]] bool is_open(NodeId id) const { return reads_[id].intersects(open_); }
  /// Whether some parameter can give the node any size.
  [[nodiscard]] bool is_scalable(NodeId id) const { return scalable_[id] != 0; }

  /// Any open parameters of the node are guessed first. An operation across rows gets only its
  /// rough size.
  const Values& values(NodeId id);
  /// Gives a value to a parameter that nothing gives a unit to: a fraction or a ratio.
  void guess(std::size_t parameter);
  /// Chooses open parameters of the node so that it has this value, or its negative if
  /// `either_sign`. It leaves open those that cannot set the node's size.
  void solve(NodeId id, double value, bool either_sign = false);
  [[nodiscard]] double draw_exponent();

 private:
  struct Column {
    NodeId id;
    std::vector<double> distinct;
    Values values;
  };

  [[nodiscard]] bool can_scale(const Node& node) const;
  void assign(std::size_t parameter, double value);
  Values evaluate(const Node& node);
  double with_usual_sign(double value);
  void invert(NodeId id, double value, bool either_sign);
  void invert_sum(const Node& node, double value);
  void invert_product(const Node& node, double value, bool either_sign);

  const FitProblem& sample_;
  const Graph& graph_;
  Random& random_;
  std::vector<double> slots_;
  std::vector<Column> columns_;
  /// A bit for each slot that is open; and by node, for each that it depends on.
  boost::dynamic_bitset<> open_;
  std::vector<boost::dynamic_bitset<>> reads_;
  std::vector<char> scalable_;
  std::vector<char> evaluated_;
  std::vector<Values> values_;
  /// How many more nodes this solve may visit: paths through a graph can far outnumber its nodes.
  int visits_left_ = 0;
};

}  // namespace talweg::start
