// Running a batch: blocks of fits in lanes or on the GPU, then singly whatever they left, and last
// a search for better minima where there is a misfit.
#include "batch/fitter.hpp"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cfloat>
#include <cmath>
#include <iterator>
#include <numbers>
#include <utility>

#include "batch/branches.hpp"
#include "batch/collect.hpp"
#include "batch/examples.hpp"
#include "batch/gather.hpp"
#include "batch/maps.hpp"
#include "batch/suspects.hpp"
#include "core/fail.hpp"
#include "core/interrupt.hpp"
#include "core/order.hpp"
#include "core/threads.hpp"
#include "cuda/gpu_solver.hpp"
#include "fit/single.hpp"
#include "problem/curve/dynamics.hpp"
#include "start/structure.hpp"

namespace talweg::batch {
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
  Fitter(const Plan& plan, std::size_t total, int threads, const BatchOptions& batch,
         MapsOnCard* kept)
      : plan_(plan),
        batch_(batch),
        // Nothing says that a user's function may run on two threads at once.
        threads_(plan.prepared->callback ? 1 : static_cast<int>(worker_count(threads))),
        total_(total),
        maps_(plan, total, threads_, plan.obstacle.empty() ? kept : nullptr) {
    if (batch.float32 && !plan.card) fail("single precision is only for the device 'cuda'");
    if (plan.card && plan.prepared->dynamics)
      fail("differential equations cannot run on a GPU; use the CPU");
    if (plan.card && !plan.obstacle.empty())
      fail("these fits cannot run on a GPU, because {}; use the CPU", plan.obstacle);
    for (int k = 0; k < threads_; ++k) workers_.push_back({Gatherer(plan), plan.slots});
  }

  // Fits the next part, and returns whether another is wanted.
  bool fit(const BatchData& data) {
    const std::size_t count = count_fits(data);
    part_ = plan_.part_of(data);
    const auto is_wanted = [&](std::size_t fit) {
      return data.skip.empty() || data.skip[fit] == 0;
    };
    outcomes_.resize(count);
    is_single_.assign(count, 0);
    for_runs(count, threads_, run_length, [&](std::size_t first, std::size_t end) {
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
    for (const std::size_t fit : branches_.align(part_, offset_, count)) is_single_[fit] = 1;
    fitted_singly_ += std::reduce(is_single_.begin(), is_single_.end(), std::size_t{0});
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
    // See Inspection.
    float unexplained;
  };

  struct Worker {
    Gatherer gatherer;
    // Those of the fit in hand.
    std::vector<double> slots;
    // Made when it is first needed.
    std::unique_ptr<BlockSolver> solver;
  };

  // Shares out blocks of `size` fits between the threads, and removes the fits that they finish.
  void for_blocks(Fits& fits, std::size_t size,
                  const std::function<void(std::span<std::size_t>, Worker&)>& work) {
    const auto from = [&](std::size_t first, std::size_t most) {
      return std::span(fits).subspan(first, std::min(most, fits.size() - first));
    };
    const std::size_t round = size * blocks_between_reports;
    std::size_t left = fits.size();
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
      left -= done;
    }
    fits = collect(left > 0 ? fits.size() : 0, threads_,
                   [&](std::size_t place) { return fits[place]; });
  }

  // Each round searches a sample of what is left. While its examples serve few others, the samples
  // grow, so that curves with nothing in common cost little more than their own searches.
  void fit_by_examples(Fits& fits) {
    constexpr std::size_t most_remembered = 8;
    for (const Examples& known : remembered_) attempt(fits, &known);
    std::size_t count =
        std::clamp<std::size_t>(fits.size() / ExampleTable::capacity, 1, ExampleTable::capacity);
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
    suspect(clear, suspects);
    if (faint.size() * fits_to_a_false_alarm > outcomes_.size())
      suspect(std::exchange(faint, {}), suspects);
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
    numbers.clear();
    for (const std::size_t fit : usual) {
      if (variance(fit) <= ceiling) numbers.push_back(severity(fit));
    }
    const double mildest = std::max(median(numbers) + std::log(excess), std::log(least_misfit));
    const auto is_noisy = [&](std::size_t fit) {
      return variance(fit) > excess * ceiling && outcomes_[fit].evidence == 0 &&
             severity(fit) > mildest;
    };
    Suspects suspects;
    suspect(fits_where(outcomes_.size(), threads_, is_noisy), suspects);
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
      const std::vector<Suspect> drawn = suspects.draw(like_cured);
      Fits left = numbers_of(drawn);
      const Examples examples = find_examples(left);
      const std::size_t cured = drawn.size() - left.size();
      patience = cured > 0 ? 2 : patience - 1;
      for (const Suspect& each : drawn) {
        if (!std::ranges::binary_search(left, each.fit)) suspects.note_cure(each);
      }
      if (cured > 0) suspect(std::exchange(reserve, {}), suspects);
      const std::size_t served = serve(suspects, examples, drawn.size());
      like_cured = std::max(served < cured ? searches_for_a_cure * cured : 0, few_suspects);
    }
  }

