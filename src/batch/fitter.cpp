// Running a batch: blocks of fits in lanes or on the GPU, and then singly whatever they left.
#include "batch/fitter.hpp"

#include <algorithm>
#include <cmath>

#include "batch/lane_solver.hpp"
#include "core/fail.hpp"
#include "core/interrupt.hpp"
#include "core/threads.hpp"
#include "cuda/gpu_solver.hpp"
#include "fit/search/robust.hpp"
#include "problem/curve/curve_values.hpp"

namespace talweg::batch {
namespace {

constexpr std::size_t finished = -1;

// A block is one task for a thread, and progress is reported between waves of them. Sizes are
// counted in points, and never depend on the number of threads.
std::size_t fits_in_block(Device device, std::size_t points) {
  return std::max<std::size_t>((device == Device::cuda ? 1 << 22 : 1 << 15) / points, 64);
}
constexpr std::size_t blocks_in_wave(Device device) { return device == Device::cuda ? 32 : 512; }

int threads_for(const Plan& plan, const BatchOptions& batch, int threads) {
  // Nothing says that a user's function may run on two threads at once.
  if (plan.prepared->callback) return 1;
  constexpr std::size_t enough_to_feed_a_gpu = 4;
  const std::size_t workers = worker_count(threads);
  return static_cast<int>(batch.device == Device::cuda ? std::min(workers, enough_to_feed_a_gpu)
                                                       : workers);
}

// Up to `count` of the fits, evenly spread, which are taken out of them.
std::vector<std::size_t> take_sample(std::vector<std::size_t>& fits, std::size_t count) {
  if (fits.size() <= count) return std::exchange(fits, {});
  std::vector<std::size_t> sample(count);
  for (std::size_t k = 0; k < count; ++k) {
    // Uneven offsets keep the sample from falling in one column of an image.
    const double offset = std::fmod(0.5 + 0.618 * static_cast<double>(k), 1);
    const std::size_t share = fits.size() / count;
    const auto within = static_cast<std::size_t>(offset * static_cast<double>(share));
    sample[k] = std::exchange(fits[k * fits.size() / count + within], finished);
  }
  std::erase(fits, finished);
  return sample;
}

bool is_sound(const FitResult& single) {
  return single.converged() && !single.warns("undetermined");
}

}  // namespace

Fitter::Fitter(const Model& model, const BatchData& first, std::size_t fits,
               const FitOptions& options, BatchOptions batch)
    : batch_(std::move(batch)),
      plan_(make_plan(model, first, options)),
      threads_(threads_for(plan_, batch_, options.threads)),
      total_(fits),
      maps_(plan_, fits, threads_) {
  const bool on_gpu = batch_.device == Device::cuda;
  if (batch_.float32 && !on_gpu) fail("single precision is only for the device 'cuda'");
  if (on_gpu && !plan_.obstacle.empty())
    fail("these fits cannot run on a GPU, because {}; use the CPU", plan_.obstacle);
  if (plan_.searches && plan_.obstacle.empty()) inspection_ = compile_inspection(plan_);
  for (int k = 0; k < threads_; ++k) {
    Worker& worker = workers_.emplace_back(Worker{Gatherer(plan_)});
    if (inspection_) worker.inspector.emplace(plan_, *inspection_);
    if (!plan_.obstacle.empty()) continue;
    worker.solver =
        on_gpu ? cuda::make_gpu_solver(plan_.task, batch_.float32) : make_lane_solver(plan_.task);
  }
}

void Fitter::fit(const BatchData& part) {
  part_ = &part;
  const std::size_t count = count_fits(part);
  const std::size_t wave =
      blocks_in_wave(batch_.device) * fits_in_block(batch_.device, part.points);
  for (std::size_t first = 0; first < count && !interrupted(); first += wave) {
    const std::size_t end = std::min(first + wave, count);
    Fits fits;
    fits.reserve(end - first);
    for (std::size_t fit = first; fit < end; ++fit) {
      if (part.skip.empty() || part.skip[fit] == 0) {
        fits.push_back(fit);
      } else {
        maps_.store_masked(offset_ + fit);
      }
    }
    report(end - first - fits.size());
    fit_wave(std::move(fits));
  }
  offset_ += count;
}

BatchResult Fitter::finish() {
  BatchResult result = maps_.finish();
  result.fitted_singly = fitted_singly_;
  result.shape = {total_};
  return result;
}

void Fitter::fit_wave(Fits fits) {
  if (follows_examples()) {
    fits = fit_by_examples(std::move(fits));
  } else if (plan_.obstacle.empty()) {
    fits = attempt(fits, nullptr);
  }
  fit_singly(fits, nullptr);
}

// Each round searches a sample of what is left. While its examples serve few others, the samples
// grow, so that curves with nothing in common cost little more than their own searches.
Fitter::Fits Fitter::fit_by_examples(Fits fits) {
  constexpr std::size_t most_remembered = 8;
  for (const Examples& known : examples_) fits = attempt(fits, &known);
  std::size_t count = std::clamp<std::size_t>(fits.size() / 8, 1, Examples::capacity);
  while (fits.size() > count && !interrupted()) {
    Examples fresh;
    fit_singly(take_sample(fits, count), &fresh);
    const std::size_t before = fits.size();
    if (fresh.size() > 0) fits = attempt(fits, &fresh);
    const std::size_t served = before - fits.size();
    if (served >= count && examples_.size() < most_remembered)
      examples_.push_back(std::move(fresh));
    if (served < count + before / 200) count *= 2;
  }
  return fits;
}

Fitter::Fits Fitter::attempt(const Fits& fits, const Examples* examples) {
  Fits left = fits;
  const std::size_t size = plan_.obstacle.empty() ? fits_in_block(batch_.device, part_->points) : 1;
  parallel_for((left.size() + size - 1) / size, threads_, [&](std::size_t k, std::size_t worker) {
    if (interrupted()) return;
    const std::span block =
        std::span(left).subspan(k * size, std::min(size, left.size() - k * size));
    if (plan_.obstacle.empty()) {
      attempt_block(block, examples, workers_[worker]);
    } else if (attempt_singly(block[0], *examples, workers_[worker])) {
      block[0] = finished;
    }
  });
  report(std::erase(left, finished));
  return left;
}

void Fitter::attempt_block(std::span<std::size_t> fits, const Examples* examples, Worker& worker) {
  FitBlock& block = worker.gatherer.gather(*part_, fits);
  std::vector<const Examples::Example*> followed;
  if (examples != nullptr) followed = start_from(*examples, block, worker);
  const std::span<const double> records = worker.solver->solve(block);
  const std::size_t width = plan_.task.record_width();
  for (std::size_t place = 0; place < fits.size(); ++place) {
    const double* record = &records[place * width];
    const std::size_t fit = offset_ + fits[place];
    const auto rows = static_cast<std::size_t>(record[FitRecord::rows]);
    if (rows == 0 && !worker.gatherer.lacks_rows(place, 0) && !plan_.chooses_per_fit) {
      maps_.store_masked(fit);
    } else if (rows == 0) {
      maps_.store_refusal(fit, "it has no usable points");
    } else {
      if (record[FitRecord::phase] != FitPhase::verified) continue;
      const std::span point(record + FitRecord::point, plan_.task.size());
      if (examples != nullptr &&
          (followed[place]->has_misled(plan_.task, point) ||
           !worker.inspector->inspect(block, place, point).matches(followed[place]->quality)))
        continue;
      const double variance = variance_of(fits[place], record);
      if (std::isnan(variance)) continue;
      maps_.store(fit, record, variance, block, place);
      if (worker.gatherer.lacks_rows(place, rows)) maps_.add_note(fit, FitNote::rows_skipped);
    }
    fits[place] = finished;
  }
}

// NaN where a single fit would look further: under a robust loss, if outliers are so large as to
// hide the rounding error, or a third of the rows lie beyond the scale.
double Fitter::variance_of(std::size_t fit, const double* record) const {
  const PreparedModel& prepared = *plan_.prepared;
  if (!prepared.noise.is_robust()) {
    const double freedom = record[FitRecord::rows] - static_cast<double>(prepared.free_count);
    return prepared.noise.is_absolute() ? 1 : record[FitRecord::cost] / freedom;
  }
  const Curve curve(plan_, *part_, fit);
  FitProblem problem = set_up(plan_.model, curve.data(), curve.options());
  const double data_squared = problem.data_squared;
  discount_outliers(problem);
  const double* point = record + FitRecord::point;
  const squares::Solution solution = {.status = Status::converged,
                                      .point = {point, point + prepared.free_count}};
  const auto beyond = std::ranges::count_if(
      CurveValues(problem).residuals_at(solution.point),
      [&](double residual) { return std::abs(residual) > problem.loss_scale(); });
  if (problem.data_squared < data_squared ||
      3 * static_cast<std::size_t>(beyond) > problem.rows.count)
    return unknown;
  return measure_scatter({&problem, 1}, {&solution, 1}, prepared.free_count).variance;
}

bool Fitter::attempt_singly(std::size_t fit, const Examples& examples, Worker& worker) {
  FitBlock& block = worker.gatherer.gather(*part_, {&fit, 1});
  const Examples::Example& followed = *start_from(examples, block, worker)[0];
  const std::optional<FitResult> single = try_fit(fit, followed.point);
  if (!single) return true;
  if (!is_sound(*single) || followed.has_misled(plan_.task, free_values(*single)) ||
      !quality_of(plan_, *single).matches(followed.quality))
    return false;
  store(fit, *single, worker);
  return true;
}

std::vector<const Examples::Example*> Fitter::start_from(const Examples& examples, FitBlock& block,
                                                         Worker& worker) const {
  std::vector<const Examples::Example*> followed(block.fits);
  std::vector<double> room;
  for (std::size_t place = 0; place < block.fits; ++place) {
    const Numbers curve = points_of(block.columns[plan_.task.response], block.points, place);
    followed[place] = &examples.nearest({as_doubles(curve, room), block.points});
  }
  worker.starts.resize(plan_.task.size());
  for (std::size_t slot = 0; slot < plan_.task.size(); ++slot) {
    if (!is_shared_slot(slot)) continue;
    worker.starts[slot].clear();
    for (const Examples::Example* example : followed)
      worker.starts[slot].push_back(example->point[slot]);
    block.slots[slot] = worker.starts[slot];
  }
  block.first_phase = FitPhase::projecting;
  return followed;
}

void Fitter::fit_singly(const Fits& fits, Examples* examples) {
  constexpr std::size_t between_reports = 512;
  std::vector<std::optional<Examples::Example>> found;
  for (std::size_t first = 0; first < fits.size() && !interrupted(); first += between_reports) {
    const std::size_t count = std::min(between_reports, fits.size() - first);
    found.assign(count, std::nullopt);
    parallel_for(count, threads_, [&](std::size_t k, std::size_t number) {
      Worker& worker = workers_[number];
      const std::optional<FitResult> single =
          interrupted() ? std::nullopt : try_fit(fits[first + k], {});
      if (single) store(fits[first + k], *single, worker);
      if (!single || examples == nullptr || !is_sound(*single)) return;
      std::vector<double> point = free_values(*single);
      const FitBlock& block = worker.gatherer.gather(*part_, {&fits[first + k], 1});
      const FitQuality quality = worker.inspector ? worker.inspector->inspect(block, 0, point)
                                                  : quality_of(plan_, *single);
      if (quality.is_significant()) found[k] = {std::move(point), quality};
    });
    for (std::size_t k = 0; k < count; ++k) {
      if (!found[k] || examples->size() == Examples::capacity) continue;
      const FitBlock& block = workers_[0].gatherer.gather(*part_, {&fits[first + k], 1});
      std::vector<double> room;
      examples->add({as_doubles(block.columns[plan_.task.response], room), block.points},
                    std::move(*found[k]));
    }
    report(count);
  }
}

// Follows `start`, if there is one, and nothing else. Returns nothing if the data are refused.
std::optional<FitResult> Fitter::try_fit(std::size_t fit, std::span<const double> start) {
  const Curve curve(plan_, *part_, fit);
  FitOptions options = curve.options();
  for (const PreparedParameter& parameter : plan_.prepared->parameters) {
    if (start.empty() || parameter.role != Role::free || !is_shared_slot(parameter.slot)) continue;
    std::erase_if(options.start.named, [&](const auto& v) { return v.name == parameter.name; });
    options.start.named.push_back({parameter.name, start[parameter.slot]});
    options.method = "lm";
  }
  try {
    return talweg::fit(plan_.model, curve.data(), options);
  } catch (const InputError& error) {
    maps_.store_refusal(offset_ + fit, error.what());
    return std::nullopt;
  }
}

void Fitter::store(std::size_t fit, const FitResult& single, Worker& worker) {
  ++fitted_singly_;
  maps_.store(offset_ + fit, single);
  if (!single.warns("rows_skipped")) return;
  worker.gatherer.gather(*part_, {&fit, 1});
  if (worker.gatherer.lacks_rows(0, single.points))
    maps_.add_note(offset_ + fit, FitNote::rows_skipped);
}

std::vector<double> Fitter::free_values(const FitResult& single) const {
  std::vector<double> point(plan_.task.size());
  for (const PreparedParameter& parameter : plan_.prepared->parameters) {
    if (parameter.role == Role::free) point[parameter.slot] = single[parameter.name].value;
  }
  return point;
}

bool Fitter::is_shared_slot(std::size_t slot) const {
  return std::ranges::count(plan_.own_slots, slot) == 0;
}

// Without a scale, a robust fit makes its own search whatever its start.
bool Fitter::follows_examples() const {
  const FitOptions& options = plan_.options;
  return plan_.searches && plan_.is_default_descent() && !options.global &&
         (!is_robust(options.loss) || options.loss_scale);
}

void Fitter::report(std::size_t newly_done) {
  done_ += newly_done;
  if (batch_.progress) batch_.progress(done_, total_);
}

}  // namespace talweg::batch
