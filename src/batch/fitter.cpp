// Running a batch: blocks of fits in lanes or on the GPU, then singly whatever they left, and last
// a search for better minima where there is a misfit.
#include "batch/fitter.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <iterator>
#include <numbers>
#include <utility>

#include "batch/axis.hpp"
#include "batch/branches.hpp"
#include "batch/collect.hpp"
#include "batch/examples.hpp"
#include "batch/gather.hpp"
#include "batch/maps.hpp"
#include "batch/scales.hpp"
#include "batch/suspects.hpp"
#include "core/fail.hpp"
#include "core/interrupt.hpp"
#include "core/median.hpp"
#include "core/text.hpp"
#include "core/threads.hpp"
#include "cuda/gpu_solver.hpp"
#include "fit/search/robust.hpp"
#include "fit/single.hpp"
#include "problem/curve/curve_values.hpp"
#include "start/structure.hpp"

namespace talweg {
namespace batch {
namespace {

// A block is one task for a thread. Its size never depends on the number of threads.
constexpr std::size_t cpu_block_points = 1 << 15;
// On a GPU every thread has a block in hand, and a few of them fill the card.
constexpr std::size_t gpu_block_points = 1 << 20;
constexpr std::size_t most_block_fits = 1 << 15;
constexpr std::size_t fewest_block_fits = 64;
constexpr std::size_t blocks_between_reports = 512;
// A search costs about as much as this many attempts from an example.
constexpr std::size_t attempts_in_search = 200;

// One place in each of `count` equal runs. Offsets by the golden ratio keep them from falling in
// one column of an image.
Fits spread_places(std::size_t places, std::size_t count) {
  const std::size_t run = places / count;
  Fits sample(count);
  for (std::size_t k = 0; k < count; ++k) {
    const double offset = std::fmod(0.5 + std::numbers::phi * static_cast<double>(k), 1);
    sample[k] = k * places / count + static_cast<std::size_t>(offset * static_cast<double>(run));
  }
  return sample;
}

Fits take_sample(Fits& fits, std::size_t count) {
  Fits sample = spread_places(fits.size(), count);
  for (std::size_t& each : sample) each = std::exchange(fits[each], finished);
  std::erase(fits, finished);
  return sample;
}

bool is_sound(const FitResult& single) {
  return single.converged() && !single.warns("undetermined");
}

Fits numbers_of(std::span<const Suspect> suspects) {
  Fits fits(suspects.size());
  std::ranges::transform(suspects, fits.begin(), &Suspect::fit);
  return fits;
}

class Fitter {
 public:
  Fitter(const Plan& plan, std::size_t total, int threads, const BatchOptions& batch)
      : plan_(plan),
        batch_(batch),
        // Nothing says that a user's function may run on two threads at once.
        threads_(plan.prepared->callback ? 1 : static_cast<int>(worker_count(threads))),
        total_(total) {
    const bool on_gpu = batch.device == Device::cuda;
    if (batch.float32 && !on_gpu) fail("single precision is only for the device 'cuda'");
    if (on_gpu && !plan.obstacle.empty())
      fail("these fits cannot run on a GPU, because {}; use the CPU", plan.obstacle);
    for (int k = 0; k < threads_; ++k) {
      Worker& worker = workers_.emplace_back(Worker{Gatherer(plan), plan.slots});
      if (!plan.obstacle.empty()) continue;
      worker.solver =
          on_gpu ? cuda::make_gpu_solver(plan.task, batch.float32) : make_lane_solver(plan.task);
      if (plan.lacks_scale) worker.scaled.emplace(plan);
    }
    if (plan.follows_examples) prepare_inspectors();
  }

