// The training objective and its derivatives, in standardised units, as passes over the pages.
#include "train/cost/objective.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/budget.hpp"
#include "core/threads.hpp"
#include "eval/fold.hpp"
#include "kernel/link_loss.hpp"

namespace talweg::training {
namespace {

void count_pass(std::size_t& passes) {
  if (!Budget::spend_pass()) throw Interrupted();
  ++passes;
}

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

  void add(RowBlock& block, const LossShape& loss, In point) {
    block.apply_loss(loss, point, &sums);
    weight += block.weight();
    if (detail_ != Detail::value) block.add_rows(block.rows().slope, gradient);
    if (detail_ == Detail::diagonal) block.add_rows(block.rows().curvature, curvature_, true);
    if (detail_ == Detail::gram) block.add_gram(square_.data());
    if (detail_ != Detail::qr) return;
    const double* rows = block.weighted_rows();
    waiting_.insert(waiting_.end(), rows, rows + block.count() * stride_);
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

  LossSums sums;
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

// A packed symmetric matrix, times a vector.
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

// With z a row's centred values `entry(k)` and then a 1, adds curvature·(z·direction)·z.
template <class Entry>
void add_sparse_products(const Page& page, Entry entry, const double* curvatures, In direction,
                         Out product) {
  double total = 0;
  for (std::size_t row = 0; row < page.rows; ++row) {
    const std::int64_t end = page.starts[row + 1];
    double score = direction.back();
    for (std::int64_t k = page.starts[row]; k < end; ++k)
      score += entry(k) * direction[page.indices[k]];
    score *= curvatures[row];
    for (std::int64_t k = page.starts[row]; k < end; ++k)
      product[page.indices[k]] += entry(k) * score;
    total += score;
  }
  product.back() += total;
}

}  // namespace

Objective::Objective(const Store& store, const Survey& survey, const LossShape& loss,
                     const TrainOptions& options)
    : store(store),
      survey(survey),
      options(options),
      all(store.pages()),
      loss(loss),
      l1(size()),
      l2(size()),
      has_l1(options.l1 > 0),
      has_l2(options.l2 > 0),
      scaling_(survey.scaling) {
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
  blocks_.reserve(workers);
  while (blocks_.size() < std::min(workers, std::max<std::size_t>(all.size(), 1)))
    blocks_.emplace_back(scaling_, store.sparse());
}

Vector Objective::null_point() const {
  Vector point(size());
  if (free.empty() || free[0] != store.width()) return point;
  point.back() = survey.y_mean;
  if (is(TrainLoss::poisson)) point.back() = std::log(survey.y_mean);
  if (is(TrainLoss::logistic)) {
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
  const double score_rounding =
      few_roundings * (has_link() ? 1 : std::max(-survey.y_lowest, survey.y_highest));
  const double curvature = is(TrainLoss::poisson) ? survey.y_mean : has_link() ? 0 : 1;
  const double averaged = score_rounding / std::sqrt(static_cast<double>(store.rows()));
  // Huber's loss grows more slowly beyond its scale.
  const double reach = is(TrainLoss::huber) ? std::min(score_rounding, loss.scale) : score_rounding;
  return few_roundings * std::abs(at.value) + averaged * std::sqrt(at.means.slope_squares) +
         curvature * score_rounding * reach;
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
  constexpr std::size_t longest_short_row = 256;
  const bool whole =
      detail >= Detail::gram || store.sparse() || scaling_.stride <= longest_short_row;
  const std::size_t most = whole ? block_rows : 8;
  for (std::size_t first = 0; first < page.rows; first += most) {
    blocks_[worker].take(page, first, std::min(most, page.rows - first));
    visit(blocks_[worker]);
  }
}

template <class Visit>
void Objective::for_blocks(const Pages& pages, std::size_t parts, Detail detail, Visit visit) {
  if (pages.size() == all.size()) count_pass(passes);
  store.for_pages(pages, parts, options.threads,
                  [&](const Page& page, std::size_t part, std::size_t worker) {
                    for_blocks(page, worker, detail, [&](RowBlock& block) { visit(block, part); });
                  });
}

Evaluation Objective::mean_loss(const Pages& pages, const LossShape& shape, In point,
                                Detail detail) {
  const std::size_t sums = scaling_.stride * (detail >= Detail::gram ? scaling_.stride : 2);
  std::vector<PartSums> parts;
  for (std::size_t part = store.part_count(pages, sums); part > 0; --part)
    parts.emplace_back(detail, size(), scaling_.stride);
  for_blocks(pages, parts.size(), detail,
             [&](RowBlock& block, std::size_t part) { parts[part].add(block, shape, point); });
  Evaluation at{.detail = detail,
                .gradient = std::move(parts[0].gradient),
                .curvature = parts[0].take_curvature()};
  double weight = parts[0].weight;
  for (PartSums& part : std::span(parts).subspan(1)) {
    weight += part.weight;
    move_along(at.gradient, 1, part.gradient, at.gradient);
    merge_folds(detail == Detail::qr ? Fold::qr : Fold::gram, size(), part.take_curvature(),
                at.curvature);
  }
  for (const PartSums& part : parts) {
    at.means.loss += part.sums.loss / weight;
    at.means.slope_squares += part.sums.slope_squares / weight;
    at.means.misclassified += part.sums.misclassified / weight;
  }
  linalg::multiply(at.gradient, 1 / weight);
  linalg::multiply(at.curvature, detail == Detail::qr ? 1 / std::sqrt(weight) : 1 / weight);
  at.value = at.means.loss;
  return at;
}

Evaluation Objective::evaluate(const Pages& pages, In point, Detail detail) {
  const bool known = is(TrainLoss::squares) && pages.size() == all.size() &&
                     detail >= Detail::gram && detail == design_.detail;
  Evaluation at = mean_loss(pages, loss, point, known ? Detail::gradient : detail);
  if (known) at.curvature = design_.curvature;
  at.detail = detail;
  if (earlier.share > 0) add_earlier_rows(point, at);
  at.value += penalty(point);
  for (std::size_t j = 0; j < at.gradient.size() && has_l2; ++j) at.gradient[j] += l2[j] * point[j];
  return at;
}

void Objective::add_earlier_rows(In point, Evaluation& at) const {
  const auto& [share, origin, gradient, curvature] = earlier;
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
  if (is(TrainLoss::logistic)) {
    const double highest_share =
        (survey.y_mean - survey.y_lowest) / (survey.y_highest - survey.y_lowest);
    const bool highest = loss.positive == survey.y_highest;
    return std::lerp(logistic_loss(intercept, !highest, true).value,
                     logistic_loss(intercept, highest, true).value, highest_share);
  }
  LossSums totals;
  RowValues rows{};
  store.for_pages(all, 1, options.threads, [&](const Page& page, std::size_t, std::size_t) {
    for (std::size_t first = 0; first < page.rows; first += block_rows) {
      const std::size_t count = std::min(block_rows, page.rows - first);
      std::copy_n(page.y + first, count, rows.y);
      for (std::size_t row = 0; row < count; ++row) rows.weight[row] = page.weight(first + row);
      train_kernels().apply_loss(loss, intercept, count, rows, &totals);
    }
  });
  return totals.loss / survey.weight;
}

Evaluation Objective::evaluate_design(const Pages& pages, Detail detail) {
  Evaluation design = mean_loss(pages, {TrainLoss::squares}, Vector(size()), detail);
  if (pages.size() == all.size()) design_ = design;
  return design;
}

ScoreChanges Objective::score_changes(const Pages& pages, In direction) {
  std::vector<ScoreChanges> parts(store.part_count(pages, 1));
  for_blocks(pages, parts.size(), Detail::value, [&](RowBlock& block, std::size_t part) {
    block.project(direction);
    ScoreChanges found = parts[part];
    for (std::size_t row = 0; row < block.count(); ++row) {
      const double y = block.rows().y[row];
      const double change = block.rows().score[row] + direction.back();
      double gain = y == loss.positive ? change : -change;
      if (is(TrainLoss::poisson)) gain = y > 0 ? -std::abs(change) : -change;
      found = {std::max(found.gain, gain), std::max(found.harm, -gain)};
    }
    parts[part] = found;
  });
  ScoreChanges total;
  for (const ScoreChanges& part : parts)
    total = {std::max(total.gain, part.gain), std::max(total.harm, part.harm)};
  return total;
}

Vector Objective::residuals(const Pages& pages, In point) {
  Vector found;
  for_blocks(pages, 1, Detail::value, [&](RowBlock& block, std::size_t) {
    block.project(point);
    for (std::size_t row = 0; row < block.count(); ++row)
      found.push_back(point.back() - block.rows().y[row] + block.rows().score[row]);
  });
  return found;
}

Hessian::Hessian(Objective& objective, const Pages& pages, In point)
    : objective_(objective),
      pages_(pages),
      point_(point),
      parts_(objective.store.part_count(pages, 4 * point.size())) {}

void Hessian::add_page(const Page& page, In direction, std::size_t worker, Part& part) {
  const bool on_disk = objective_.store.on_disk();
  if (on_disk) part.curvatures.resize(part.rows_done = 0);
  if (on_disk || !measured_) {
    objective_.for_blocks(page, worker, Detail::value, [&](RowBlock& block) {
      block.apply_loss(objective_.loss, point_, nullptr);
      const double* found = block.rows().curvature;
      part.curvatures.insert(part.curvatures.end(), found, found + block.count());
      if (!measured_) part.weight += block.weight();
    });
  }
  const double* curvatures = &part.curvatures[part.rows_done];
  part.rows_done += page.rows;
  const double* centre = objective_.scaling_.centre.data();
  if (!page.sparse()) {
    objective_.for_blocks(page, worker, Detail::value, [&](RowBlock& block) {
      block.project(direction);
      const Out scores(block.rows().score, block.count());
      for (double& score : scores) score = (score + direction.back()) * *curvatures++;
      block.add_rows(scores.data(), part.product);
    });
  } else if (objective_.scaling_.centred) {
    const auto centred = [&](std::int64_t k) { return page.values[k] - centre[page.indices[k]]; };
    add_sparse_products(page, centred, curvatures, direction, part.product);
  } else {
    const auto plain = [&](std::int64_t k) { return page.values[k]; };
    add_sparse_products(page, plain, curvatures, direction, part.product);
  }
}

// Sparse rows are read in place, so the direction is scaled for them.
void Hessian::times(In direction, Out product) {
  const auto unit = [&](std::size_t j) {
    return objective_.store.sparse() ? objective_.scaling_.inverse.data()[j] : 1;
  };
  Vector unscaled(direction.size());
  for (std::size_t j = 0; j < unscaled.size(); ++j) unscaled[j] = direction[j] * unit(j);
  for (Part& part : parts_) {
    part.rows_done = 0;
    part.product.assign(direction.size(), 0);
  }
  if (pages_.size() == objective_.all.size()) count_pass(objective_.passes);
  objective_.store.for_pages(pages_, parts_.size(), objective_.options.threads,
                             [&](const Page& page, std::size_t part, std::size_t worker) {
                               add_page(page, unscaled, worker, parts_[part]);
                             });
  measured_ = true;
  Vector& sum = parts_[0].product;
  double weight = parts_[0].weight;
  for (const Part& part : std::span(parts_).subspan(1)) {
    move_along(sum, 1, part.product, sum);
    weight += part.weight;
  }
  const EarlierRows& past = objective_.earlier;
  for (std::size_t j = 0; j < product.size(); ++j) {
    const double diagonal =
        objective_.l2[j] + (past.share > 0 ? past.share * past.curvature[j] : 0);
    product[j] = sum[j] * unit(j) * ((1 - past.share) / weight) + diagonal * direction[j];
  }
}

}  // namespace talweg::training
