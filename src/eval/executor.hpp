// The interface through which a program's instructions are run over a block of rows.
#pragma once

#include <cstddef>

#include "core/simd_target.hpp"
#include "eval/instruction.hpp"

namespace talweg {

/// A Machine runs this until its program has native code (native.hpp). Threads share it.
class Executor {
 public:
  /// The number of doubles in each vector of the memory.
  const std::size_t lanes;

  /// Runs a whole Stage::uniform or Pass::instructions over the first `vectors` of each slot. A
  /// slot that the pass does not store, sum or fold need not be written.
  ///
  /// If `zero_wins`, zero times anything and zero over anything are zero: the limit that a
  /// derivative needs at, say, log(0).
  virtual void run(const Instruction* instructions, std::size_t count, double* memory,
                   std::size_t vectors, bool zero_wins) const = 0;

 protected:
  constexpr explicit Executor(std::size_t lanes) : lanes(lanes) {}
  ~Executor() = default;
};

// The block interpreter, which runs any program on any processor.
TALWEG_DECLARE_SIMD(Executor, interpreter)

}  // namespace talweg