  // Fits the next part, and returns whether another is wanted.
  bool fit(const BatchData& data) {
    const std::size_t count = count_fits(data);
    part_ = plan_.part_of(data);
    const auto is_wanted = [&](std::size_t fit) {
      return data.skip.empty() || data.skip[fit] == 0;
    };
    outcomes_.resize(count);
    for_runs(count, threads_, [&](std::size_t first, std::size_t end) {
      for (std::size_t fit = first; fit < end; ++fit) {
        outcomes_[fit] = {};
        if (!is_wanted(fit)) maps_.store_masked(offset_ + fit);
      }
    });
    Fits fits = fits_where(count, threads_, is_wanted);
    report(count - fits.size());
    if (plan_.follows_examples) {
      fit_by_examples(fits);
    } else if (plan_.obstacle.empty()) {
      attempt(fits, nullptr);
    }
    for_blocks(fits, 1, [&](std::span<std::size_t> one, Worker& worker) {
      fit_fully(std::exchange(one[0], finished), worker);
    });
    retrying_ = true;
    if (plan_.retries) retry_misfits();
    if (plan_.retries && plan_.has_start) retry_noisy_fits();
    retrying_ = false;
    for (const std::size_t fit : branches_.align(part_, offset_, count))
      outcomes_[fit].is_single = true;
    fitted_singly_ += fits_where(count, threads_, [&](std::size_t fit) {
                        return outcomes_[fit].is_single;
                      }).size();
    offset_ += count;
    return offset_ < total_ && !interrupted();
  }

  BatchResult finish() {
    BatchResult result = maps_.finish();
    result.fitted_singly = fitted_singly_;
    return result;
  }

 private:
  struct Outcome {
    // Of a misfit that no search has yet looked into; otherwise 0. See SerialTest::evidence.
    float evidence;
    bool is_single;
  };

  struct Worker {
    Gatherer gatherer;
    // Those of the fit in hand.
    std::vector<double> slots;
    std::unique_ptr<BlockSolver> solver;
    std::optional<ScaledSolver> scaled;
    std::optional<Inspector> inspector;

    std::span<const double> solve(FitBlock& block) {
      return scaled ? scaled->solve(*solver, block, gatherer) : solver->solve(block);
    }
    void take_slots(const FitBlock& block, std::size_t place, std::span<const double> point) {
      for (std::size_t k = 0; k < point.size(); ++k) slots[k] = point[k];
      for (std::size_t k = point.size(); k < slots.size(); ++k) slots[k] = block.slot(k, place);
    }
    FitQuality quality_at(const FitBlock& block, std::size_t place) {
      return inspector->inspect(gatherer.columns_at(place), block.points, slots);
    }
  };

  void prepare_inspectors() {
    if (inspection_ || !plan_.obstacle.empty()) return;
    inspection_ = compile_inspection(plan_);
    for (Worker& worker : workers_) worker.inspector.emplace(plan_, *inspection_);
  }

  // Shares out blocks of `size` fits between the threads, and removes the fits that they finish.
  void for_blocks(Fits& fits, std::size_t size,
                  const std::function<void(std::span<std::size_t>, Worker&)>& work) {
    const auto from = [&](std::size_t first, std::size_t most) {
      return std::span(fits).subspan(first, std::min(most, fits.size() - first));
    };
    const std::size_t round = size * blocks_between_reports;
    for (std::size_t first = 0; first < fits.size() && !interrupted(); first += round) {
      const std::size_t blocks = (from(first, round).size() + size - 1) / size;
      std::atomic<std::size_t> done = 0;
      parallel_for(blocks, threads_, [&](std::size_t k, std::size_t worker) {
        if (interrupted()) return;
        const std::span<std::size_t> some = from(first + k * size, size);
        work(some, workers_[worker]);
        done += std::ranges::count(some, finished);
      });
      report(retrying_ ? 0 : done.load());
    }
    fits = collect(fits.size(), threads_, [&](std::size_t place) { return fits[place]; });
  }

  // Each round searches a sample of what is left. While its examples serve few others, the samples
  // grow, so that curves with nothing in common cost little more than their own searches.
  void fit_by_examples(Fits& fits) {
    constexpr std::size_t most_remembered = 8;
    for (const Examples& known : remembered_) attempt(fits, &known);
    std::size_t count =
        std::clamp<std::size_t>(fits.size() / Examples::capacity, 1, Examples::capacity);
    while (fits.size() > count && !interrupted()) {
      Fits sample = take_sample(fits, count);
      Examples fresh = find_examples(sample);
      const std::size_t before = fits.size();
      if (!fresh.empty()) attempt(fits, &fresh);
      const std::size_t served = before - fits.size();
      if (served >= count && remembered_.size() < most_remembered)
        remembered_.push_back(std::move(fresh));
      if (served < count + before / attempts_in_search) count *= 2;
    }
  }

