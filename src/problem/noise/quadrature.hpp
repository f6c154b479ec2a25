// Adaptive integration of a function that changes a little from one call to the next.
#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

namespace talweg {

/// Each panel has the Clenshaw-Curtis rule of 17 points, and is halved while that differs from the
/// rule of 9. The panels are kept for the next call.
class Quadrature {
 public:
  /// Writes some functions at each x, one function after another.
  using Integrand = std::function<void(std::span<const double> x, std::span<double> table)>;

  /// The first panels lie between the `edges`. There is a function for each entry of `controlled`,
  /// which marks those that must be accurate.
  Quadrature(std::vector<double> edges, std::vector<char> controlled);

  /// Chooses the nodes, and evaluates the functions there. The rules take in the ends of their
  /// panels, and each of the `breaks` is an end, so a peak there is found however narrow it is.
  /// Returns false if a controlled function has no finite integral.
  [[nodiscard]] bool adapt(const Integrand& integrand, std::span<const double> breaks);

  [[nodiscard]] std::span<const double> edges() const { return edges_; }
  [[nodiscard]] std::span<const double> weights() const { return weights_; }
  /// The functions at the nodes, for the caller to read or overwrite.
  [[nodiscard]] std::span<double> table() { return table_; }
  [[nodiscard]] std::span<double> column(std::size_t k) {
    return table().subspan(k * nodes_.size(), nodes_.size());
  }

 private:
  void place_nodes(std::span<const double> breaks);
  [[nodiscard]] double measure_errors();

  std::vector<double> first_edges_;
  std::vector<char> controlled_;
  /// Without the breaks, and with them.
  std::vector<double> kept_edges_;
  std::vector<double> edges_;
  /// Once there are more kept edges than this, the next call begins afresh.
  std::size_t most_kept_ = 0;
  std::vector<double> nodes_;
  std::vector<double> weights_;
  std::vector<double> table_;
  /// For each panel, as a share of the whole integral of the absolute value.
  std::vector<double> errors_;
};

}  // namespace talweg
