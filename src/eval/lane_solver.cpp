// The BlockSolver of the CPU: each SIMD lane holds a fit, and those that are done take the next
// ones together.
#include <algorithm>
#include <array>
#include <cassert>
#include <cmath>
#include <utility>

#include "eval/block_solver.hpp"
#include "eval/lane_call.hpp"
#include "eval/lane_kernels.hpp"
#include "eval/machine.hpp"

namespace talweg {
namespace {

// A program, with another fit in each lane. Its arrays have a vector for each entry.
class LaneProgram {
 public:
  LaneProgram(const Program& program, const LaneTask& task,
              const std::vector<AlignedDoubles>& columns)
      : machine(program), program_(program), task_(task), columns_(columns) {}

  void run(bool has_gaps, bool zero_wins) {
    for (const auto [place, slot] : program_.parameters)
      kernels_.copy(machine.at(place), task_.slots + slot * lanes_, 1);
    for (std::size_t k = kept_.size(); k < program_.kept.size(); ++k)
      kept_.emplace_back(length_of(program_.kept[k]) * lanes_);
    for (const std::size_t column : program_.accumulated) std::ranges::fill(kept_[column], 0);
    for (const Stage& stage : program_.stages) {
      machine.run(stage, zero_wins);
      for (const Pass& pass : stage.passes) run_pass(pass, has_gaps, zero_wins);
      for (const Crossing& crossing : stage.crossings) run_call(crossing);
    }
  }

  Machine machine;

 private:
  [[nodiscard]] std::size_t length_of(Extent extent) const {
    return extent == data_rows ? task_.points : extent;
  }

  [[nodiscard]] const double* array_of(const Transfer& load) const {
    return load.array == Transfer::kept ? kept_[load.index].data() : columns_[load.index].data();
  }

  void run_call(const Crossing& crossing) {
    Call::Operands in;
    for (std::size_t k = 0; k < in.size(); ++k) {
      const auto& [from, extent] = crossing.in[k];
      if (extent != uniform) in[k] = {array_of(from), length_of(extent) * lanes_};
    }
    dynamic_cast<const LaneCall&>(*crossing.call).run_in_lanes(in, kept_[crossing.out], lanes_);
  }

  // Maps and kept columns serve only to pack the operands of calls, and hold their results.
  const double* load(const Transfer& from, std::size_t first, std::size_t count) const {
    if (from.map == nullptr) return array_of(from) + first * lanes_;
    for (std::size_t k = 0; k < count * lanes_; ++k) {
      const std::int32_t row = from.map->rows()[first + k / lanes_];
      machine.at(from.place)[k] = row == no_row ? 0 : array_of(from)[row * lanes_ + k % lanes_];
    }
    return machine.at(from.place);
  }

  void store(const Transfer& to, std::size_t first, std::size_t count) {
    const double* slot = machine.at(to.place);
    if (to.array == Transfer::output) {
      kernels_.copy(task_.curve + first * lanes_, slot, count);
    } else if (to.map == nullptr) {
      std::copy_n(slot, count * lanes_, &kept_[to.index][first * lanes_]);
    } else {
      for (std::size_t k = 0; k < count * lanes_; ++k)
        kept_[to.index][to.map->rows()[first + k / lanes_] * lanes_ + k % lanes_] += slot[k];
    }
  }

  void run_pass(const Pass& pass, bool has_gaps, bool zero_wins) {
    for (const RowSum& sum : pass.sums) machine.set(sum.total, 0);
    Folder folder(Fold::gram, task_.size + 1, machine.accumulators());
    const std::size_t rows = length_of(pass.extent);
    const NativeCode code = zero_wins ? nullptr : machine.code_for(pass, &folder, has_gaps, rows);
    for (std::size_t first = 0, count = 0; first < rows; first += count) {
      // The slots' spare vector takes a last odd row, which would cost as much as a block.
      count = rows - first > slot_vectors ? block_vectors : rows - first;
      for (std::size_t k = 0; k < pass.loads.size(); ++k)
        machine.set_source(k, load(pass.loads[k], first, count));
      const double* presence = has_gaps ? task_.precision + first * lanes_ : nullptr;
      if (machine.run_block(pass, code, count * lanes_, presence, &folder, zero_wins))
        folder.add(machine.slot(0), count * lanes_);
      for (const Transfer& to : pass.stores) store(to, first, count);
    }
  }

  const Program& program_;
  const LaneTask& task_;
  const std::vector<AlignedDoubles>& columns_;
  std::vector<std::vector<double>> kept_;
  const LaneKernels& kernels_ = lane_kernels();
  std::size_t lanes_ = machine.lanes();
};

class LaneSolver final : public BlockSolver, LaneModel {
 public:
  explicit LaneSolver(const BlockTask& task) : task_(task) {}

