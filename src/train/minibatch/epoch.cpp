// One epoch of minibatches over the rows.
#include "train/minibatch/epoch.hpp"

#include <array>
#include <numeric>

#include "core/random.hpp"
#include "train/newton/direction.hpp"
#include "train/rows/passes.hpp"

namespace talweg::training {
namespace {

// std::shuffle differs between standard libraries.
void shuffle_numbers(std::span<std::size_t> numbers, Random& random) {
  for (std::size_t k = 1; k < numbers.size(); ++k)
    std::swap(numbers[k], numbers[random.below(k + 1)]);
}

// Gathers each batch's gradient, takes its step, and averages the iterates.
class Stepper {
 public:
  Stepper(const Store& store, const Frame& frame, const EpochPlan& plan, UpdateRule& rule,
          Vector& point, double mean_weight)
      : frame_(frame),
        plan_(plan),
        rule_(rule),
        point_(point),
        rows_(static_cast<double>(store.rows())),
        mean_weight_(mean_weight),
        lazy_(store.sparse() && !whitened() &&
              (plan.method == Method::sgd || plan.method == Method::gd)),
        origin_(point),
        ahead_(point),
        gradient_(point.size()),
        sum_(point.size()),
        whitened_(frame.whitening.rows),
        whitened_gradient_(frame.whitening.rows) {
    look_ahead();
  }

  [[nodiscard]] std::size_t room() const { return plan_.batch_size - in_batch_; }

  void add(Sweep& sweep) {
    const Out slopes(sweep.rows().slope, sweep.count());
    const Out at_anchor(anchor_slopes_.data(), sweep.count());
    if (!frame_.anchor.empty()) {
      sweep.charge(plan_.loss, frame_.anchor, nullptr);
      linalg::copy(slopes, at_anchor);
    }
    sweep.charge(plan_.loss, at_, nullptr);
    if (!frame_.anchor.empty()) linalg::subtract(slopes, at_anchor, slopes);
    sweep.add_rows(slopes.data(), gradient_);
    if (lazy_) touched_.insert(touched_.end(), sweep.columns().begin(), sweep.columns().end());
    in_batch_ += sweep.count();
    if (room() == 0) step();
  }

  Vector finish() {
    if (in_batch_ > 0) step();
    if (owed_ > 0) settle_lazily();
    if (whitened()) {
      Vector mean(point_.size());
      unwhiten(whitened_, point_);
      linalg::multiply(sum_, 1 / averaged_);
      unwhiten(In(sum_).first(whitened_.size()), mean);
      return mean;
    }
    linalg::multiply(sum_, 1 / averaged_);
    return std::move(sum_);
  }

 private:
  [[nodiscard]] bool whitened() const { return frame_.whitening.rows > 0; }

  void unwhiten(In multiples, Out point) const {
    linalg::copy(origin_, point);
    frame_.whitening.add_rows(multiples, point);
  }

  void look_ahead() {
    if (whitened()) unwhiten(rule_.look_ahead(whitened_), ahead_);
    at_ = whitened() ? In(ahead_) : rule_.look_ahead(point_);
  }

  void step() {
    const double rate = plan_.rate(done_ / rows_);
    const double share =
        1 /
        (mean_weight_ * static_cast<double>(plan_.full_last_batch ? in_batch_ : plan_.batch_size));
    done_ += static_cast<double>(in_batch_);
    unaveraged_ += static_cast<double>(std::exchange(in_batch_, 0));
    if (!frame_.intercept) gradient_.back() = 0;
    if (lazy_) return step_lazily(rate, share);
    const double inverse_unit = 1 / frame_.gradient_unit;
    for (std::size_t j = 0; j < gradient_.size(); ++j) {
      gradient_[j] =
          (share * gradient_[j] + frame_.l2[j] * at_[j] + frame_.slope[j]) * inverse_unit;
    }
    if (whitened()) frame_.whitening.times(gradient_, whitened_gradient_);
    Vector& moving = whitened() ? whitened_ : point_;
    rule_.apply(moving, whitened() ? whitened_gradient_ : gradient_, rate * frame_.gradient_unit);
    for (std::size_t j = 0; j < frame_.l1.size(); ++j)
      point_[j] = shrunk(point_[j], rate * frame_.l1[j]);
    std::ranges::fill(gradient_, 0);
    average(moving);
    look_ahead();
  }

