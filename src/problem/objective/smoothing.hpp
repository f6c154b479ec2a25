// The widths over which a graph's kinks are rounded off.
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

}  // namespace talweg
