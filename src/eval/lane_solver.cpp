// The BlockSolver of the CPU: each SIMD lane holds a fit, and takes the next when it is done.
#include <algorithm>
#include <cassert>
#include <cmath>
#include <utility>

#include "eval/block_solver.hpp"
#include "eval/lane_kernels.hpp"
#include "eval/machine.hpp"

namespace talweg {
namespace {

class LaneSolver final : public BlockSolver {
 public:
  explicit LaneSolver(const BlockTask& task)
      : task_(task),
        state_(kernels_.state_vectors(static_cast<int>(task.size())) * lanes_),
        lane_task_{.size = static_cast<int>(task.size()),
                   .lower = task.lower.data(),
                   .upper = task.upper.data(),
                   .linearity = task.linearity.data(),
                   .rules = task.rules,
                   .machine = machine_.at(0),
                   .fold_factors = program_.fold_factors.data(),
                   .accumulators = machine_.accumulators(),
                   .cost = program_.values.empty() ? nullptr : machine_.at(program_.values[0])} {}

  std::span<const double> solve(const FitBlock& block) override {
    take_block(block);
    // Lanes in the same phase share its arithmetic, so those that are done wait a little for the
    // rest.
    constexpr int most_waits = 3;
    std::size_t busy = 0;
    for (int waits = 0; busy > 0 || next_fit_ < block.fits;) {
      if (busy == 0 || (busy < lanes_ && ++waits > most_waits)) {
        for (std::size_t lane = 0; lane < lanes_ && next_fit_ < block.fits; ++lane) {
          if (fit_in_[lane] != idle) continue;
          refill(lane);
          ++busy;
        }
        waits = 0;
      }
      evaluate(false);
      if (kernels_.collect(lane_task_, state_.data(), false)) {
        evaluate(true);
        kernels_.collect(lane_task_, state_.data(), true);
      }
      if (kernels_.advance(lane_task_, state_.data())) busy -= take_records();
    }
    return std::span(records_).first(block.fits * width_);
  }

 private:
  static constexpr std::size_t idle = -1;

  struct LaneColumn {
    /// One fit's rows, as doubles.
    const double* rows = nullptr;
    std::vector<double> widened;
    /// A vector for each row.
    AlignedDoubles interleaved;
    bool varies = false;
    bool may_have_gaps = false;
  };

  void take_block(const FitBlock& block) {
    assert(block.points > 0 && block.slots.size() >= task_.size());
    if (block.points != points_ || columns_.empty()) {
      points_ = block.points;
      columns_ = std::vector<LaneColumn>(block.columns.size());
      squares_ = AlignedDoubles(points_ + lanes_);
      lane_squares_ = zeros();
    }
    block_ = &block;
    next_fit_ = 0;
    records_.resize(std::max(records_.size(), block.fits * width_));
    ports_ = kernels_.prepare(lane_task_, state_.data());
    for (std::size_t index = 0; index < columns_.size(); ++index) {
      const Numbers& numbers = block.columns[index];
      LaneColumn& column = columns_[index];
      column.may_have_gaps = column.varies = block.varies(numbers);
      if (numbers.empty()) continue;
      if (column.interleaved.data() == nullptr) column.interleaved = zeros();
      if (column.varies) continue;
      column.rows = as_doubles(numbers, column.widened);
      kernels_.spread(column.interleaved.data(), column.rows, points_);
      column.may_have_gaps =
          index == task_.response || !reductions_.all_above(column.rows, points_, -HUGE_VAL);
    }
    for (const auto [place, slot] : program_.parameters) machine_.set(place, block.slots[slot][0]);
  }

  [[nodiscard]] AlignedDoubles zeros() const {
    AlignedDoubles vectors(points_ * lanes_);
    std::fill_n(vectors.data(), points_ * lanes_, 0.0);
    return vectors;
  }

  void interleave(const double* rows, double* vectors, std::size_t lane) const {
    const std::size_t step = lanes_;
    const double* end = rows + points_;
#pragma GCC unroll 4
    for (double* entry = vectors + lane; rows != end; entry += step) *entry = *rows++;
  }

  // Returns how many lanes have just finished.
  std::size_t take_records() {
    std::size_t count = 0;
    for (std::size_t lane = 0; lane < lanes_; ++lane) {
      if (fit_in_[lane] == idle || ports_.phase[lane] < FitPhase::verified) continue;
      double* record = &records_[std::exchange(fit_in_[lane], idle) * width_];
      for (std::size_t k = 0; k < width_; ++k) record[k] = ports_.record[k * lanes_ + lane];
      ++count;
    }
    return count;
  }

