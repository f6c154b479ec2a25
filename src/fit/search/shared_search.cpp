// The minimum of a fit with shared parameters. A few groups are fitted alone, and each proposes
// values for the shared ones; the proposal that suits those groups best is given to all. With the
// shared values held, each group is a small fit of its own, with its own search and verdict.
#include "fit/search/shared_search.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/interrupt.hpp"
#include "core/threads.hpp"
#include "fit/search/local.hpp"
#include "fit/search/robust.hpp"
#include "fit/search/textbook.hpp"
#include "solve/squares/solve.hpp"

namespace talweg {
namespace {

using blocks::JointSolution;
using squares::Solution;
using Point = std::vector<double>;
using Members = std::vector<std::size_t>;

class SharedSearch {
 public:
  SharedSearch(SharedProblem& problem, const FitOptions& options)
      : problem_(problem), options_(options), all_(problem.parts.size()) {
    std::iota(all_.begin(), all_.end(), 0);
    choose_sample();
  }

  SharedMinimum run() {
    const FitProblem& first = problem_.parts[0];
    if (is_robust(options_.loss) && !options_.loss_scale) propose();
    const Point given(first.start().begin(), first.start().end());
    bool started = true;
    for (std::size_t i = 0; i < given.size(); ++i)
      started &= problem_.shared[i] == 0 || !std::isnan(given[i]);
    JointSolution own;
    if (started) {
      own = has_whole_start(first) ? solve(all_, std::vector(all_.size(), given))
                                   : complete(all_, given);
      if (follows_start_only(options_)) return {std::move(own)};
      if (is_sound(own) && !options_.global && !is_robust(options_.loss))
        return {verified(std::move(own), false)};
      own = verified(std::move(own), true);
    }
    if (proposals_.empty()) propose();
    JointSolution found = verified(complete(all_, best_proposal()), true);
    if (!started) return {std::move(found)};
    const bool restarted = squares::is_better(found.whole, own.whole) &&
                           !(found.whole.cost > (1 - 1e-5) * own.whole.cost);
    return {std::move(restarted ? found : own), restarted};
  }

 private:
  static bool is_sound(const JointSolution& solution) {
    return std::ranges::all_of(solution.parts, squares::is_sound);
  }

  // Spread evenly over the groups that could be fitted alone, if there are any.
  void choose_sample() {
    constexpr std::size_t most_sampled = 8;
    Members able = all_;
    std::erase_if(able, [&](std::size_t k) {
      return problem_.parts[k].rows.count <= problem_.shared.size();
    });
    if (able.empty()) able = all_;
    const std::size_t count = std::min(able.size(), most_sampled);
    for (std::size_t k = 0; k < count; ++k) sample_.push_back(able[k * able.size() / count]);
  }

  [[nodiscard]] bool agree(const Point& a, const Point& b) const {
    for (std::size_t i = 0; i < a.size(); ++i) {
      if (problem_.shared[i] != 0 && !(std::abs(a[i] - b[i]) <= 1e-3 * std::abs(a[i])))
        return false;
    }
    return true;
  }

  void propose() {
    std::vector<Point> points(sample_.size());
    std::vector<double> scales(sample_.size());
    parallel_for(sample_.size(), problem_.threads, [&](std::size_t k, std::size_t) {
      FitProblem alone = view_of(problem_.parts[sample_[k]]);
      points[k] = find_fit(alone, options_).solution.point;
      scales[k] = alone.loss_scale();
    });
    for (const Point& point : points) {
      if (std::ranges::none_of(proposals_, [&](const Point& known) { return agree(known, point); }))
        proposals_.push_back(point);
    }
    if (!is_robust(options_.loss)) return;
    std::ranges::sort(scales);
    problem_.set_scale(scales[scales.size() / 2]);
  }

  Point best_proposal() {
    if (proposals_.size() == 1) return proposals_[0];
    JointSolution best;
    int confirmations = 0;
    for (const Point& proposal : proposals_) {
      JointSolution next = complete(sample_, proposal);
      if (best.parts.empty() || squares::is_better(next.whole, best.whole)) {
        best = std::move(next);
        confirmations = 0;
      } else if (!squares::is_better(best.whole, next.whole)) {
        ++confirmations;
      }
      if (interrupted() || (confirmations == 2 && !options_.global)) break;
    }
    return best.parts[0].point;
  }