  void retry_misfits() {
    // So many false alarms are within chance. They wait until a cure shows that minima are missed.
    constexpr std::size_t fits_to_a_false_alarm = 100;
    Fits clear;
    Fits faint;
    const auto has_misfit = [&](std::size_t fit) { return outcomes_[fit].evidence > 0; };
    for (const std::size_t fit : fits_where(outcomes_.size(), threads_, has_misfit))
      (is_beyond_chance(outcomes_[fit].evidence, total_) ? clear : faint).push_back(fit);
    Suspects suspects;
    suspects.add(weigh(clear));
    if (faint.size() * fits_to_a_false_alarm > outcomes_.size())
      suspects.add(weigh(std::exchange(faint, {})));
    retry(suspects, faint);
  }

  // A missed peak of a few points, or a fast tone, passes for noise in its own curve. It does not
  // beside the other curves, if it leaves much more than they do, both outright and as a share.
  void retry_noisy_fits() {
    constexpr std::size_t most_sampled = 128;
    constexpr double excess = 2;
    const auto variance = [&](std::size_t fit) {
      const double freedom = maps_.freedom(offset_ + fit);
      return freedom > 0 ? maps_.objective(offset_ + fit) / freedom : unknown;
    };
    if (outcomes_.empty()) return;
    Fits usual = spread_places(outcomes_.size(), std::min(outcomes_.size(), most_sampled));
    std::erase_if(usual, [&](std::size_t fit) { return !(variance(fit) > 0); });
    if (usual.empty()) return;
    std::vector<double> numbers(usual.size());
    std::ranges::transform(usual, numbers.begin(), variance);
    const double ceiling = noise_ceiling(numbers, maps_.freedom(offset_ + usual[0]));
    const Fits noisy = fits_where(outcomes_.size(), threads_, [&](std::size_t fit) {
      return variance(fit) > excess * ceiling && outcomes_[fit].evidence == 0;
    });
    if (noisy.empty()) return;
    std::erase_if(usual, [&](std::size_t fit) { return variance(fit) > ceiling; });
    numbers.clear();
    for (const Suspect& each : weigh(usual)) numbers.push_back(each.severity);
    Suspects suspects;
    suspects.add(weigh(noisy));
    suspects.keep_worse_than(std::max(median(numbers) + std::log(excess), std::log(least_misfit)));
    ceiling_ = ceiling;
    retry(suspects, {});
    ceiling_.reset();
  }

  // Searches a few suspects, and more for as long as that cures some. Those cured are examples for
  // the rest. The `reserve` join them at the first cure.
  void retry(Suspects& suspects, Fits reserve) {
    constexpr std::size_t searches_for_a_cure = 4;
    std::size_t like_cured = 0;
    // After any cure, it takes two rounds in a row with none to end the search.
    for (int patience = 1; patience > 0 && !suspects.empty() && !interrupted();) {
      prepare_inspectors();
      const std::vector<Suspect> drawn = suspects.draw(like_cured);
      Fits left = numbers_of(drawn);
      const Examples examples = find_examples(left);
      const std::size_t cured = drawn.size() - left.size();
      patience = cured > 0 ? 2 : patience - 1;
      for (const Suspect& suspect : drawn) {
        if (!std::ranges::binary_search(left, suspect.fit)) suspects.note_cure(suspect);
      }
      if (cured > 0) suspects.add(weigh(std::exchange(reserve, {})));
      const std::size_t served = serve(suspects, examples, drawn.size());
      like_cured = std::max(served < cured ? searches_for_a_cure * cured : 0, few_suspects);
    }
  }