  void refill(std::size_t lane) {
    const FitBlock& block = *block_;
    const std::size_t fit = fit_in_[lane] = next_fit_++;
    surveyed_.clear();
    for (std::size_t index = 0; index < columns_.size(); ++index) {
      const Numbers& numbers = block.columns[index];
      LaneColumn& column = columns_[index];
      if (column.varies) {
        column.rows = as_doubles(numbers.part(fit * points_, points_), column.widened);
        interleave(column.rows, column.interleaved.data(), lane);
        if (fit + 2 < block.fits) prefetch(numbers.part((fit + 2) * points_, points_));
      }
      if (column.may_have_gaps) surveyed_.push_back(column.rows);
    }
    const SurveyTotals totals = kernels_.survey(
        task_.rules, {surveyed_.data(), surveyed_.size(), points_, columns_[task_.response].rows,
                      columns_[task_.errors].rows, squares_.data()});
    const unsigned gap = totals.rows < static_cast<double>(points_) ? 1U << lane : 0;
    if (((gaps_ | gap) & 1U << lane) != 0) interleave(squares_.data(), lane_squares_.data(), lane);
    gaps_ = (gaps_ & ~(1U << lane)) | gap;

    ports_.phase[lane] = block.first_phase;
    ports_.rows[lane] = totals.rows;
    ports_.data_squared[lane] = totals.data_squared;
    ports_.unit[lane] = 1 / std::sqrt(totals.data_squared);
    for (std::size_t i = 0; i < task_.size(); ++i)
      ports_.trial[i * lanes_ + lane] = block.slot(i, fit);
    for (const auto [place, slot] : program_.parameters) {
      if (slot >= task_.size()) machine_.at(place)[lane] = block.slot(slot, fit);
    }
  }

  static void prefetch(const Numbers& numbers) {
    constexpr std::size_t line_bytes = 64;
    const std::size_t bytes = std::min(numbers.size * numbers.item_bytes(), 16 * line_bytes);
    for (std::size_t at = 0; at < bytes; at += line_bytes)
      __builtin_prefetch(static_cast<const char*>(numbers.data) + at);
  }

  void evaluate(bool zero_wins) {
    for (const auto [place, slot] : program_.parameters) {
      if (slot < task_.size()) kernels_.copy(machine_.at(place), ports_.trial + slot * lanes_, 1);
    }
    for (const Stage& stage : program_.stages) {
      machine_.run(stage, zero_wins);
      for (const Pass& pass : stage.passes) run_pass(pass, zero_wins);
    }
  }

  void run_pass(const Pass& pass, bool zero_wins) {
    for (const RowSum& sum : pass.sums) machine_.set(sum.total, 0);
    Folder folder(Fold::gram, task_.size() + 1, machine_.accumulators());
    const NativeCode code =
        zero_wins ? nullptr : machine_.code_for(pass, &folder, gaps_ != 0, points_);
    for (std::size_t first = 0, count = 0; first < points_; first += count) {
      // The slots' spare vector takes a last odd row, which would cost as much as a block.
      count = points_ - first > slot_vectors ? block_vectors : points_ - first;
      for (std::size_t k = 0; k < pass.loads.size(); ++k)
        machine_.set_source(k, columns_[pass.loads[k].index].interleaved.data() + first * lanes_);
      const double* presence = gaps_ != 0 ? lane_squares_.data() + first * lanes_ : nullptr;
      if (machine_.run_block(pass, code, count * lanes_, presence, &folder, zero_wins))
        folder.add(machine_.slot(0), count * lanes_);
      if (!pass.folds) continue;
      kernels_.test_serial(ports_, machine_.slot(task_.size()), presence, static_cast<int>(first),
                           static_cast<int>(count));
    }
  }

  const BlockTask& task_;
  const Program& program_ = *task_.program;
  Machine machine_{program_};
  const Reductions& reductions_ = reductions();
  const LaneKernels& kernels_ = lane_kernels();
  std::size_t lanes_ = machine_.lanes();
  std::size_t width_ = task_.record_width();
  AlignedDoubles state_;
  LaneTask lane_task_;
  LanePorts ports_;

  const FitBlock* block_ = nullptr;
  std::size_t points_ = 0;
  std::size_t next_fit_ = 0;
  std::vector<std::size_t> fit_in_ = std::vector<std::size_t>(lanes_, idle);
  std::vector<LaneColumn> columns_;
  std::vector<const double*> surveyed_;
  /// See `survey_row`: for the fit last taken, and for each lane that has a bit in `gaps_`.
  AlignedDoubles squares_;
  AlignedDoubles lane_squares_;
  unsigned gaps_ = 0;
  std::vector<double> records_;
};

}  // namespace

std::unique_ptr<BlockSolver> make_lane_solver(const BlockTask& task) {
  return std::make_unique<LaneSolver>(task);
}

}  // namespace talweg