  // A sparse batch moves only its own columns. Work on every column waits until as many entries
  // have gone by, as in the truncated gradient of Langford, Li and Zhang (2009).
  void step_lazily(double rate, double share) {
    touched_.push_back(static_cast<std::int32_t>(point_.size() - 1));
    for (const std::int32_t j : touched_)
      point_[j] -= rate * share * std::exchange(gradient_[j], 0);
    owed_ += rate;
    entries_owing_ += touched_.size();
    touched_.clear();
    if (entries_owing_ >= point_.size()) settle_lazily();
  }

  void settle_lazily() {
    for (std::size_t j = 0; j < point_.size(); ++j)
      point_[j] = (point_[j] - owed_ * frame_.slope[j]) / (1 + owed_ * frame_.l2[j]);
    for (std::size_t j = 0; j < frame_.l1.size(); ++j)
      point_[j] = shrunk(point_[j], owed_ * frame_.l1[j]);
    owed_ = 0;
    entries_owing_ = 0;
    average(point_);
  }

  void average(In iterate) {
    const double rows = std::exchange(unaveraged_, 0);
    if (done_ <= plan_.average_from * rows_) return;
    const Out sum = Out(sum_).first(iterate.size());
    linalg::move_along(sum, rows, iterate, sum);
    averaged_ += rows;
  }

  const Frame& frame_;
  const EpochPlan& plan_;
  UpdateRule& rule_;
  Vector& point_;
  double rows_;
  double mean_weight_;
  bool lazy_;
  Vector origin_;
  Vector ahead_;
  /// Where the gradient is taken.
  In at_;
  Vector gradient_;
  Vector sum_;
  Vector whitened_;
  Vector whitened_gradient_;
  std::array<double, block_rows> anchor_slopes_{};
  std::vector<std::int32_t> touched_;
  std::size_t in_batch_ = 0;
  std::size_t entries_owing_ = 0;
  double owed_ = 0;
  double done_ = 0;
  double unaveraged_ = 0;
  double averaged_ = 0;
};

}  // namespace

// Each window takes one page from each run of pages, so each is a fair sample of a sorted file.
std::vector<Pages> Epochs::windows(const EpochPlan& plan) const {
  Pages pages = store_.pages();
  if (!store_.on_disk()) return {pages};
  const std::size_t bytes = store_.bytes_on_disk() + store_.rows() * sizeof(std::size_t);
  std::vector<Pages> windows(std::min(bytes / window_bytes_ + 1, pages.size()));
  Random random(plan.seed, 2 * plan.number);
  Pages places(windows.size());
  std::iota(places.begin(), places.end(), 0);
  for (const std::size_t page : pages) {
    if (page % places.size() == 0) shuffle_numbers(places, random);
    windows[plan.shuffle ? places[page % places.size()] : page * windows.size() / pages.size()]
        .push_back(page);
  }
  return windows;
}

Vector Epochs::run(const Frame& frame, const EpochPlan& plan, UpdateRule& rule, Vector& point) {
  constexpr std::size_t blocks_between_polls = 64;
  const PaddedScaling scaling(frame.scaling);
  Sweep sweep(scaling, store_.sparse());
  Stepper stepper(store_, frame, plan, rule, point, mean_weight_);
  Random random(plan.seed, 2 * plan.number + 1);
  std::size_t blocks = 0;
  for (const Pages& window : windows(plan)) {
    const Page rows = store_.load(window, buffer_);
    order_.resize(plan.shuffle && plan.batch_size < store_.rows() ? rows.rows : 0);
    std::iota(order_.begin(), order_.end(), 0);
    shuffle_numbers(order_, random);
    for (std::size_t first = 0; first < rows.rows; first += sweep.count()) {
      if (blocks++ % blocks_between_polls == 0) stop_if_interrupted();
      sweep.take(rows, first, std::min({block_rows, stepper.room(), rows.rows - first}), order_);
      stepper.add(sweep);
    }
  }
  return stepper.finish();
}

}  // namespace talweg::training
