// One fit, from its set-up to its result.
#include "fit/pipeline.hpp"

#include <algorithm>
#include <cassert>
#include <optional>
#include <utility>

#include "core/fail.hpp"
#include "core/interrupt.hpp"
#include "core/text.hpp"
#include "core/threads.hpp"
#include "fit/centred.hpp"
#include "fit/predict/inputs.hpp"
#include "fit/sandwich.hpp"
#include "fit/search/far_rows.hpp"
#include "fit/search/reweighting.hpp"
#include "fit/search/robust.hpp"
#include "fit/single.hpp"
#include "fit/summary.hpp"
#include "fit/twins.hpp"
#include "fit/unbinned.hpp"
#include "fit/uncertainty/intervals.hpp"
#include "fit/uncertainty/jumps.hpp"
#include "problem/curve/centring.hpp"
#include "problem/curve/dynamics.hpp"

namespace talweg {
namespace {

std::vector<FitProblem> set_up_blocks(const BlockSource& source, const FitOptions& options) {
  std::vector<FitProblem> blocks;
  blocks.reserve(source.count);
  for (std::size_t k = 0; k < source.count; ++k) {
    const PreparedModel& own = *blocks.emplace_back(source.set_up(k, options)).prepared;
    const PreparedModel& first = *blocks[0].prepared;
    if (&own == &first) continue;
    if (names_of(own.parameters) != names_of(first.parameters)) {
      fail(
          "the model's parameters are {} for {}, but {} for {}; do their columns have the same "
          "names?",
          list_in_words(names_of(first.parameters)), source.name(0),
          list_in_words(names_of(own.parameters)), source.name(k));
    }
    if (own.noise.is_absolute() != first.noise.is_absolute())
      fail("only one of {} and {} has a column of errors; set sigma to none", source.name(0),
           source.name(k));
  }
  return blocks;
}

std::vector<char> shared_slots(const PreparedModel& prepared, const FitOptions& options) {
  std::vector<char> shared(options.share.empty() ? 0 : prepared.free_count);
  for (const std::string& name : options.share) {
    const Parameter* parameter = prepared.find(name);
    if (parameter == nullptr) {
      const std::vector<std::string> names = names_of(prepared.parameters);
      fail("'{}' cannot be shared: the model's parameters are {}{}", name, list_in_words(names),
           suggestion(name, names));
    }
    if (parameter->role == Role::tied) fail("'{}' is tied, so share what it is tied to", name);
    if (parameter->role == Role::fixed) fail("'{}' is fixed, so every group has it already", name);
    if (std::exchange(shared[parameter->slot], 1) != 0) fail("'{}' is shared twice", name);
  }
  return shared;
}

class Pipeline {
 public:
  Pipeline(const BlockSource& source, const FitOptions& options)
      : source_(source),
        options_(options),
        blocks_(set_up_blocks(source, options)),
        shared_(shared_slots(*blocks_[0].prepared, options)),
        centring_(blocks_, options),
        joint_(blocks_, shared_, 1) {
    if (joint_.row_count() < joint_.layout.size()) {
      fail("too few rows: {} for {} in all", count_of(joint_.row_count(), "usable row"),
           count_of(joint_.layout.size(), "free parameter"));
    }
    require_common_first_time(blocks_, shared_);
    centre_blocks();
    assign_threads();
    // Formulas in the parameters are compiled only if there is need, and refused before any
    // fitting.
    if (is_grouped() || !options.subject_to.empty() || !options.penalty.empty() ||
        !options.derive.empty() || options.intervals > Intervals::symmetric)
      restrictions_.emplace(joint_, quantities_.emplace(*blocks_[0].prepared, options.derive),
                            options);
  }

  FitResult run() {
    bring_in_far_rows();
    find_minimum();
    if (!far_rows_stay_far()) refit_given_rows();
    review_verdict();
    if (!is_restricted()) determine_by_hessian(joint_, found_.solution);
    FitResult result = summarize_blocks();
    warn_of_twins(joint_, restrictions(), found_.solution, parts_of(result));
    if (result.converged()) add_intervals(result);
    restore_far_rows(result);
    state_likelihood_of_events(blocks_, result);
    if (is_grouped()) gather_shared(*quantities_, shared_, result);
    if (source_.finished != nullptr) hand_over(*source_.finished);
    return result;
  }

 private:
  [[nodiscard]] bool is_grouped() const { return !shared_.empty(); }
  [[nodiscard]] const Restrictions* restrictions() const {
    return restrictions_ ? &*restrictions_ : nullptr;
  }
  [[nodiscard]] bool is_restricted() const {
    return total_state_.penalty != 0 ||
           std::ranges::any_of(total_state_.constraints, &FitConstraint::active);
  }
  [[nodiscard]] std::span<FitResult> parts_of(FitResult& result) const {
    return is_grouped() ? std::span(result.groups) : std::span(&result, 1);
  }