  // The best own parameters of one group for the shared values in `point`: from its own values
  // there, and if `searching` from the user's starts or none as well.
  [[nodiscard]] Solution fit_own(std::size_t group, Point point, bool searching) const {
    const std::vector<PreparedParameter>& free = problem_.parts[group].prepared->parameters;
    FitProblem given = problem_.given_shared(group);
    const std::vector<PreparedParameter>& held = given.prepared->parameters;
    Point start(given.lower.size());
    for (std::size_t k = 0; k < free.size(); ++k) {
      if (free[k].role != Role::free) continue;
      (held[k].role == Role::free ? start : given.slots)[held[k].slot] = point[free[k].slot];
    }
    Solution best;
    if (searching) best = find_fit(given, options_).solution;
    if (std::ranges::none_of(start, [](double value) { return std::isnan(value); })) {
      Solution near = solve_from(given, start, options_);
      if (!searching || !squares::is_better(best, near)) best = std::move(near);
    }
    for (std::size_t k = 0; k < free.size(); ++k) {
      if (held[k].role == Role::free) point[free[k].slot] = best.point[held[k].slot];
    }
    best.point = std::move(point);
    return best;
  }

  [[nodiscard]] JointSolution complete(const Members& members, const Point& proposal) const {
    std::vector<Point> points(members.size());
    std::vector<std::size_t> iterations(members.size());
    parallel_for(members.size(), problem_.threads, [&](std::size_t k, std::size_t) {
      Solution own = fit_own(members[k], proposal, true);
      points[k] = std::move(own.point);
      iterations[k] = own.iterations;
    });
    JointSolution joint = solve(members, points);
    joint.whole.iterations += std::ranges::max(iterations);
    return joint;
  }

  [[nodiscard]] JointSolution solve(const Members& members,
                                    const std::vector<Point>& points) const {
    std::vector<FitProblem> parts;
    for (const std::size_t group : members) parts.push_back(view_of(problem_.parts[group]));
    const PosedJointly posed(parts, problem_.shared, problem_.threads);
    Point start(posed.layout.size());
    for (std::size_t k = 0; k < points.size(); ++k) posed.layout.set_part(points[k], k, start);
    squares::Settings settings = settings_of(options_);
    settings.max_iterations = options_.max_iterations.value_or(1000);
    return blocks::solve_jointly(posed.problem(), start, settings);
  }

  // Solves each group again at the final shared values, which finds saddles and plateaus. If
  // `searching`, few groups, or those that fit much worse than most, get a new search too.
  [[nodiscard]] JointSolution verified(JointSolution solution, bool searching) const {
    constexpr std::size_t few_groups = 16;
    // With the shared values held, such a group has only the one minimum.
    if (std::ranges::count(problem_.held_forms.at(0).prepared->linear, 0) == 0 &&
        options_.loss == Loss::squares && solution.whole.status == Status::converged)
      return solution;
    for (int round = 0; round < 4 && solution.whole.status != Status::not_finite && !interrupted();
         ++round) {
      const auto misfit = [&](std::size_t k) {
        return solution.parts[k].cost / static_cast<double>(problem_.parts[k].rows.count);
      };
      Members ranked = all_;
      std::ranges::sort(ranked, {}, misfit);
      const double usual = all_.size() <= few_groups ? 0 : 2 * misfit(ranked[ranked.size() / 2]);
      std::vector<Point> points(all_.size());
      std::vector<char> improved(all_.size());
      parallel_for(all_.size(), problem_.threads, [&](std::size_t k, std::size_t) {
        const Solution& part = solution.parts[k];
        const Solution again =
            fit_own(k, part.point, searching && (misfit(k) >= usual || !squares::is_sound(part)));
        improved[k] =
            static_cast<char>(again.cost < part.cost - 1e-3 * misfit(k) - 10 * again.noise);
        points[k] = (improved[k] != 0 ? again : part).point;
      });
      if (std::ranges::count(improved, 1) == 0) break;
      const Solution before = solution.whole;
      solution = solve(all_, points);
      solution.whole.iterations += before.iterations;
      solution.whole.evaluations += before.evaluations;
    }
    return solution;
  }

  SharedProblem& problem_;
  const FitOptions& options_;
  Members all_;
  Members sample_;
  std::vector<Point> proposals_;
};

}  // namespace

SharedMinimum find_shared_minimum(SharedProblem& problem, const FitOptions& options) {
  if (!uses_textbook_rules(options)) return SharedSearch(problem, options).run();
  const bool started = has_whole_start(problem.parts[0]) && !options.global;
  SharedMinimum found;
  if (!started || (is_robust(options.loss) && !options.loss_scale))
    found = SharedSearch(problem, options).run();
  const Point start = started ? problem.given_start() : found.solution.whole.point;
  return {descend_by_rules(problem.parts, problem.shared, start, options, problem.threads),
          !started && found.restarted};
}

}  // namespace talweg
