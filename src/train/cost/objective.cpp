// The training objective and its derivatives, in standardised units, as passes over the pages.
#include "train/cost/objective.hpp"

#include <cmath>
#include <utility>

#include "eval/fold.hpp"
#include "kernel/triangle.hpp"
#include "train/rows/passes.hpp"

namespace talweg::training {
namespace {

using linalg::move_along;

// The sums over one part of the pages. Each is on cache lines of its own.
class alignas(64) PartSums {
 public:
  PartSums(Detail detail, std::size_t size, std::size_t stride)
      : gradient(detail == Detail::value ? 0 : size),
        detail_(detail),
        size_(size),
        stride_(stride) {
    if (detail == Detail::diagonal) curvature_.resize(size);
    if (detail == Detail::qr) curvature_.resize(triangle_size(size));
    if (detail != Detail::gram) return;
    square_ = AlignedDoubles(stride * stride);
    std::fill_n(square_.data(), stride * stride, 0.0);
  }

  void add(Sweep& sweep, const LossShape& loss, In point) {
    sweep.charge(loss, point, &charges);
    weight += sweep.weight();
    if (detail_ != Detail::value) sweep.add_rows(sweep.rows().slope, gradient);
    if (detail_ == Detail::diagonal) sweep.add_rows(sweep.rows().curvature, curvature_, true);
    if (detail_ == Detail::gram) sweep.add_gram(square_.data());
    if (detail_ != Detail::qr) return;
    const double* rows = sweep.weighted_rows();
    waiting_.insert(waiting_.end(), rows, rows + sweep.count() * stride_);
    if (waiting_.size() >= std::max<std::size_t>(size_, 4 * block_rows) * stride_) fold_waiting();
  }

  /// Gives up the curvature, in the form that an Evaluation holds.
  Vector take_curvature() {
    if (detail_ == Detail::qr) fold_waiting();
    for (std::size_t j = 0; j < size_ && detail_ == Detail::gram; ++j) {
      curvature_.insert(curvature_.end(), square_.data() + j * stride_,
                        square_.data() + j * stride_ + j + 1);
    }
    return std::move(curvature_);
  }

  Charges charges;
  double weight = 0;
  Vector gradient;

 private:
  void fold_waiting() {
    Vector factor(curvature_.size());
    fold_stored(Fold::qr, waiting_.data(), waiting_.size() / stride_, size_, stride_, 1, factor);
    merge_folds(Fold::qr, size_, factor, curvature_);
    waiting_.clear();
  }