  std::vector<Suspect> weigh(Fits fits) {
    std::vector<Suspect> suspects(fits.size());
    for_blocks(fits, fewest_block_fits, [&](std::span<std::size_t> some, Worker& worker) {
      worker.gatherer.gather(part_, some);
      for (std::size_t place = 0; place < some.size(); ++place) {
        const double severity =
            std::log(maps_.objective(offset_ + some[place]) / worker.gatherer.spread_at(place));
        suspects[&some[place] - fits.data()] = {some[place],
                                                std::isfinite(severity) ? severity : 0};
      }
    });
    return suspects;
  }

  // Tries the examples on as many suspects as their searches cost, and on more for as long as that
  // is cheaper than searching. Returns how many were cured.
  std::size_t serve(Suspects& suspects, const Examples& examples, std::size_t searches) {
    if (examples.empty() || !plan_.obstacle.empty()) return 0;
    std::vector<Suspect> failed;
    std::size_t served = 0;
    for (std::size_t earned = searches; earned > 0 && !suspects.empty() && !interrupted();) {
      const std::vector<Suspect> drawn = suspects.draw_like_cured(earned * attempts_in_search);
      Fits left = numbers_of(drawn);
      attempt(left, &examples);
      served += earned = drawn.size() - left.size();
      std::ranges::copy_if(drawn, std::back_inserter(failed), [&](const Suspect& suspect) {
        return std::ranges::binary_search(left, suspect.fit);
      });
    }
    suspects.add(failed);
    return served;
  }

  // Whether a minimum is to take the place of one that has a misfit.
  [[nodiscard]] bool cures(std::size_t fit, double cost, bool has_misfit) const {
    constexpr double least_gain = 1e-5;
    return cost < (1 - least_gain) * maps_.objective(offset_ + fit) &&
           !(has_misfit && plan_.has_start) &&
           (!ceiling_ || cost <= *ceiling_ * maps_.freedom(offset_ + fit));
  }

  // Searches each fit of the sample, and leaves in it those that a retry did not cure.
  Examples find_examples(Fits& sample) {
    std::vector<std::optional<Example>> found(sample.size());
    for_blocks(sample, 1, [&](std::span<std::size_t> one, Worker& worker) {
      const FitBlock& block = worker.gatherer.gather(part_, one);
      const std::optional<FitResult> single = fit_fully(one[0], worker);
      if (single || !retrying_) one[0] = finished;
      if (!single || !is_sound(*single)) return;
      const FitQuality quality =
          inspection_ ? worker.quality_at(block, 0) : quality_of(plan_, *single);
      const double* curve = worker.gatherer.columns_at(0)[plan_.task.response];
      if (quality.is_significant())
        found[one.data() - sample.data()] = {{curve, curve + block.points}, worker.slots, quality};
    });
    Examples examples;
    for (std::optional<Example>& example : found) {
      if (example) examples.add(std::move(*example));
    }
    return examples;
  }

  // Follows each fit's start, or its nearest example's, and finishes those that leave no doubt.
  void attempt(Fits& fits, const Examples* examples) {
    const bool on_gpu = batch_.device == Device::cuda;
    const std::size_t points = on_gpu ? gpu_block_points : cpu_block_points;
    const std::size_t size = plan_.obstacle.empty() ? std::clamp(points / part_.points,
                                                                 fewest_block_fits, most_block_fits)
                                                    : 1;
    const std::size_t width = plan_.task.record_width();
    for_blocks(fits, size, [&](std::span<std::size_t> some, Worker& worker) {
      FitBlock& block = worker.gatherer.gather(part_, some);
      std::vector<const Example*> followed(some.size());
      if (examples != nullptr) followed = start_from(*examples, block, worker);
      if (!worker.solver) {
        worker.take_slots(block, 0, {});
        if (attempt_singly(some[0], *followed[0], worker)) some[0] = finished;
        return;
      }
      const double* records = worker.solve(block).data();
      for (std::size_t place = 0; place < some.size(); ++place) {
        if (accept(some[place], records + place * width, followed[place], block, place, worker))
          some[place] = finished;
      }
      const std::size_t later = fits.size() - (some.data() - fits.data());
      if (on_gpu && examples == nullptr && later > size * threads_) finish_few(some, worker);
    });
  }