  [[nodiscard]] double severity(std::size_t fit) const {
    const double logarithm = std::log(std::max(outcomes_[fit].unexplained, FLT_MIN));
    return std::isfinite(logarithm) ? logarithm : 0;
  }
  void suspect(const Fits& fits, Suspects& suspects) const {
    for (const std::size_t fit : fits) suspects.add({fit, severity(fit)});
  }

  // Tries the examples on as many suspects as their searches cost, and on more for as long as that
  // is cheaper than searching. Returns how many were cured.
  std::size_t serve(Suspects& suspects, const Examples& examples, std::size_t searches) {
    if (examples.empty() || !plan_.obstacle.empty()) return 0;
    Fits failed;
    std::size_t served = 0;
    for (std::size_t earned = searches; earned > 0 && !suspects.empty() && !interrupted();) {
      Fits left = numbers_of(suspects.draw_like_cured(earned * attempts_in_search));
      const std::size_t drawn = left.size();
      attempt(left, &examples);
      served += earned = drawn - left.size();
      failed.insert(failed.end(), left.begin(), left.end());
    }
    suspect(failed, suspects);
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
      const std::size_t fit = one[0];
      const std::optional<FitResult> single = fit_fully(fit, worker);
      if (single || !retrying_) one[0] = finished;
      if (!single || !is_sound(*single)) return;
      const FitQuality<double> quality =
          quality_at(plan_, part_, fit, worker.slots, single->objective);
      if (!quality.is_significant()) return;
      worker.gatherer.gather(part_, {&fit, 1});
      const std::span<const double> curve = worker.gatherer.response_at(0);
      const std::span<const double> point = std::span(worker.slots).first(plan_.task.size());
      found[one.data() - sample.data()] = {
          {curve.begin(), curve.end()}, {point.begin(), point.end()}, quality};
    });
    Examples examples;
    for (const std::optional<Example>& example : found) {
      if (example) examples.add(*example);
    }
    return examples;
  }

  // Follows each fit's start, or its nearest example's, and finishes those that leave no doubt.
  void attempt(Fits& fits, const Examples* examples) {
    if (!plan_.obstacle.empty()) {
      return for_blocks(fits, 1, [&](std::span<std::size_t> one, Worker& worker) {
        if (attempt_singly(one[0], *examples, worker)) one[0] = finished;
      });
    }
    const std::size_t points = plan_.card ? gpu_block_points : cpu_block_points;
    const std::size_t size =
        std::clamp(std::bit_floor(points / part_.points), fewest_block_fits, most_block_fits);
    for_blocks(fits, size, [&](std::span<std::size_t> some, Worker& worker) {
      const std::size_t left = solve(some, examples, batch_.float32, worker);
      if (left == 0 || !plan_.card || examples != nullptr) return;
      const std::size_t later = fits.size() - (some.data() - fits.data());
      finish_doubtful(some, later > size * threads_, worker);
    });
  }

  [[nodiscard]] bool reviews_all(const Worker& worker) const {
    return retrying_ || plan_.prepared->dynamics || worker.gatherer.may_be_scattered();
  }

  // Returns how many fits it leaves.
  std::size_t solve(std::span<std::size_t> some, const Examples* examples, bool float32,
                    Worker& worker) {
    if (!worker.solver) {
      worker.solver = plan_.card ? cuda::make_gpu_solver(plan_.task, *plan_.card, maps_.on_card())
                                 : make_lane_solver(plan_.task);
    }
    FitBlock& block = worker.gatherer.gather(part_, some);
    block.float32 = float32;
    block.is_kept = maps_.on_card() != nullptr && !reviews_all(worker);
    if (examples != nullptr) worker.gatherer.follow(examples->table(), retrying_);
    std::size_t left = 0;
    worker.solver->solve(block, [&](std::size_t first, std::size_t count, const FitMaps& found) {
      left += keep_sound(some.subspan(first, count), first, found, worker);
    });
    return left;
  }

  // Of what a block left on a GPU. Most of the doubts of single precision are its own, so the card
  // tries again in double. A few others are fitted here if later blocks keep the card busy; more
  // wait to be shared out evenly.
  void finish_doubtful(std::span<std::size_t> block, bool is_card_busy, Worker& worker) {
    // The CPU fits fewer sooner than a card is asked for another kernel.
    constexpr std::size_t fewest_for_launch = 16;
    constexpr std::size_t fits_to_one_left = 16;
    Fits fits;
    std::ranges::remove_copy(block, std::back_inserter(fits), finished);
    const std::size_t left = batch_.float32 && fits.size() >= fewest_for_launch
                                 ? solve(fits, nullptr, false, worker)
                                 : fits.size();
    const bool fits_here = is_card_busy && left * fits_to_one_left <= block.size();
    auto next = fits.begin();
    for (std::size_t& fit : block) {
      if (fit != finished) fit = *next++;
      if (fit != finished && fits_here && !interrupted())
        fit_fully(std::exchange(fit, finished), worker);
    }
  }

  // Stores the fits that leave no doubt, a run at a time, and returns how many are left. The first
  // has this `place` in the worker's block.
  std::size_t keep_sound(std::span<std::size_t> fits, std::size_t place, const FitMaps& found,
                         Worker& worker) {
    const FitBlock& block = worker.gatherer.block();
    const bool may_be_plain = !reviews_all(worker);
    const auto is_plain = [&](std::size_t k) {
      return may_be_plain && found.notes[k] != FitMaps::doubtful && found.evidence[k] == 0 &&
             found.points[k] == block.points;
    };
    std::size_t left = 0;
    for (std::size_t first = 0, end = 0; first < fits.size(); first = end) {
      const std::size_t fit = fits[first];
      end = first + 1;
      if (found.points[first] == 0) {
        store_empty(std::exchange(fits[first], finished), place + first, worker);
      } else if (is_plain(first) || review(fit, found, first, place + first, worker)) {
        while (end < fits.size() && fits[end] == fit + (end - first) && is_plain(end)) ++end;
        maps_.store(offset_ + fit, end - first, found, first, block, place + first);
        Outcome* outcome = &outcomes_[fit];
        for (std::size_t k = first; k < end; ++k)
          *outcome++ = {found.evidence[k], found.unexplained[k]};
        std::ranges::fill(fits.subspan(first, end - first), finished);
        std::fill_n(&is_single_[fit], end - first, 0);
      } else {
        ++left;
      }
    }
    return left;
  }

  void store_empty(std::size_t fit, std::size_t place, Worker& worker) {
    if (plan_.chooses_per_fit || worker.gatherer.lacks_rows(place, 0))
      return maps_.store_refusal(offset_ + fit, "it has no usable points");
    maps_.store_masked(offset_ + fit);
  }

  // Whether to keep a fit, by what its solver cannot know. It amends the fit's `entry`.
  bool review(std::size_t fit, const FitMaps& found, std::size_t entry, std::size_t place,
              Worker& worker) const {
    unsigned char& notes = found.notes[entry];
    float& evidence = found.evidence[entry];
    if (notes == FitMaps::doubtful) return false;
    // A single fit has its own first time, and solves more finely if the data are precise.
    const std::size_t rows = found.points[entry];
    if (const auto& dynamics = plan_.prepared->dynamics;
        dynamics && ((dynamics->starts_at_first_row && rows < worker.gatherer.block().points) ||
                     finer_tolerance(found.unexplained[entry], rows)))
      return false;
    if (evidence == 0 && worker.gatherer.is_scattered(place)) {
      read_slots(plan_.task, found, entry, worker.gatherer.block(), place, worker.slots);
      const Curve curve(plan_, part_, fit);
      const FitProblem problem = set_up(plan_.model, curve.data(), plan_.options_at(worker.slots));
      if (shows_structure(problem, problem.start())) {
        if (problem.noise().is_robust()) return false;  // It may be only a run of outliers.
        evidence = HUGE_VALF;
        notes |= FitNote::poor_fit;
      }
    }
    // A misfit swells the scale, and costs at two scales cannot be compared.
    if (plan_.lacks_scale && (evidence > 0 || retrying_)) return false;
    if (retrying_ && !cures(fit, found.numbers[entry], evidence > 0)) return false;
    if (retrying_ && plan_.has_start) notes |= FitNote::restarted;
    if (worker.gatherer.lacks_rows(place, found.points[entry])) notes |= FitNote::rows_skipped;
    return true;
  }

  bool attempt_singly(std::size_t fit, const Examples& examples, Worker& worker) {
    const int size = static_cast<int>(plan_.task.size());
    worker.gatherer.gather(part_, {&fit, 1});
    const Followed<double> followed = examples.nearest(worker.gatherer.response_at(0));
    plan_.write_starts(part_, fit, worker.slots);
    for (int i = 0; i < size; ++i) {
      if (!part_.own[i]) worker.slots[i] = followed.at(ExampleTable::point + i);
    }
    FitOptions options = plan_.options_at(worker.slots);
    options.method = "lm";
    const std::optional<FitResult> single = fit_one(fit, options, OnMisfit::keep, worker);
    if (!single) return true;
    const Limits<double> limits = {plan_.task.lower.data(), plan_.task.upper.data()};
    if (!is_sound(*single) ||
        !followed.accepts(plan_.task.rules, limits, size, worker.slots,
                          quality_at(plan_, part_, fit, worker.slots, single->objective)))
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
    const double unexplained =
        std::isnan(single.r_squared) && plan_.retries
            ? quality_at(plan_, part_, fit, worker.slots, single.objective).unexplained
            : std::max(1 - single.r_squared, DBL_EPSILON);
    outcomes_[fit] = {single.warns("poor_fit") && !searched ? HUGE_VALF : 0,
                      static_cast<float>(unexplained)};
    is_single_[fit] = 1;
  }

  void report(std::size_t newly_done) {
    done_ += newly_done;
    if (batch_.progress) batch_.progress(done_, total_);
  }

  const Plan& plan_;
  const BatchOptions& batch_;
  int threads_;
  std::size_t total_;
  Maps maps_;
  Branches branches_{plan_, maps_, threads_};
  std::vector<Worker> workers_;
  // Examples that served well, for the later parts.
  std::vector<Examples> remembered_;

  Part part_;
  // For each fit of the part.
  std::vector<Outcome, Uninitialized<Outcome>> outcomes_;
  std::vector<std::uint8_t> is_single_;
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
                      const BatchOptions& batch, MapsOnCard* kept) {
  const BatchData* part = &next_part();
  static_cast<void>(count_fits(*part));
  const Plan plan(model, *part, options, batch.device);
  Fitter fitter(plan, product(shape), options.threads, batch, kept);
  while (fitter.fit(*part)) part = &next_part();
  BatchResult result = fitter.finish();
  result.shape = shape.empty() ? Shape{1} : shape;
  return result;
}

}  // namespace talweg::batch