  void centre_blocks() {
    for (std::size_t k = 0; k < blocks_.size(); ++k) centring_.apply(k, blocks_[k]);
  }

  // Threads work on different blocks if there are enough, and otherwise on the rows of each.
  void assign_threads() {
    constexpr std::size_t fewest_rows = 2000;
    if (joint_.is_single() || blocks_.size() < worker_count(options_.threads) ||
        joint_.row_count() <= fewest_rows || blocks_[0].prepared->callback)
      return;
    joint_.threads = options_.threads;
    for (FitProblem& block : blocks_) block.threads = 1;
  }

  void bring_in_far_rows() {
    if (!is_robust(options_.loss)) return;
    for (FitProblem& block : blocks_) far_rows_.emplace_back(block);
  }

  void find_minimum() {
    const auto set_up_again = [this](std::size_t k, const FitOptions& given) {
      FitProblem block = source_.set_up(k, given);
      centring_.apply(k, block);
      return block;
    };
    found_ = search(joint_, blocks_, set_up_again, options_, source_.on_misfit);
    choose_branch(joint_, restrictions(), options_, found_.solution);
    if (!Reweighting::is_needed(blocks_, options_)) return impose_restrictions();
    Reweighting reweighting(joint_, blocks_, options_);
    for (squares::Solution free = found_.solution;;) {
      impose_restrictions();
      if (!reweighting.revise(found_)) return;
      free = solve_from(joint_, free.point, options_);
      count_effort(found_.solution, free);
      found_ = {free, found_.restarted};
    }
  }

  void impose_restrictions() {
    if (!restrictions_ || restrictions_->empty()) return;
    Restricted restricted = restrictions_->impose(joint_, found_.solution);
    found_.solution = std::move(restricted.solution);
    found_.misfits.clear();
    if (!restricted.message.empty()) found_.message = std::move(restricted.message);
    states_ = std::move(restricted.states);
    total_state_ = combined(states_);
    found_.solution.cost -= total_state_.penalty;
  }

  [[nodiscard]] bool far_rows_stay_far() const {
    for (std::size_t k = 0; k < far_rows_.size(); ++k) {
      if (!far_rows_[k].stay_far(blocks_[k], joint_.layout.part_of(found_.solution.point, k)))
        return false;
    }
    return true;
  }

  // The curve has come near a far row, so the rows must be fitted as they were given.
  void refit_given_rows() {
    std::ranges::move(set_up_blocks(source_, options_), blocks_.begin());
    far_rows_.clear();
    centre_blocks();
    assign_threads();
    find_minimum();
  }

  void review_verdict() {
    squares::Solution& solution = found_.solution;
    if (solution.status == Status::converged && is_drowned(blocks_[0], solution.cost)) {
      solution.status = Status::stalled;
      found_.message =
          "Some rows lie so far out that the rest are lost in the rounding of the loss, so this is "
          "not shown to be a minimum. Leave them out, or use the loss cauchy or tukey.";
    }
    if (solution.status == Status::converged && has_lost_its_rows(joint_, solution)) {
      solution.status = Status::flat;
      found_.message =
          "The loss takes nearly all of the rows for outliers here, so this is no fit to them. "
          "Start nearer, or give the loss a larger scale.";
    }
    if (solution.status != Status::converged && solution.status != Status::infeasible &&
        total_state_.penalty == 0 && found_.message.empty())
      runaway_warning_ = explain_runaways(joint_, found_);
    if (solution.status == Status::converged && found_.misfits.empty())
      found_.misfits = misfits_of(joint_, solution);
  }

