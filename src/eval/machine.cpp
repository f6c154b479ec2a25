// The memory in which one thread runs a program, and the loop over blocks of rows.
#include "eval/machine.hpp"

#include <algorithm>
#include <array>
#include <bit>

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

// From `presence_of_first(count)` on, so many numbers are 0 and those after them negative.
const double* presence_of_first(std::size_t count) {
  constexpr std::size_t most_lanes = 8;
  static constexpr auto table = [] {
    std::array<double, (slot_vectors + 1) * most_lanes> numbers = {};
    std::fill(numbers.end() - most_lanes, numbers.end(), -1.0);
    return numbers;
  }();
  return &table[slot_vectors * most_lanes - count];
}

std::size_t most_loads(const Program& program) {
  std::size_t most = 0;
  for (const Stage& stage : program.stages) {
    for (const Pass& pass : stage.passes) most = std::max(most, pass.loads.size());
  }
  return most;
}

std::size_t vector_count(const Program& program) {
  return program.slot(program.slots) + triangle_size(program.fold_factors.size()) + 1;
}

}  // namespace

Machine::Machine(const Program& program)
    : program_(&program),
      executor_(&interpreter()),
      memory_(vector_count(program) * lanes() + most_loads(program)),
      sources_(reinterpret_cast<const double**>(at(vector_count(program)))) {
  for (const auto [place, value] : program.constants) set(place, value);
}

void Machine::run(const Stage& stage, bool zero_wins) const {
  if (stage.uniform.empty()) return;
  const NativeCode code = zero_wins ? nullptr : native_code(*program_, stage, lanes());
  if (code == nullptr) return run(stage.uniform, 1, zero_wins);
  const Block block = {.memory = memory_.data()};
  code(&block);
}

NativeCode Machine::code_for(const Pass& pass, const Folder* folder, bool masked,
                             std::size_t vectors) const {
  const NativeForm form = {pass.folds ? folder->products() : Products::none,
                           masked && (pass.folds || !pass.sums.empty())};
  return native_code(*program_, pass, form, lanes(), vectors);
}

bool Machine::run_block(const Pass& pass, NativeCode code, std::size_t count,
                        const double* presence, Folder* folder, bool zero_wins) const {
  const std::size_t vectors = (count + lanes() - 1) >> std::countr_zero(lanes());
  if (code != nullptr) {
    const bool folds = pass.folds && folder->products() != Products::none;
    if (folds) folder->open();
    const Block block = {memory_.data(), vectors, sources_,
                         presence != nullptr ? presence : presence_of_first(count)};
    code(&block);
    return pass.folds && !folds;
  }
  for (std::size_t k = 0; k < pass.loads.size(); ++k) {
    const Place place = pass.loads[k].place;
    if (sources_[k] != at(place)) load(place, sources_[k], 1, count);
  }
  run(pass.instructions, vectors, zero_wins);
  const auto present = [&](Place place) {
    if (presence != nullptr) reductions_->leave_out(at(place), presence, vectors);
    return at(place);
  };
  for (const RowSum& sum : pass.sums) reductions_->add_up(present(sum.term), count, at(sum.total));
  for (std::size_t j = 0; pass.folds && j < program_->fold_factors.size(); ++j)
    present(program_->slot(j));
  return pass.folds;
}

void Machine::sweep(const Pass& pass, const Arrays& arrays, std::size_t first_row,
                    std::size_t end_row, Folder* folder, bool zero_wins) const {
  const std::size_t block_rows = block_vectors * lanes();
  for (const RowSum& sum : pass.sums) set(sum.total, 0);
  NativeCode code = nullptr;
  for (std::size_t row = first_row; row < end_row; row += block_rows) {
    if (pass.folds && folder->gives_up()) return;
    const std::size_t count = std::min(block_rows, end_row - row);
    const bool ragged = (count & (lanes() - 1)) != 0;
    if ((ragged || row == first_row) && !zero_wins)
      code = code_for(pass, folder, ragged, (end_row - row) / lanes());
    const auto first = static_cast<std::ptrdiff_t>(row);
    for (std::size_t k = 0; k < pass.loads.size(); ++k) {
      const Transfer& in = pass.loads[k];
      const double* rows = at(in.place);
      if (in.map != nullptr) {
        double* const slot = at(in.place);
        in.map->gather(arrays.source_of(in), row, {slot, count});
        std::fill_n(slot + count, -count & (lanes() - 1), slot[count - 1]);
      } else if (in.stride != 1 || ragged) {
        load(in.place, arrays.source_of(in) + first * in.stride, in.stride, count);
      } else {
        rows = arrays.source_of(in) + first;
      }
      set_source(k, rows);
    }
    const bool unfolded = run_block(pass, code, count, nullptr, folder, zero_wins);
    for (const Transfer& out : pass.stores) store_rows(out, arrays, at(out.place), first, count);
    if (unfolded) folder->add(slot(0), count);
  }
}

}  // namespace talweg
