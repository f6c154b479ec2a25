// The minimum of a fit. One block is searched in the way that suits its loss. Of several, a few are
// fitted alone, and each proposes values for the shared parameters; the proposal that suits those
// blocks best is given to all. With the shared values held, each block is then a fit of its own.
#include "fit/search/search.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/interrupt.hpp"
#include "core/order.hpp"
#include "core/threads.hpp"
#include "fit/search/counts.hpp"
#include "fit/search/from_twins.hpp"
#include "fit/search/minibatch_fit.hpp"
#include "fit/search/plain_twin.hpp"
#include "fit/search/robust.hpp"
#include "problem/curve/centring.hpp"
#include "problem/curve/dynamics.hpp"
#include "start/sample.hpp"

namespace talweg {
namespace {

using squares::Solution;

Found search_by_loss(FitProblem& problem, const FitOptions& options) {
  if (uses_minibatches(options)) return find_by_minibatches(problem, options);
  if (problem.noise().is_robust()) return fit_robustly(problem, options);
  return problem.noise().is_plain() ? find_minimum(problem, options)
                                    : fit_from_twins(problem, options);
}

Found search_block(FitProblem& problem, const FitOptions& options, OnMisfit on_misfit);

// Whether a sample of long data gives up the minimum at `point` for another. Short data have no
// cheaper trial than the search itself.
bool may_restart(const FitProblem& problem, const FitOptions& options,
                 std::span<const double> point) {
  constexpr std::size_t long_data = 16 * start::smallest_sample;
  if (problem.rows.count <= long_data || problem.remote || uses_minibatches(options)) return true;
  const start::Sampler sampler(problem);
  FitProblem sample = sampler.draw(2 * start::smallest_sample);
  if (sample.rows.count > long_data) return true;
  std::ranges::copy(point, sample.slots.begin());
  return search_block(sample, options, OnMisfit::search).restarted;
}

// A start whose minimum has a misfit gives way to a lower minimum that has none.
Found search_block(FitProblem& problem, const FitOptions& options, OnMisfit on_misfit) {
  const double given_scale = problem.loss_scale();
  Found own = search_by_loss(problem, options);
  if (on_misfit == OnMisfit::keep || follows_start_only(options) || own.restarted ||
      own.solution.status != Status::converged || !has_nonlinear_start(problem))
    return own;
  own.misfits = misfits_of(problem, own.solution);
  if (own.misfits[0] == Misfit::none || !may_restart(problem, options, own.solution.point))
    return own;

  FitProblem unstarted = view_of(problem);
  std::fill_n(unstarted.slots.begin(), problem.lower.size(), unknown);
  unstarted.set_loss_scale(given_scale);
  const Solution found = search_by_loss(unstarted, options).solution;
  if (interrupted()) own.solution.status = Status::interrupted;
  // The scale of a robust loss may have been estimated anew, so both are charged by the new one.
  const Solution held = {.status = own.solution.status,
                         .cost = Posed(unstarted).cost_at(own.solution.point),
                         .noise = own.solution.noise};
  if (found.status != Status::converged || !justifies_restart(found, held) ||
      misfit_at(unstarted, found.point, found.cost) != Misfit::none)
    return own;
  problem.set_loss_scale(unstarted.loss_scale());
  Solution restarted = solve_within_domain(problem, canonical(problem, found.point), options);
  count_effort(own.solution, restarted);
  count_effort(found, restarted);
  return {std::move(restarted), true};
}

// Whether two blocks have one model, and the same starts and bounds.
bool has_same_form(const FitProblem& a, const FitProblem& b) {
  const auto same = [](double x, double y) { return x == y || (std::isnan(x) && std::isnan(y)); };
  return a.prepared == b.prepared && a.lower == b.lower && a.upper == b.upper &&
         std::ranges::equal(a.start(), b.start(), same);
}

class SharedSearch {
 public:
  SharedSearch(const JointProblem& joint, std::span<FitProblem> blocks, const SetUpBlock& set_up,
               const FitOptions& options)
      : joint_(joint), blocks_(blocks), options_(options), all_(first_places(blocks.size())) {
    choose_sample();
    FitOptions fixed = options;
    for (const std::string& name : options.share) {
      const std::size_t slot = blocks[0].prepared->find(name)->slot;
      fixed.fix.push_back({name, std::clamp(0.0, blocks[0].lower[slot], blocks[0].upper[slot])});
    }
    for (const std::size_t k : all_) {
      if (k == 0 || !has_same_form(blocks[k], blocks[0])) held_forms_.emplace(k, set_up(k, fixed));
      if (is_robust(options.loss)) discount_outliers(blocks[k]);
    }
  }