  // Fits what a block left, while other threads keep the card busy. If that is much, it waits to be
  // shared out evenly, as does what the last blocks leave.
  void finish_few(std::span<std::size_t> some, Worker& worker) {
    constexpr std::ptrdiff_t fits_to_one_left = 16;
    const std::ptrdiff_t left = std::ssize(some) - std::ranges::count(some, finished);
    if (left == 0 || left * fits_to_one_left > std::ssize(some)) return;
    for (std::size_t& fit : some) {
      if (fit != finished && !interrupted()) fit_fully(std::exchange(fit, finished), worker);
    }
  }

  std::vector<const Example*> start_from(const Examples& examples, FitBlock& block,
                                         Worker& worker) const {
    std::vector<const Example*> followed(block.fits);
    for (std::size_t place = 0; place < block.fits; ++place) {
      const double* curve = worker.gatherer.columns_at(place)[plan_.task.response];
      followed[place] = &examples.nearest({curve, block.points});
    }
    for (std::size_t slot = 0; slot < plan_.task.size(); ++slot) {
      if (part_.own[slot] && !retrying_) continue;
      block.slots[slot].clear();
      for (const Example* example : followed) block.slots[slot].push_back(example->slots[slot]);
    }
    block.first_phase = FitPhase::projecting;
    return followed;
  }

  // Stores a FitRecord, unless it is in doubt.
  bool accept(std::size_t fit, const double* record, const Example* followed, const FitBlock& block,
              std::size_t place, Worker& worker) {
    const auto rows = static_cast<std::size_t>(record[FitRecord::rows]);
    const bool lacks_rows = worker.gatherer.lacks_rows(place, rows);
    if (rows == 0 && !lacks_rows && !plan_.chooses_per_fit) {
      maps_.store_masked(offset_ + fit);
    } else if (rows == 0) {
      maps_.store_refusal(offset_ + fit, "it has no usable points");
    } else {
      if (record[FitRecord::phase] != FitPhase::verified) return false;
      worker.take_slots(block, place, {record + FitRecord::point, plan_.task.size()});
      // A single fit gives a width that has passed through zero the sign of its start.
      const auto is_mirrored = [&](std::size_t k) {
        return worker.slots[k] * block.slot(k, place) < 0;
      };
      if (std::ranges::any_of(plan_.even_slots, is_mirrored)) return false;
      if (followed != nullptr &&
          !followed->accepts(plan_.task, worker.slots, worker.quality_at(block, place)))
        return false;
      const double evidence = evidence_of_misfit(fit, record, place, worker);
      // A misfit swells the scale, and costs at two scales cannot be compared.
      if (plan_.lacks_scale && (evidence > 0 || retrying_)) return false;
      if (retrying_ && !cures(fit, record[FitRecord::cost], evidence > 0)) return false;
      const FittedResponse fitted = {plan_.prepared->noise, rows, record[FitRecord::cost]};
      bool has_outliers = false;
      const double variance = fitted.noise.is_robust()
                                  ? robust_variance(fit, worker.slots, has_outliers)
                                  : measure_scatter({&fitted, 1}, plan_.task.size(), {}).variance;
      if (std::isnan(variance)) return false;
      // A run of outliers is structure that a robust fit is meant to leave.
      maps_.store(offset_ + fit, record, worker.slots, variance,
                  (lacks_rows ? FitNote::rows_skipped : 0) |
                      (evidence > 0 && !has_outliers ? FitNote::poor_fit : 0) |
                      (retrying_ && plan_.has_start ? FitNote::restarted : 0));
      outcomes_[fit] = {static_cast<float>(evidence), false};
    }
    return true;
  }

