// The training objective and its derivatives, in standardised units, as passes over the pages.
#pragma once

#include <cstddef>
#include <vector>

#include "kernel/triangle.hpp"
#include "talweg/train.hpp"
#include "train/cost/block.hpp"

namespace talweg::training {

/// With more features than this, the Hessian is known by its diagonal and its products.
inline constexpr std::size_t most_narrow_features = 1000;

/// Up to this many it costs only a few passes, and is formed even where it could be done without.
inline constexpr std::size_t most_cheap_features = 200;

/// How much a pass works out. Each includes the value, and the last three the gradient.
enum class Detail { value, gradient, diagonal, gram, qr };

struct Evaluation {
  Detail detail = Detail::value;
  /// With the penalties.
  double value = unknown;
  /// Weighted means over the rows.
  LossSums means;
  /// Of the mean loss and the L2 penalty.
  Vector gradient;
  /// The mean loss's Hessian: its diagonal; a packed triangle; or the packed R for which it is RᵀR.
  Vector curvature;

  [[nodiscard]] double diagonal(std::size_t j) const {
    return curvature[detail == Detail::diagonal ? j : packed(j, j)];
  }
};

/// The loss of rows that are gone, as a quadratic: gradient·d + ½d·curvature·d, with d the distance
/// from `point`. They take this `share` of the mean loss.
struct EarlierRows {
  double share = 0;
  Vector point;
  Vector gradient;
  /// A packed triangle, or for a wide problem a diagonal.
  Vector curvature;
};

/// What moving along a direction does to the scores of a logistic or Poisson problem.
struct ScoreChanges {
  /// The largest change in the sense that lowers that row's loss for ever.
  double gain = 0;
  /// The largest change in any other sense.
  double harm = 0;
};

class Objective {
 public:
  /// The store, the survey and the options must outlive it.
  Objective(const Store& store, const Survey& survey, const LossShape& loss,
            const TrainOptions& options);

  [[nodiscard]] std::size_t size() const { return store.width() + 1; }
  [[nodiscard]] bool wide() const { return store.width() > most_narrow_features; }
  [[nodiscard]] Detail usual_detail() const { return wide() ? Detail::diagonal : Detail::gram; }
  [[nodiscard]] bool is(TrainLoss kind) const { return loss.kind == kind; }
  /// Otherwise a score is in the units of the response.
  [[nodiscard]] bool has_link() const { return is(TrainLoss::logistic) || is(TrainLoss::poisson); }
  [[nodiscard]] bool penalised() const { return has_l1 || has_l2; }
  /// Whether the coefficients could run off to infinity.
  [[nodiscard]] bool may_separate() const {
    return has_link() && !penalised() && earlier.share == 0;
  }
  /// The best point at which only the intercept is used.
  [[nodiscard]] Vector null_point() const;
  /// The least change in the value that rounding lets show.
  [[nodiscard]] double resolution(const Evaluation& at) const;
  [[nodiscard]] double penalty(In point) const;
  /// Pages from all over the store, with at least this many rows for each feature if it has them.
  [[nodiscard]] Pages sample(std::size_t rows_per_feature = 200,
                             std::size_t fewest_pages = 32) const;

  [[nodiscard]] Evaluation evaluate(const Pages& pages, In point, Detail detail);
  /// The value at `null_point()`, for which the features need not be read.
  [[nodiscard]] double null_value() const;
  /// An evaluation with every row's curvature 1, which shows the design matrix alone.
  [[nodiscard]] Evaluation evaluate_design(const Pages& pages, Detail detail);
  [[nodiscard]] ScoreChanges score_changes(const Pages& pages, In direction);
  /// s - y for each row. Not for all the pages of a store that is larger than memory.
  [[nodiscard]] Vector residuals(const Pages& pages, In point);

  const Store& store;
  const Survey& survey;
  const TrainOptions& options;
  const Pages all;
  LossShape loss;
  /// Each variable's penalties, in standardised units.
  Vector l1;
  Vector l2;
  bool has_l1;
  bool has_l2;
  /// The variables that may move: the intercept first, so that it is never the one found redundant.
  Indices free;
  EarlierRows earlier;
  std::size_t passes = 0;

 private:
  friend class Hessian;

  template <class Visit>
  void for_blocks(const Page& page, std::size_t worker, Detail detail, Visit visit);
  template <class Visit>
  void for_blocks(const Pages& pages, std::size_t parts, Detail detail, Visit visit);
  [[nodiscard]] Evaluation mean_loss(const Pages& pages, const LossShape& shape, In point,
                                     Detail detail);
  void add_earlier_rows(In point, Evaluation& at) const;

  const PaddedScaling scaling_;
  /// One for each worker.
  std::vector<RowBlock> blocks_;
  /// The last `evaluate_design` of all the rows, whose curvature is the squared loss's everywhere.
  Evaluation design_;
};

/// The Hessian of the mean loss and the L2 penalty at one point, known only by its products.
class Hessian {
 public:
  /// All three must outlive it.
  Hessian(Objective& objective, const Pages& pages, In point);

  /// `product` may be `direction`.
  void times(In direction, Out product);

 private:
  struct alignas(64) Part {
    /// Of its rows; or, if they are on disk, of one page's.
    Vector curvatures;
    std::size_t rows_done = 0;
    double weight = 0;
    Vector product;
  };

  void add_page(const Page& page, In direction, std::size_t worker, Part& part);

  Objective& objective_;
  const Pages& pages_;
  In point_;
  std::vector<Part> parts_;
  bool measured_ = false;
};

}  // namespace talweg::training