  Found run() {
    const FitProblem& first = blocks_[0];
    if (is_robust(options_.loss) && !options_.loss_scale) propose();
    const Point given(first.start().begin(), first.start().end());
    bool started = true;
    for (std::size_t i = 0; i < given.size(); ++i)
      started &= joint_.shared[i] == 0 || !std::isnan(given[i]);
    if (!started) return search_all();
    Found own = {has_whole_start(joint_) ? solve_within_domain(joint_, joint_.start(), options_)
                                         : complete(all_, given)};
    if (follows_start_only(options_)) return own;
    const bool trusted =
        squares::is_sound(own.solution) && !options_.global && !is_robust(options_.loss);
    own.restarted = improve_blocks(own, !trusted) && has_nonlinear_start(first);
    if (trusted && !(mostly_misfit(own.misfits) && has_nonlinear_start(first) && sample_can_fit()))
      return own;
    Found found = search_all();
    found.restarted = justifies_restart(found.solution, own.solution) &&
                      !(trusted && mostly_misfit(found.misfits));
    return std::move(found.restarted ? found : own);
  }

 private:
  using Point = std::vector<double>;
  using Members = std::vector<std::size_t>;

  static bool mostly_misfit(const std::vector<Misfit>& misfits) {
    return 2 * std::ranges::count(misfits, Misfit::none) <= std::ssize(misfits) && !misfits.empty();
  }

  Found search_all() {
    Found found = {complete(all_, joint_.layout.part_of(best_of_sample().point, 0))};
    improve_blocks(found, true);
    return found;
  }

  // Whether other shared values rid the sampled blocks of their misfit.
  bool sample_can_fit() {
    const std::vector<FitProblem> views = views_of(sample_);
    return !mostly_misfit(misfits_of(joint_.on(views), best_of_sample(true)));
  }

  [[nodiscard]] std::vector<FitProblem> views_of(const Members& members) const {
    std::vector<FitProblem> views;
    views.reserve(members.size());
    for (const std::size_t block : members) views.push_back(view_of(blocks_[block]));
    return views;
  }

  // Spread evenly over the blocks that could be fitted alone, if there are any.
  void choose_sample() {
    constexpr std::size_t most_sampled = 8;
    Members able = all_;
    std::erase_if(able,
                  [&](std::size_t k) { return blocks_[k].rows.count <= joint_.shared.size(); });
    if (able.empty()) able = all_;
    const std::size_t count = std::min(able.size(), most_sampled);
    for (std::size_t k = 0; k < count; ++k) sample_.push_back(able[k * able.size() / count]);
  }

  [[nodiscard]] bool agree(const Point& a, const Point& b) const {
    constexpr double tolerance = 1e-3;
    for (std::size_t i = 0; i < a.size(); ++i) {
      if (joint_.shared[i] != 0 && !(std::abs(a[i] - b[i]) <= tolerance * std::abs(a[i])))
        return false;
    }
    return true;
  }

  void propose() {
    std::vector<Point> points(sample_.size());
    std::vector<double> scales(sample_.size());
    parallel_for(sample_.size(), joint_.threads, [&](std::size_t k, std::size_t) {
      FitProblem alone = view_of(blocks_[sample_[k]]);
      points[k] = search_block(alone, options_, OnMisfit::search).solution.point;
      scales[k] = alone.loss_scale();
    });
    for (const Point& point : points) {
      if (std::ranges::none_of(proposals_, [&](const Point& known) { return agree(known, point); }))
        proposals_.push_back(point);
    }
    if (!is_robust(options_.loss)) return;
    const double scale = median(std::move(scales));
    for (FitProblem& block : blocks_) block.set_loss_scale(scale);
  }

