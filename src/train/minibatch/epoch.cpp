// One epoch of minibatches over the rows.
#include "train/minibatch/epoch.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "core/order.hpp"
#include "core/random.hpp"
#include "train/newton/direction.hpp"

namespace talweg::training {
namespace {

// The pages of a store on disk that are shuffled together. Each window takes one from each run of
// pages, so each is a fair sample of a sorted file.
std::vector<Pages> windows_of(const Objective& objective, Random random) {
  constexpr std::size_t least_window_bytes = 1 << 22;
  const Pages& pages = objective.all;
  if (!objective.store.on_disk()) return {pages};
  const std::size_t bytes =
      objective.store.bytes_on_disk() + objective.store.rows() * sizeof(std::size_t);
  const std::size_t count =
      std::min(bytes / std::max(objective.options.memory, least_window_bytes) + 1, pages.size());
  std::vector<Pages> windows(count);
  Indices places = first_places(count);
  for (const std::size_t page : pages) {
    if (page % count == 0) random.shuffle(places);
    windows[objective.options.shuffle ? places[page % count] : page * count / pages.size()]
        .push_back(page);
  }
  return windows;
}

// Gathers each batch's gradient, takes its step, and averages the iterates.
class BatchStepper {
 public:
  BatchStepper(const Epochs& epochs, const EpochPlan& plan, UpdateRule& rule, Vector& point)
      : objective_(epochs.objective),
        batch_size_(epochs.batch_size),
        plan_(plan),
        rule_(rule),
        point_(point) {
    look_ahead();
  }

  [[nodiscard]] std::size_t room() const { return batch_size_ - in_batch_; }

  void add(RowBlock& block) {
    const Out slopes(block.rows().slope, block.count());
    if (!plan_.snapshot.empty()) {
      block.apply_loss(objective_.loss, plan_.snapshot, nullptr);
      linalg::copy(slopes, snapshot_slopes_);
    }
    block.apply_loss(objective_.loss, at_, nullptr);
    if (!plan_.snapshot.empty()) linalg::subtract(slopes, snapshot_slopes_, slopes);
    block.add_rows(slopes.data(), gradient_);
    if (lazy_) touched_.insert(touched_.end(), block.columns().begin(), block.columns().end());
    in_batch_ += block.count();
    if (room() == 0) step();
  }

  Vector finish() {
    if (in_batch_ > 0) step();
    if (pending_rate_ > 0) apply_pending();
    linalg::multiply(sum_, 1 / averaged_);
    if (!whitened_) return std::move(sum_);
    Vector mean = point_;
    plan_.whitening.add_rows(sum_, mean);
    plan_.whitening.add_rows(multiples_, point_);
    return mean;
  }

 private:
  void look_ahead() {
    at_ = rule_.look_ahead(moving_);
    if (!whitened_) return;
    ahead_ = point_;
    plan_.whitening.add_rows(at_, ahead_);
    at_ = ahead_;
  }

  void step() {
    const double rate = plan_.rate(done_ / rows_);
    const auto batch = static_cast<double>(std::exchange(in_batch_, 0));
    const double share = 1 / (mean_weight_ * batch);
    done_ += batch;
    unaveraged_ += batch;
    if (!plan_.intercept) gradient_.back() = 0;
    if (lazy_) return step_lazily(rate, share);
    const double inverse_unit = 1 / plan_.gradient_unit;
    for (std::size_t j = 0; j < gradient_.size(); ++j)
      gradient_[j] = (share * gradient_[j] + plan_.l2[j] * at_[j] + plan_.slope[j]) * inverse_unit;
    if (whitened_) plan_.whitening.times(gradient_, whitened_gradient_);
    rule_.apply(moving_, whitened_ ? whitened_gradient_ : gradient_, rate * plan_.gradient_unit);
    std::ranges::fill(gradient_, 0);
    shrink_and_average(rate);
    look_ahead();
  }

  // A sparse batch moves only its own columns. Work on every column waits until as many entries
  // have gone by, as in the truncated gradient of Langford, Li and Zhang (2009).
  void step_lazily(double rate, double share) {
    touched_.push_back(static_cast<std::int32_t>(point_.size() - 1));
    for (const std::int32_t j : touched_)
      point_[j] -= rate * share * std::exchange(gradient_[j], 0);
    pending_rate_ += rate;
    pending_entries_ += touched_.size();
    touched_.clear();
    if (pending_entries_ >= point_.size()) apply_pending();
  }

  void apply_pending() {
    const double rate = std::exchange(pending_rate_, 0);
    pending_entries_ = 0;
    for (std::size_t j = 0; j < point_.size(); ++j)
      point_[j] = (point_[j] - rate * plan_.slope[j]) / (1 + rate * plan_.l2[j]);
    shrink_and_average(rate);
  }

  void shrink_and_average(double rate) {
    for (std::size_t j = 0; j < plan_.l1.size(); ++j)
      point_[j] = soft_threshold(point_[j], rate * plan_.l1[j]);
    const double rows = std::exchange(unaveraged_, 0);
    if (done_ <= plan_.average_from * rows_) return;
    linalg::move_along(sum_, rows, moving_, sum_);
    averaged_ += rows;
  }

  const Objective& objective_;
  std::size_t batch_size_;
  const EpochPlan& plan_;
  UpdateRule& rule_;
  Vector& point_;
  double rows_ = static_cast<double>(objective_.store.rows());
  double mean_weight_ = objective_.survey.weight / rows_;
  bool whitened_ = plan_.whitening.rows > 0;
  bool lazy_ =
      objective_.store.sparse() && !whitened_ &&
      (objective_.options.method == Method::sgd || objective_.options.method == Method::gd);
  /// If whitened, the rule moves these, and the point stays until the end.
  Vector multiples_ = Vector(plan_.whitening.rows);
  Vector& moving_ = whitened_ ? multiples_ : point_;
  Vector sum_ = Vector(moving_.size());
  Vector ahead_;
  /// Where the gradient is taken.
  In at_;
  Vector gradient_ = Vector(point_.size());
  Vector whitened_gradient_ = multiples_;
  std::array<double, block_rows> snapshot_slopes_{};
  std::vector<std::int32_t> touched_;
  std::size_t in_batch_ = 0;
  std::size_t pending_entries_ = 0;
  double pending_rate_ = 0;
  /// Numbers of rows.
  double done_ = 0;
  double unaveraged_ = 0;
  double averaged_ = 0;
};

}  // namespace

Vector Epochs::run(const EpochPlan& plan, std::size_t number, UpdateRule& rule, Vector& point) {
  constexpr std::size_t blocks_between_polls = 64;
  const TrainOptions& options = objective.options;
  const PaddedScaling scaling(plan.scaling);
  RowBlock block(scaling, objective.store.sparse());
  BatchStepper stepper(*this, plan, rule, point);
  Random random(options.seed, 2 * number + 1);
  std::size_t blocks = 0;
  for (const Pages& window : windows_of(objective, Random(options.seed, 2 * number))) {
    const Page rows = objective.store.load(window, buffer);
    order.resize(options.shuffle && batch_size < objective.store.rows() ? rows.rows : 0);
    std::iota(order.begin(), order.end(), 0);
    random.shuffle(order);
    for (std::size_t first = 0; first < rows.rows; first += block.count()) {
      if (blocks++ % blocks_between_polls == 0) stop_if_interrupted();
      block.take(rows, first, std::min({block_rows, stepper.room(), rows.rows - first}), order);
      stepper.add(block);
    }
  }
  return stepper.finish();
}

}  // namespace talweg::training