  Detail detail_;
  std::size_t size_;
  std::size_t stride_;
  Vector curvature_;
  AlignedDoubles square_;
  Vector waiting_;
};

Evaluation mean_of(std::vector<PartSums>& parts, Detail detail, std::size_t size) {
  Evaluation at{.detail = detail,
                .gradient = std::move(parts[0].gradient),
                .curvature = parts[0].take_curvature()};
  for (PartSums& part : std::span(parts).subspan(1)) {
    move_along(at.gradient, 1, part.gradient, at.gradient);
    merge_folds(detail == Detail::qr ? Fold::qr : Fold::gram, size, part.take_curvature(),
                at.curvature);
  }
  double weight = 0;
  for (const PartSums& part : parts) weight += part.weight;
  for (const PartSums& part : parts) {
    at.means.loss += part.charges.loss / weight;
    at.means.slope_squares += part.charges.slope_squares / weight;
    at.means.wrong += part.charges.wrong / weight;
  }
  linalg::multiply(at.gradient, 1 / weight);
  linalg::multiply(at.curvature, detail == Detail::qr ? 1 / std::sqrt(weight) : 1 / weight);
  at.value = at.means.loss;
  return at;
}

}  // namespace

Vector symmetric_times(In triangle, In x) {
  Vector product(x.size());
  for (std::size_t j = 0; j < x.size(); ++j) {
    const In column = triangle.subspan(triangle_size(j), j + 1);
    const Out above = Out(product).first(j);
    move_along(above, x[j], column.first(j), above);
    product[j] = linalg::dot(column, x.first(j + 1));
  }
  return product;
}

Objective::Objective(const Store& store, const Survey& survey, const LossShape& loss,
                     const TrainOptions& options)
    : store(store),
      survey(survey),
      options(options),
      scaling(survey.scaling),
      all(store.pages()),
      loss(loss),
      l1(size()),
      l2(size()),
      has_l1(options.l1 > 0),
      has_l2(options.l2 > 0) {
  // Beyond this a coefficient is zero to double precision, and the sums would overflow.
  constexpr double overwhelming = 1e200;
  if (options.intercept) free.push_back(store.width());
  for (std::size_t j = 0; j < store.width(); ++j) {
    const double scale = survey.scaling.scale[j];
    l1[j] = std::min(options.l1 / scale, overwhelming);
    l2[j] = std::min(options.l2 / scale / scale, overwhelming);
    if (!survey.constant[j]) free.push_back(j);
  }
  const std::size_t workers = worker_count(options.threads);
  sweeps_.reserve(workers);
  while (sweeps_.size() < std::min(workers, std::max<std::size_t>(all.size(), 1)))
    sweeps_.emplace_back(scaling, store.sparse());
}

double Objective::hessian_cost() const {
  const auto side = static_cast<double>(size());
  const auto entries = static_cast<double>(store.entries() + store.rows());
  const double forming =
      store.sparse() ? entries / static_cast<double>(store.rows()) / 2 : side / 40;
  return forming + side * side * side / (50 * entries);
}

bool Objective::may_separate() const {
  return (loss.kind == TrainLoss::logistic || loss.kind == TrainLoss::poisson) && !penalised() &&
         recollection.share == 0;
}

Vector Objective::null_point() const {
  Vector point(size());
  if (free.empty() || free[0] != store.width()) return point;
  point.back() = survey.y_mean;
  if (loss.kind == TrainLoss::poisson) point.back() = std::log(survey.y_mean);
  if (loss.kind == TrainLoss::logistic) {
    constexpr double most_log_odds = 30;
    const double log_odds =
        std::log((survey.y_mean - survey.y_lowest) / (survey.y_highest - survey.y_mean));
    point.back() = std::clamp(loss.positive == survey.y_highest ? log_odds : -log_odds,
                              -most_log_odds, most_log_odds);
  }
  return point;
}

double Objective::resolution(const Evaluation& at) const {
  constexpr double few_roundings = 32 * linalg::epsilon;
  const bool on_scale_of_y = loss.kind == TrainLoss::squares || loss.kind == TrainLoss::huber;
  const double score_rounding =
      few_roundings * (on_scale_of_y ? std::max(-survey.y_lowest, survey.y_highest) : 1);
  const double curvature =
      loss.kind == TrainLoss::poisson ? survey.y_mean : static_cast<double>(on_scale_of_y);
  const double averaged = score_rounding / std::sqrt(static_cast<double>(store.rows()));
  return few_roundings * std::abs(at.value) + averaged * std::sqrt(at.means.slope_squares) +
         curvature * score_rounding * score_rounding;
}

double Objective::penalty(In point) const {
  double sum = 0;
  for (std::size_t j = 0; j < size() && penalised(); ++j)
    sum += (l1[j] + 0.5 * l2[j] * std::abs(point[j])) * std::abs(point[j]);
  return sum;
}

Pages Objective::sample(std::size_t rows_per_feature, std::size_t fewest_pages) const {
  const std::size_t factor =
      std::min(store.rows() / (rows_per_feature * size()), all.size() / fewest_pages);
  return factor < 2 ? all : thinned(all, factor);
}

template <class Visit>
void Objective::for_blocks(const Page& page, std::size_t worker, Detail detail, Visit visit) {
  // Long rows are taken a few at a time, to stay in the cache; but a Gram matrix is larger still.
  const std::size_t most =
      detail >= Detail::gram || store.sparse() || scaling.stride <= 256 ? block_rows : 8;
  for (std::size_t first = 0; first < page.rows; first += most) {
    sweeps_[worker].take(page, first, std::min(most, page.rows - first));
    visit(sweeps_[worker]);
  }
}

template <class Visit>
void Objective::for_blocks(const Pages& pages, std::size_t parts, Detail detail, Visit visit) {
  if (pages.size() == all.size()) ++passes;
  for_pages(store, pages, parts, options.threads,
            [&](const Page& page, std::size_t part, std::size_t worker) {
              for_blocks(page, worker, detail, [&](Sweep& sweep) { visit(sweep, part); });
            });
}

Evaluation Objective::sum_rows(const Pages& pages, In point, Detail detail) {
  const std::size_t sums = scaling.stride * (detail >= Detail::gram ? scaling.stride : 2);
  std::vector<PartSums> parts;
  for (std::size_t part = part_count(store, pages, sums); part > 0; --part)
    parts.emplace_back(detail, size(), scaling.stride);
  for_blocks(pages, parts.size(), detail,
             [&](Sweep& sweep, std::size_t part) { parts[part].add(sweep, loss, point); });
  return mean_of(parts, detail, size());
}

Evaluation Objective::evaluate(const Pages& pages, In point, Detail detail) {
  const bool known = loss.kind == TrainLoss::squares && pages.size() == all.size() &&
                     detail >= Detail::gram && detail == design_.detail;
  Evaluation at = sum_rows(pages, point, known ? Detail::gradient : detail);
  if (known) at.curvature = design_.curvature;
  at.detail = detail;
  if (recollection.share > 0) add_recollection(point, at);
  at.value += penalty(point);
  for (std::size_t j = 0; j < at.gradient.size() && has_l2; ++j) at.gradient[j] += l2[j] * point[j];
  return at;
}

void Objective::add_recollection(In point, Evaluation& at) const {
  const auto& [share, origin, gradient, curvature] = recollection;
  Vector distance(size());
  linalg::subtract(point, origin, distance);
  Vector bend = wide() ? curvature : symmetric_times(curvature, distance);
  for (std::size_t j = 0; j < size() && wide(); ++j) bend[j] *= distance[j];
  at.value +=
      share * (linalg::dot(gradient, distance) + 0.5 * linalg::dot(bend, distance) - at.value);
  for (std::size_t j = 0; j < at.gradient.size(); ++j)
    at.gradient[j] += share * (gradient[j] + bend[j] - at.gradient[j]);
  for (std::size_t k = 0; k < at.curvature.size(); ++k)
    at.curvature[k] += share * (curvature[k] - at.curvature[k]);
}

double Objective::null_value() const {
  const double intercept = null_point().back();
  Charges totals;
  RowValues rows{};
  if (loss.kind == TrainLoss::logistic) {
    // Each class is as one row, with its share of the weight.
    const double span = survey.y_highest - survey.y_lowest;
    rows = {.y = {survey.y_lowest, survey.y_highest},
            .weight = {(survey.y_highest - survey.y_mean) / span,
                       (survey.y_mean - survey.y_lowest) / span}};
    train_kernels().charge(loss, intercept, 2, rows, &totals);
    return totals.loss;
  }
  for_pages(store, all, 1, options.threads, [&](const Page& page, std::size_t, std::size_t) {
    for (std::size_t first = 0; first < page.rows; first += block_rows) {
      const std::size_t count = std::min(block_rows, page.rows - first);
      std::copy_n(page.y + first, count, rows.y);
      for (std::size_t row = 0; row < count; ++row) rows.weight[row] = page.weight(first + row);
      train_kernels().charge(loss, intercept, count, rows, &totals);
    }
  });
  return totals.loss / survey.weight;
}

Evaluation Objective::evaluate_design(const Pages& pages, Detail detail) {
  const LossShape own = std::exchange(loss, {TrainLoss::squares});
  try {
    Evaluation design = evaluate(pages, Vector(size()), detail);
    loss = own;
    if (pages.size() == all.size() && recollection.share == 0) design_ = design;
    return design;
  } catch (...) {
    loss = own;
    throw;
  }
}

double Objective::add_curvatures(const Page& page, In point, std::size_t worker,
                                 Vector& curvatures) {
  double weight = 0;
  for_blocks(page, worker, Detail::value, [&](Sweep& sweep) {
    sweep.charge(loss, point, nullptr);
    const double* found = sweep.rows().curvature;
    curvatures.insert(curvatures.end(), found, found + sweep.count());
    weight += sweep.weight();
  });
  return weight;
}

Reaction Objective::reaction(const Pages& pages, In direction) {
  std::vector<Reaction> parts(part_count(store, pages, 1));
  for_blocks(pages, parts.size(), Detail::value, [&](Sweep& sweep, std::size_t part) {
    sweep.project(direction);
    Reaction found = parts[part];
    for (std::size_t row = 0; row < sweep.count(); ++row) {
      const double y = sweep.rows().y[row];
      const double change = sweep.rows().score[row] + direction.back();
      double gain = y == loss.positive ? change : -change;
      if (loss.kind == TrainLoss::poisson) gain = y > 0 ? -std::abs(change) : -change;
      found = {std::max(found.gain, gain), std::max(found.harm, -gain)};
    }
    parts[part] = found;
  });
  Reaction total;
  for (const Reaction& part : parts)
    total = {std::max(total.gain, part.gain), std::max(total.harm, part.harm)};
  return total;
}

Vector Objective::residuals(const Pages& pages, In point) {
  Vector found;
  for_blocks(pages, 1, Detail::value, [&](Sweep& sweep, std::size_t) {
    sweep.project(point);
    for (std::size_t row = 0; row < sweep.count(); ++row)
      found.push_back(point.back() - sweep.rows().y[row] + sweep.rows().score[row]);
  });
  return found;
}

}  // namespace talweg::training