  // The sampled blocks' joint fit from the best proposal. A sole proposal is fitted only if
  // `always`.
  Solution best_of_sample(bool always = false) {
    constexpr int enough_confirmations = 2;
    if (proposals_.empty()) propose();
    if (proposals_.size() == 1 && !always) return {.point = proposals_[0]};
    Solution best;
    int confirmations = 0;
    for (const Point& proposal : proposals_) {
      Solution next = complete(sample_, proposal, OnMisfit::search);
      if (best.point.empty() || squares::is_better(next, best)) {
        best = std::move(next);
        confirmations = 0;
      } else if (!squares::is_better(best, next)) {
        ++confirmations;
      }
      if (interrupted() || (confirmations == enough_confirmations && !options_.global)) break;
    }
    return best;
  }

  // One block with the shared parameters fixed, at values that are yet to be set.
  [[nodiscard]] FitProblem held_form(std::size_t block) const {
    const auto own = held_forms_.find(block);
    FitProblem held = view_of(own != held_forms_.end() ? own->second : held_forms_.at(0));
    const FitProblem& free = blocks_[block];
    if (own == held_forms_.end()) held.rows.columns = free.rows.columns;
    held.rows.columns[held.prepared->response_column] = free.response().data();
    held.rows.count = free.rows.count;
    held.noise_data = free.noise_data;
    // The references, or else what dynamics take from the rows, are the last slots but the scale.
    std::ranges::copy_backward(slots_of_dynamics(free), held.slots.end() - 1);
    std::ranges::copy_backward(references_of(free), held.slots.end() - 1);
    held.set_loss_scale(free.loss_scale());
    held.data_squared = free.data_squared;
    held.data_spread = free.data_spread;
    held.threads = free.threads;
    return held;
  }

  // The best own parameters of one block, for the shared values in `point`. Its own values there
  // are another start. Either way the answer has the signs, phases and order of a single fit.
  [[nodiscard]] Solution fit_own(std::size_t block, Point point, OnMisfit on_misfit) const {
    const std::vector<Parameter>& free = blocks_[block].prepared->parameters;
    FitProblem given = held_form(block);
    const std::vector<Parameter>& held = given.prepared->parameters;
    Point start(given.lower.size());
    for (std::size_t k = 0; k < free.size(); ++k) {
      if (free[k].role != Role::free) continue;
      (held[k].role == Role::free ? start : given.slots)[held[k].slot] = point[free[k].slot];
    }
    Solution best = search_block(given, options_, on_misfit).solution;
    if (std::ranges::none_of(start, [](double value) { return std::isnan(value); })) {
      Solution near = solve_from(given, JointProblem(given).inside_bounds(start), options_);
      if (squares::is_better(near, best)) {
        best = std::move(near);
        best.point = canonical(given, best.point);
      }
    }
    for (std::size_t k = 0; k < free.size(); ++k) {
      if (held[k].role == Role::free) point[free[k].slot] = best.point[held[k].slot];
    }
    best.point = std::move(point);
    return best;
  }

  // The joint minimum of some blocks, from each one's best fit with the proposed shared values.
  [[nodiscard]] Solution complete(const Members& members, const Point& proposal,
                                  OnMisfit on_misfit = OnMisfit::keep) const {
    const std::vector<FitProblem> views =
        views_of(members.size() < all_.size() ? members : Members());
    const JointProblem chosen = views.empty() ? joint_ : joint_.on(views);
    std::vector<Solution> own(members.size());
    parallel_for(members.size(), joint_.threads, [&](std::size_t k, std::size_t) {
      own[k] = fit_own(members[k], proposal, on_misfit);
      own[k].determination = {};
    });
    Point start(chosen.layout.size());
    for (std::size_t k = 0; k < own.size(); ++k) chosen.layout.set_part(own[k].point, k, start);
    Solution solution = solve_within_domain(chosen, start, options_);
    solution.iterations += std::ranges::max(own, {}, &Solution::iterations).iterations;
    return solution;
  }

