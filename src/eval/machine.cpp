// The memory in which one thread runs a program, and the loop over blocks of rows.
#include "eval/machine.hpp"

#include <algorithm>

#include "kernel/triangle.hpp"

namespace talweg {
namespace {

void store_rows(const Transfer& store, const Arrays& arrays, const double* slot,
                std::ptrdiff_t first, std::size_t count) {
  if (store.map != nullptr) {
    const bool is_output = store.array == Transfer::scatter;
    store.map->scatter({slot, count}, first,
                       is_output ? arrays.scatter + store.index : arrays.kept[store.index]);
  } else if (store.array == Transfer::scatter) {
    transfers().scatter(slot, arrays.scatter + store.index + first * store.stride, store.stride,
                        count);
  } else {
    std::copy_n(
        slot, count,
        (store.array == Transfer::kept ? arrays.kept : arrays.outputs)[store.index] + first);
  }
}

}  // namespace

Machine::Machine(const Program& program)
    : program_(&program),
      executor_(&interpreter()),  // The one place where an executor is chosen.
      memory_((program.slot(program.slots) + triangle_size(program.fold_factors.size()) + 1) *
              lanes()) {
  for (const auto [place, value] : program.constants) set(place, value);
}

void Machine::sweep(const Pass& pass, const Arrays& arrays, std::size_t first_row,
                    std::size_t end_row, Folder* folder, bool zero_wins) const {
  const std::size_t block_rows = block_vectors * lanes();
  for (const RowSum& sum : pass.sums) set(sum.total, 0);
  for (std::size_t row = first_row; row < end_row; row += block_rows) {
    if (pass.folds && folder->gives_up()) return;
    const std::size_t count = std::min(block_rows, end_row - row);
    const auto first = static_cast<std::ptrdiff_t>(row);
    const std::size_t vectors =
        count == block_rows ? block_vectors : (count + lanes() - 1) / lanes();
    for (const Transfer& in : pass.loads) {
      if (in.map == nullptr) {
        load(in.place, arrays.source_of(in) + first * in.stride, in.stride, count);
        continue;
      }
      double* slot = at(in.place);
      in.map->gather(arrays.source_of(in), row, {slot, count});
      std::fill(slot + count, slot + vectors * lanes(), slot[count - 1]);
    }
    run(pass.instructions, vectors, zero_wins);
    for (const Transfer& out : pass.stores) store_rows(out, arrays, at(out.place), first, count);
    for (const RowSum& sum : pass.sums) reductions_->add_up(at(sum.term), count, at(sum.total));
    if (pass.folds) folder->add(slot(0), count);
  }
}

}  // namespace talweg