  FitResult summarize_blocks() {
    squares::Solution& solution = found_.solution;
    std::vector<squares::Solution> split;
    if (!joint_.is_single()) split = joint_.split(solution);
    const std::span<squares::Solution> solutions =
        joint_.is_single() ? std::span(&solution, 1) : split;
    const std::size_t rank =
        solution.status == Status::converged ? solution.determination.rank : solution.point.size();
    scatter_ = measure_scatter(blocks_, solutions, rank);
    if (source_.noise != nullptr && solution.status == Status::converged)
      sandwich_.emplace(blocks_[0], *source_.noise, found_.solution, scatter_);
    if (solution.status == Status::converged && !solution.determination.complete() &&
        !blocks_[0].remote)
      determine_jumps(joint_, solutions, scatter_);

    FitResult whole;
    if (is_grouped()) whole.groups.resize(blocks_.size());
    for (std::size_t k = 0; k < blocks_.size(); ++k) {
      FitResult& part = parts_of(whole)[k];
      state_outcome(blocks_[k], solutions[k], found_.message, scatter_, options_, part);
      add_estimates(blocks_[k], solutions[k], scatter_, part);
      // A run of outliers is structure that a robust fit is meant to leave.
      if (part.converged() && found_.misfits[k] != Misfit::none && part.outliers.empty())
        part.warnings.push_back(misfit_warning(found_.misfits[k]));
      whole.log_weight += log_weight_of(blocks_[k]);
      if (quantities_) add_derived(blocks_[k], solutions[k], scatter_, *quantities_, part);
      add_centred(blocks_[k], solutions[k], scatter_, quantities_ ? &*quantities_ : nullptr, part);
    }
    if (is_grouped())
      state_outcome(blocks_[0], solution, found_.message, scatter_, options_, whole);
    whole.points = joint_.row_count();
    add_statistics(rank, whole);
    // A group keeps its own objective and points, but its errors are those of the whole.
    for (std::size_t k = 0; k < whole.groups.size(); ++k) {
      whole.groups[k].degrees_of_freedom = whole.degrees_of_freedom;
      whole.groups[k].reduced_chi_square = whole.reduced_chi_square;
      if (!states_.empty()) note_conditions(states_[k], whole.groups[k]);
    }
    if (is_grouped()) warn_of_poor_groups(whole);
    warn_of_overdispersion(whole);
    if (found_.restarted) whole.warnings.push_back(restarted_warning());
    note_conditions(total_state_, whole);
    if (runaway_warning_) whole.warnings.push_back(std::move(*runaway_warning_));
    return whole;
  }

  void add_intervals(FitResult& whole) const {
    const std::span<FitResult> parts = parts_of(whole);
    const Intervals kind = options_.intervals;
    for (std::size_t k = 0; k < parts.size(); ++k) {
      parts[k].intervals =
          kind == Intervals::profile && parts.size() > 1 ? Intervals::symmetric : kind;
      if (parts[k].intervals == Intervals::symmetric)
        add_symmetric_intervals(blocks_[k], scatter_, parts[k]);
    }
    if (kind > Intervals::symmetric) {
      Refittable fit = {joint_, found_.solution.point, scatter_, *quantities_, *restrictions_};
      if (source_.finished != nullptr && source_.finished->resampled)
        fit.resampled = &*source_.finished->resampled;
      if (kind == Intervals::profile && sandwich_) sandwich_->add_profile_intervals(fit, whole);
      if (kind == Intervals::profile && !sandwich_) add_profile_intervals(fit, parts, whole);
      if (kind == Intervals::bootstrap) add_bootstrap_intervals(fit, options_, parts, whole);
      if (interrupted()) mark_interrupted(whole);
    }
    for (FitResult& part : parts) drop_errors_at_limits(part);
  }

  void restore_far_rows(FitResult& whole) const {
    for (std::size_t k = 0; k < far_rows_.size(); ++k) {
      const double distance = far_rows_[k].restore(blocks_[k], parts_of(whole)[k]);
      whole.objective += distance;
      if (is_grouped()) whole.groups[k].objective += distance;
    }
  }

  void hand_over(FinishedFit& finished) {
    finished.blocks = std::move(blocks_);
    finished.shared = std::move(shared_);
    finished.solution = std::move(found_.solution);
    finished.solution.cost += total_state_.penalty;
    finished.scatter = scatter_;
  }

  const BlockSource& source_;
  const FitOptions& options_;
  std::vector<FitProblem> blocks_;
  /// Empty unless the options share parameters.
  std::vector<char> shared_;
  Centring centring_;
  JointProblem joint_;
  std::optional<Quantities> quantities_;
  std::optional<Restrictions> restrictions_;
  /// For each block, under a robust loss.
  std::vector<FarRows> far_rows_;
  /// Its cost leaves out any penalty.
  Found found_;
  /// For each block, if there are constraints or penalties.
  std::vector<ConditionState> states_;
  ConditionState total_state_;
  std::optional<Warning> runaway_warning_;
  Dispersion scatter_;
  std::optional<Sandwich> sandwich_;
};

}  // namespace

FitResult fit_blocks(const BlockSource& source, const FitOptions& options) {
  assert(source.count == 1 || !options.share.empty());
  return Pipeline(source, options).run();
}

FitResult fit_single(const Model& model, const Data& data, const FitOptions& options,
                     OnMisfit on_misfit, const RowNoise* noise, FinishedFit* finished) {
  assert(options.share.empty());
  const auto whole = [&](std::size_t, const FitOptions& given) {
    return set_up(model, data, given);
  };
  FitResult result = fit_blocks(
      {.set_up = whole, .on_misfit = on_misfit, .noise = noise, .finished = finished}, options);
  result.model = model.formula();
  note_inputs(data, result);
  return result;
}

}  // namespace talweg
