// A call that can also serve a batch, with another fit in each SIMD lane.
#pragma once

#include "expr/call.hpp"

namespace talweg {

class LaneCall : public Call {
 public:
  using Call::Call;

  /// As `run`, where each entry of the operands and of `out` is a vector of so many lanes. No
  /// lane's result depends on another's.
  virtual void run_in_lanes(const Operands& in, std::span<double> out, std::size_t lanes) const = 0;
};

}  // namespace talweg