  // 0 for no misfit. Where the solver's test does not suffice, that of a single fit is made.
  [[nodiscard]] double evidence_of_misfit(std::size_t fit, const double* record, std::size_t place,
                                          const Worker& worker) const {
    const double structure = record[FitRecord::structure];
    if (structure < 0 || (structure == 0 && worker.gatherer.is_scattered(place))) {
      const Curve curve(plan_, part_, fit);
      const FitProblem problem = set_up(plan_.model, curve.data(), plan_.options_at(worker.slots));
      if (shows_structure(problem, problem.start())) return infinity;
    }
    const NoiseModel& noise = plan_.prepared->noise;
    const double cost = record[FitRecord::cost];
    const double freedom = record[FitRecord::rows] - static_cast<double>(plan_.task.size());
    const bool too_large = noise.sigma && !noise.is_robust() && rules_out(cost, freedom);
    return std::max(structure, too_large ? cost - freedom * (1 + std::log(cost / freedom)) : 0);
  }

  // NaN where a single fit would look further: if outliers are so large as to hide the rounding
  // error, or a third of the rows lie beyond the scale.
  [[nodiscard]] double robust_variance(std::size_t fit, std::span<const double> slots,
                                       bool& has_outliers) const {
    const Curve curve(plan_, part_, fit);
    FitProblem problem = set_up(plan_.model, curve.data(), plan_.options_at(slots));
    const double data_squared = problem.data_squared;
    discount_outliers(problem);
    const FittedResponse fitted = {problem.noise(), problem.rows.count, unknown,
                                   CurveValues(problem).residuals_at(problem.start())};
    const auto beyond = std::ranges::count_if(fitted.residuals, [&](double residual) {
      return std::abs(residual) > problem.loss_scale();
    });
    if (problem.data_squared < data_squared || 3 * beyond > std::ssize(fitted.residuals))
      return unknown;
    const RobustScale scale = {problem.loss_scale(), least_deviation(problem)};
    const Dispersion scatter = measure_scatter({&fitted, 1}, plan_.task.size(), scale);
    const double limit = outlier_limit(problem.noise(), problem.rows.count, scatter);
    has_outliers = std::ranges::any_of(fitted.residuals,
                                       [&](double residual) { return std::abs(residual) > limit; });
    return scatter.variance;
  }

  bool attempt_singly(std::size_t fit, const Example& followed, Worker& worker) {
    FitOptions options = plan_.options_at(worker.slots);
    options.method = "lm";
    const std::optional<FitResult> single = fit_one(fit, options, OnMisfit::keep, worker);
    if (!single) return true;
    if (!is_sound(*single) ||
        !followed.accepts(plan_.task, worker.slots, quality_of(plan_, *single)))
      return false;
    store(fit, *single, false, worker);
    return true;
  }

  // As a single fit, which searches for the starts that it lacks. A retry that does not cure the
  // fit returns nothing.
  std::optional<FitResult> fit_fully(std::size_t fit, Worker& worker) {
    plan_.write_starts(part_, fit, worker.slots);
    // Outliers hide a robust fit's misfit from its warnings, so it cannot wait for a retry.
    const bool searches = retrying_ || plan_.prepared->noise.is_robust();
    FitOptions options = plan_.options_at(worker.slots);
    options.global = options.global || ceiling_;  // Alone, it would see no reason to search.
    std::optional<FitResult> single =
        fit_one(fit, options, searches ? OnMisfit::search : OnMisfit::keep, worker);
    if (!single || (retrying_ && !(single->converged() &&
                                   cures(fit, single->objective, single->warns("poor_fit")))))
      return std::nullopt;
    store(fit, *single, searches || !plan_.has_start || single->warns("restarted"), worker);
    return single;
  }

  // Leaves the fitted values in the worker's slots. Data that are refused are stored as such.
  std::optional<FitResult> fit_one(std::size_t fit, const FitOptions& options, OnMisfit on_misfit,
                                   Worker& worker) {
    try {
      FitResult single =
          fit_single(plan_.model, Curve(plan_, part_, fit).data(), options, on_misfit);
      for (const Parameter& parameter : plan_.prepared->parameters) {
        if (parameter.role == Role::free)
          worker.slots[parameter.slot] = single[parameter.name].value;
      }
      worker.slots[plan_.prepared->scale_slot()] = single.loss_scale;
      return single;
    } catch (const InputError& error) {
      if (!retrying_) maps_.store_refusal(offset_ + fit, error.what());
      return std::nullopt;
    }
  }

