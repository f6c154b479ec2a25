// What some minimizers need of a graph beyond its derivatives: its kinks rounded off, or its sums
// taken over a few rows at a time.
#pragma once

#include <algorithm>
#include <memory>

#include "problem/objective/compiled.hpp"
#include "solve/local/local.hpp"

namespace talweg {

/// Owns the widths that the rounded functions read.
class GraphSmoothing final : public descent::Smoothing {
 public:
  GraphSmoothing(Tape& tape, const Rounded& rounded);

  [[nodiscard]] linalg::In widths() const { return widths_; }
  void measure(linalg::In x) override;
  void set_width(double width) override;
  [[nodiscard]] bool has_kinks() const override { return std::ranges::count(switches_, false) > 0; }
  [[nodiscard]] bool has_switches() const override {
    return std::ranges::count(switches_, true) > 0;
  }

 private:
  std::vector<bool> switches_;
  linalg::Vector units_;
  linalg::Vector widths_;
  CompiledFunctions sizes_;
};

/// Each sum is multiplied up to the whole of the data, so that a minibatch's gradient estimates the
/// full one. Refuses an objective that is not a sum over independent rows. The tape's columns must
/// outlive the result.
[[nodiscard]] std::unique_ptr<descent::Minibatches> make_minibatches(const Tape& tape, NodeId root);

}  // namespace talweg
