// The memory in which one thread runs a program.
//
// A uniform value is a whole vector. In a single fit its lanes are equal and rows run across the
// lanes. To run a different point in each lane instead, write the parameters' lanes through `at`,
// pass columns with the lanes interleaved, and read the accumulators without summing across them.
#pragma once

#include <cstddef>
#include <span>

#include "eval/executor.hpp"
#include "eval/fold.hpp"
#include "eval/program.hpp"
#include "eval/vectors.hpp"

namespace talweg {

/// The arrays that a pass reads and writes, by Transfer::Array.
struct Arrays {
  std::span<const double* const> columns;
  const double* parameters = nullptr;
  std::span<double* const> kept;
  std::span<double* const> outputs;
  double* scatter = nullptr;

  [[nodiscard]] const double* source_of(const Transfer& load) const {
    if (load.array == Transfer::parameters) return parameters + load.index;
    return load.array == Transfer::column ? columns[load.index] : kept[load.index];
  }
};

class Machine {
 public:
  /// The program must outlive the machine.
  explicit Machine(const Program& program);

  [[nodiscard]] std::size_t lanes() const { return executor_->lanes; }
  [[nodiscard]] double* at(Place place) const { return memory_.data() + place * lanes(); }
  /// The k-th slot. The folded columns lie in the first ones.
  [[nodiscard]] double* slot(std::size_t k) const { return at(program_->slot(k)); }
  void set(Place place, double value) const { transfers_->broadcast(at(place), value); }
  void load(Place place, const double* source, std::ptrdiff_t stride, std::size_t count) const {
    transfers_->load(at(place), source, stride, count);
  }

  /// See Executor::run.
  void run(std::span<const Instruction> instructions, std::size_t vectors, bool zero_wins) const {
    executor_->run(instructions.data(), instructions.size(), memory_.data(), vectors, zero_wins);
  }

  /// Runs the uniform instructions of one of the program's stages.
  void run(const Stage& stage, bool zero_wins) const;

  /// Says where the next block finds the rows of a pass's k-th load, as whole vectors.
  void set_source(std::size_t k, const double* rows) const { sources_[k] = rows; }
  /// The code for so many further vectors of a pass, if it has any. See `run_block`.
  [[nodiscard]] NativeCode code_for(const Pass& pass, const Folder* folder, bool masked,
                                    std::size_t vectors) const;
  /// Runs a pass over one block of its sources, but for its stores. It leaves out the rows beyond
  /// `count`, and those that are negative in `presence`, which may be null. With either of those,
  /// the `code` is masked; with no code, the interpreter runs. Returns whether the columns have yet
  /// to be given to the folder.
  bool run_block(const Pass& pass, NativeCode code, std::size_t count, const double* presence,
                 Folder* folder, bool zero_wins) const;

  /// Runs a pass over some rows. Each sum is left at its place, still spread across the lanes.
  void sweep(const Pass& pass, const Arrays& arrays, std::size_t first_row, std::size_t end_row,
             Folder* folder, bool zero_wins) const;

  /// A vector for each entry of the folded triangle.
  [[nodiscard]] double* accumulators() const { return slot(program_->slots); }

 private:
  const Program* program_;
  const Executor* executor_;
  const Transfers* transfers_ = &transfers();
  const Reductions* reductions_ = &reductions();
  AlignedDoubles memory_;
  /// In `memory_`, after the accumulators.
  const double** sources_;
};

}  // namespace talweg
