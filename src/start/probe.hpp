// A model evaluated at a few telling values of each column, while its parameters are being chosen.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "start/clues.hpp"

namespace talweg::start {

class Probe {
 public:
  /// The first `spots` values come from rows where the residuals peak. Then come the column's next
  /// value after the first spot, its two least, and its greatest.
  static constexpr std::size_t spots = 4;
  static constexpr std::size_t neighbour = spots;
  using Values = std::array<double, spots + 4>;

  /// The sample must outlive it.
  explicit Probe(const FitProblem& sample);

  /// Begins again at a point whose NaN entries are open: still to be chosen.
  void reset(std::span<const double> point);
  void choose_spots(const Clues& clues, Random& random);
  void assign(std::size_t parameter, double value);
  void reopen(std::size_t parameter);
  [[nodiscard]] std::span<const double> slots() const { return slots_; }

  /// The range of one of the columns; 1 if there is none.
  [[nodiscard]] double range(Random& random) const;

  /// An open parameter that the node depends on, or `closed`.
  static constexpr NodeId closed = Graph::zero;
  [[nodiscard]] NodeId open_leaf(NodeId id);
  [[nodiscard]] bool is_open(NodeId id) {
    return (reads_[id] & open_) != 0 && (slots_.size() <= bits || open_leaf(id) != closed);
  }
  /// For a node that is closed. An operation across rows gets only its rough size.
  [[nodiscard]] const Values& values(NodeId id);

 private:
  struct Column {
    NodeId id;
    std::vector<double> distinct;
    Values values;
  };
  enum State : char { unseen, complete, evaluated };

  /// Parameters share a bit if there are more of them than this.
  static constexpr std::size_t bits = 64;

  void mark_open();
  Values evaluate(const Node& node);

  const FitProblem& sample_;
  const Graph& graph_;
  std::vector<double> slots_;
  std::vector<Column> columns_;
  /// A bit for each parameter that is open; and by node, for each that it depends on.
  std::uint64_t open_ = 0;
  std::vector<std::uint64_t> reads_;
  std::vector<State> states_;
  std::vector<Values> values_;
};

}  // namespace talweg::start
