// The memory in which one thread runs a program, and the loop over blocks of rows.
#include "eval/machine.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "eval/records.hpp"
#include "kernel/triangle.hpp"

namespace talweg {
namespace {

// Those of the first of these transfers, and of as many more as move the next numbers of one array
// by the same map.
Records records_of(const Machine& machine, std::span<const Transfer> transfers, std::size_t row,
                   std::size_t count) {
  const Transfer& first = transfers.front();
  const bool has_offset = first.array == Transfer::parameters || first.array == Transfer::scatter;
  Records records = {&first.map->rows()[row], first.map->gaps() > 0, count, 0, {}};
  for (const Transfer& next :
       transfers.first(has_offset ? std::min(transfers.size(), Records::widest) : 1)) {
    if (next.map != first.map || next.array != first.array ||
        std::cmp_not_equal(next.index - first.index, records.width))
      break;
    records.slots[records.width++] = machine.at(next.place);
  }
  return records;
}

// Each of these two makes transfer k, and perhaps more. It returns how many it made.
std::size_t load_rows(const Machine& machine, std::span<const Transfer> loads, std::size_t k,
                      const Arrays& arrays, std::ptrdiff_t first, std::size_t count) {
  const Transfer& load = loads[k];
  const double* source = arrays.source_of(load);
  if (load.map != nullptr) {
    const Records records = records_of(machine, loads.subspan(k), first, count);
    record_kernels().gather(source, records);
    for (std::size_t j = 0; j < records.width; ++j) machine.set_source(k + j, records.slots[j]);
    return records.width;
  }
  const bool in_place = load.stride == 1 && (count & (machine.lanes() - 1)) == 0;
  if (!in_place) machine.load(load.place, source + first * load.stride, load.stride, count);
  machine.set_source(k, in_place ? source + first : machine.at(load.place));
  return 1;
}

std::size_t store_rows(const Machine& machine, std::span<const Transfer> stores, std::size_t k,
                       const Arrays& arrays, std::ptrdiff_t first, std::size_t count) {
  const Transfer& store = stores[k];
  const double* slot = machine.at(store.place);
  if (store.map != nullptr) {
    const Records records = records_of(machine, stores.subspan(k), first, count);
    const bool is_output = store.array == Transfer::scatter;
    record_kernels().scatter(is_output ? arrays.scatter + store.index : arrays.kept[store.index],
                             records);
    return records.width;
  }
  if (store.array == Transfer::scatter) {
    transfers().scatter(slot, arrays.scatter + store.index + first * store.stride, store.stride,
                        count);
  } else {
    std::copy_n(
        slot, count,
        (store.array == Transfer::kept ? arrays.kept : arrays.outputs)[store.index] + first);
  }
  return 1;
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
    for (std::size_t k = 0; k < pass.loads.size();)
      k += load_rows(*this, pass.loads, k, arrays, first, count);
    const bool unfolded = run_block(pass, code, count, nullptr, folder, zero_wins);
    for (std::size_t k = 0; k < pass.stores.size();)
      k += store_rows(*this, pass.stores, k, arrays, first, count);
    if (unfolded) folder->add(slot(0), count);
  }
}

}  // namespace talweg