  // Searches blocks again at the final shared values: those with a misfit, and if `thorough` all of
  // a few, or else those that are undetermined or fit much worse than most. Returns whether any
  // gained, and leaves the misfits of the result.
  bool improve_blocks(Found& found, bool thorough) const {
    constexpr std::size_t few_blocks = 16;
    constexpr int most_rounds = 4;
    constexpr double least_gain = 1e-3;
    Solution& solution = found.solution;
    for (int round = 0;; ++round) {
      if (solution.status == Status::not_finite || interrupted()) return round > 0;
      found.misfits = misfits_of(joint_, solution);
      Members suspects = all_;
      std::erase_if(suspects, [&](std::size_t k) { return found.misfits[k] == Misfit::none; });
      // With the shared values held, a linear block has only the one minimum.
      const bool linear = std::ranges::count(held_forms_.at(0).prepared->linear, 0) == 0;
      if (round == most_rounds || (suspects.empty() && !thorough) ||
          (linear && solution.status == Status::converged))
        return round > 0;
      std::vector<Solution> parts = joint_.split(solution);
      std::vector<double> variances(parts.size());
      for (const std::size_t k : all_)
        variances[k] = parts[k].cost / static_cast<double>(blocks_[k].rows.count);
      const auto retry = [&](std::size_t k, std::size_t) {
        Solution again = fit_own(k, parts[k].point, OnMisfit::search);
        const bool lower =
            again.cost < parts[k].cost - least_gain * variances[k] - 10 * again.noise;
        if (lower) parts[k].point = std::move(again.point);
        return lower;
      };
      const double usual = parts.size() <= few_blocks ? 0 : 2 * median(variances);
      const auto is_doubtful = [&](std::size_t k) {
        return thorough && (variances[k] >= usual || !squares::is_sound(parts[k]));
      };
      std::erase_if(suspects, is_doubtful);
      parallel_for(parts.size(), joint_.threads, [&](std::size_t k, std::size_t worker) {
        if (is_doubtful(k)) retry(k, worker);
      });
      std::ranges::stable_sort(suspects, std::greater(),
                               [&](std::size_t k) { return variances[k]; });
      retry_while_useful(suspects, joint_.threads, retry);
      Point start(solution.point.size());
      for (const std::size_t k : all_) joint_.layout.set_part(parts[k].point, k, start);
      if (start == solution.point) return round > 0;
      Solution next = solve_within_domain(joint_, start, options_);
      count_effort(solution, next);
      solution = std::move(next);
      found.misfits.clear();
    }
  }

  const JointProblem& joint_;
  std::span<FitProblem> blocks_;
  const FitOptions& options_;
  Members all_;
  Members sample_;
  /// See `held_form`. A block that has the form of the first has no entry of its own.
  std::map<std::size_t, FitProblem> held_forms_;
  std::vector<Point> proposals_;
};

// Precise data are fitted again from their minimum, under a tighter tolerance.
void match_precision_of_data(const JointProblem& joint, std::span<FitProblem> blocks,
                             const FitOptions& options, Found& found) {
  if (!blocks[0].prepared->dynamics || options.max_iterations) return;
  double data_squared = 0;
  for (const FitProblem& block : blocks) data_squared += block.data_squared;
  const std::optional<double> wanted =
      finer_tolerance(found.solution.cost / data_squared, joint.row_count());
  if (!wanted) return;
  const auto use = [&](double tolerance) {
    for (FitProblem& block : blocks)
      block.slots[block.prepared->dynamics->tolerance_slot] = tolerance;
  };
  use(*wanted);
  Solution refined = solve_within_domain(joint, found.solution.point, options);
  if (refined.status != Status::converged) return use(usual_tolerance);
  count_effort(found.solution, refined);
  found.solution = std::move(refined);
  found.misfits.clear();
}

}  // namespace

Found search(const JointProblem& joint, std::span<FitProblem> blocks, const SetUpBlock& set_up,
             const FitOptions& options, OnMisfit on_misfit) {
  constexpr std::size_t most_textbook_iterations = 1000;
  // The textbook rules descend from the user's start if it is whole, or else from the minimum
  // found.
  const bool by_rules = uses_textbook_rules(options);
  const bool from_start = by_rules && has_whole_start(joint) && !options.global;
  Found found;
  if (!from_start || (is_robust(options.loss) && !options.loss_scale)) {
    found = joint.is_single() ? search_block(blocks[0], options, on_misfit)
                              : SharedSearch(joint, blocks, set_up, options).run();
    match_precision_of_data(joint, blocks, options, found);
    restore_signs(joint, found.solution);
  }
  if (!by_rules) return found;
  if (from_start) found = {{.point = joint.start()}};
  Solution stopped =
      squares::solve_by_rules(Posed(joint).problem, found.solution.point,
                              options.max_iterations.value_or(most_textbook_iterations),
                              {options.gtol, options.xtol, options.ftol}, found.message);
  count_effort(found.solution, stopped);
  found.solution = std::move(stopped);
  found.misfits.clear();
  return found;
}

}  // namespace talweg