  void store(std::size_t fit, const FitResult& single, bool searched, Worker& worker) {
    // A single fit counts the masked points among those that it skipped.
    const bool skipped = single.warns("rows_skipped");
    if (skipped) worker.gatherer.gather(part_, {&fit, 1});
    maps_.store(offset_ + fit, single, skipped && worker.gatherer.lacks_rows(0, single.points));
    outcomes_[fit] = {single.warns("poor_fit") && !searched ? HUGE_VALF : 0, true};
  }

  void report(std::size_t newly_done) {
    done_ += newly_done;
    if (batch_.progress) batch_.progress(done_, total_);
  }

  const Plan& plan_;
  const BatchOptions& batch_;
  int threads_;
  std::size_t total_;
  Maps maps_{plan_, total_, threads_};
  Branches branches_{plan_, maps_, threads_};
  std::optional<Program> inspection_;
  std::vector<Worker> workers_;
  // Examples that served well, for the later parts.
  std::vector<Examples> remembered_;

  Part part_;
  // For each fit of the part.
  std::vector<Outcome, Uninitialized<Outcome>> outcomes_;
  // Whether the fits in hand are stored already, with a misfit, and are replaced only by a cure.
  bool retrying_ = false;
  // Where they are retried for their variance, the most that a cure may leave.
  std::optional<double> ceiling_;
  // The number of the part's first fit in the whole.
  std::size_t offset_ = 0;
  std::size_t done_ = 0;
  std::size_t fitted_singly_ = 0;
};

}  // namespace

BatchResult fit_parts(const Model& model, const Shape& shape,
                      const std::function<const BatchData&()>& next_part, const FitOptions& options,
                      const BatchOptions& batch) {
  const BatchData* part = &next_part();
  static_cast<void>(count_fits(*part));
  const Plan plan(model, *part, options);
  Fitter fitter(plan, product(shape), options.threads, batch);
  while (fitter.fit(*part)) part = &next_part();
  BatchResult result = fitter.finish();
  result.shape = shape.empty() ? Shape{1} : shape;
  return result;
}

}  // namespace batch

BatchResult fit_batch(const Model& model, const BatchData& data, const FitOptions& options,
                      const BatchOptions& batch) {
  BatchData whole = data;
  if (options.sigma.values) whole.sigma = *options.sigma.values;
  if (options.weights.values) whole.weights = *options.weights.values;
  if (options.trials.values) whole.weights = *options.trials.values;
  if (options.sigma_x.values) {
    FitOptions named = options;
    named.sigma_x =
        whole.columns.emplace_back(NamedNumbers{"the given sigma_x", *options.sigma_x.values}).name;
    return fit_batch(model, whole, named, batch);
  }
  if (batch.axis) return batch::fit_along_axis(model, whole, options, batch);
  const std::size_t fits = batch::count_fits(whole);
  const batch::Shape shape = data.shape.empty() ? batch::Shape{fits} : data.shape;
  if (const std::size_t room = batch::product(shape); room != fits)
    fail("the shape has room for {}, but the data hold {}", count_of(room, "fit"), fits);
  return batch::fit_parts(
      model, shape, [&]() -> const BatchData& { return whole; }, options, batch);
}

BatchResult fit_batch(const Model& model, std::span<const double> x, Numbers curves,
                      const FitOptions& options, const BatchOptions& batch) {
  return fit_batch(model, {.points = x.size(), .columns = {{"x", x}}, .response = curves}, options,
                   batch);
}

Device device_named(std::string_view name) {
  if (equal_ignoring_case(name, "cpu")) return Device::cpu;
  if (equal_ignoring_case(name, "cuda")) return Device::cuda;
  fail("there is no device '{}'; the devices are cpu and cuda", name);
}

}  // namespace talweg