  void solve(const FitBlock& block, const Take& take) override {
    if (columns_.empty()) lay_out(block);
    assert(static_cast<int>(block.points) == lane_task_.points);
    lane_task_.setting = block.setting;
    const std::size_t fits = block.fits.size();
    for (std::size_t lane = 0; lane < lanes_; ++lane) places_[lane] = std::min(lane, fits - 1);
    load_arrays(block, true);
    surveyed_.clear();
    for (std::size_t k = 0; k < columns_.size(); ++k) {
      if (!block.columns[k].numbers.empty() &&
          (is_reloaded(block, k) ||
           !reductions().all_above(columns_[k].data(), block.points * lanes_, -HUGE_VAL)))
        surveyed_.push_back(columns_[k].data());
    }
    lane_task_.surveyed = surveyed_.data();
    lane_task_.surveyed_count = surveyed_.size();
    results_.resize(std::max(results_.size(), task_.map_bytes(fits) / sizeof(double) + 1));
    lane_task_.maps = task_.maps_in(results_.data(), fits);

    unsigned fresh = ~0U;
    for (std::size_t next = lanes_;; load_arrays(block, false)) {
      lane_task_.has_more = next < fits;
      prefetch(block, next);
      const unsigned busy = kernels_.solve(lane_task_, std::exchange(fresh, 0));
      if (next >= fits) break;
      for (std::size_t lane = 0; lane < lanes_ && next < fits; ++lane) {
        if ((busy >> lane & 1) != 0) continue;
        places_[lane] = next++;
        fresh |= 1U << lane;
      }
    }
    take(0, fits, lane_task_.maps);
  }

 private:
  // One for each lane of the widest vector.
  using Places = std::array<std::size_t, 8>;

  void fold(bool has_gaps, bool zero_wins) override { linearization_.run(has_gaps, zero_wins); }
  void predict() override { curve_.run(false, false); }

  // A fit clears the response in the rows that it leaves out.
  [[nodiscard]] bool is_reloaded(const FitBlock& block, std::size_t k) const {
    return block.varies(k) || k == task_.response;
  }

  [[nodiscard]] AlignedDoubles zeros(std::size_t count) const {
    AlignedDoubles vectors(count * lanes_);
    std::fill_n(vectors.data(), count * lanes_, 0.0);
    return vectors;
  }

  // The blocks of one task have the same points, columns and slots.
  void lay_out(const FitBlock& block) {
    const int size = static_cast<int>(task_.size());
    const Program& program = *task_.program;
    const Machine& machine = linearization_.machine;
    for (const BlockArray& column : block.columns)
      columns_.emplace_back(column.numbers.empty() ? 0 : block.points * lanes_);
    lane_task_ = {.size = size,
                  .lower = task_.lower.data(),
                  .upper = task_.upper.data(),
                  .rules = task_.rules,
                  .state = (state_ = zeros(kernels_.state_vectors(size))).data(),
                  .model = this,
                  .machine = machine.at(0),
                  .fold_factors = program.fold_factors.data(),
                  .accumulators = machine.accumulators(),
                  .cost = program.values.empty() ? nullptr : machine.at(program.values[0]),
                  .places = places_.data(),
                  .slot_count = static_cast<int>(block.slots.size()),
                  .given = (given_ = zeros(block.slots.size())).data(),
                  .slots = (slots_ = zeros(block.slots.size())).data(),
                  .points = static_cast<int>(block.points),
                  .response = columns_[task_.response].data(),
                  .errors = columns_[task_.errors].data(),
                  .precision = (precision_ = zeros(block.points)).data(),
                  .curve = (values_ = zeros(block.points)).data()};
  }

  void load_arrays(const FitBlock& block, bool shared_too) {
    for (std::size_t k = 0; k < columns_.size(); ++k) {
      if (shared_too ? !block.columns[k].numbers.empty() : is_reloaded(block, k))
        load(block, block.columns[k], block.points, columns_[k].data());
    }
    for (std::size_t k = 0; k < block.slots.size(); ++k) {
      if (shared_too || block.slots[k].numbers.size > 1)
        load(block, block.slots[k], 1, given_.data() + k * lanes_);
    }
  }

  void load(const FitBlock& block, const BlockArray& array, std::size_t length,
            double* vectors) const {
    const Numbers& numbers = array.numbers;
    Places firsts = {};
    for (std::size_t lane = 0; numbers.size > length && lane < lanes_; ++lane)
      firsts[lane] = block.index_in(array, places_[lane]) * length;
    kernels_.interleave[static_cast<int>(numbers.type)](vectors, numbers.data, firsts.data(),
                                                        length);
  }

  void prefetch(const FitBlock& block, std::size_t first) const {
    constexpr std::size_t line_bytes = 64;
    for (std::size_t place = first; place < std::min(first + lanes_, block.fits.size()); ++place) {
      const Numbers curve = block.column(task_.response, place);
      const std::size_t bytes = std::min(curve.size * curve.item_bytes(), 16 * line_bytes);
      for (std::size_t at = 0; at < bytes; at += line_bytes)
        __builtin_prefetch(static_cast<const char*>(curve.data) + at, 0, 2);
    }
  }

  const BlockTask& task_;
  const LaneKernels& kernels_ = lane_kernels();
  LaneTask lane_task_;
  std::vector<AlignedDoubles> columns_;
  LaneProgram linearization_{*task_.program, lane_task_, columns_};
  LaneProgram curve_{*task_.curve, lane_task_, columns_};
  std::size_t lanes_ = curve_.machine.lanes();

  Places places_ = {};
  AlignedDoubles state_;
  AlignedDoubles given_;
  AlignedDoubles slots_;
  AlignedDoubles precision_;
  AlignedDoubles values_;
  std::vector<const double*> surveyed_;
  std::vector<double> results_;
};

}  // namespace

std::unique_ptr<BlockSolver> make_lane_solver(const BlockTask& task) {
  return std::make_unique<LaneSolver>(task);
}

}  // namespace talweg
