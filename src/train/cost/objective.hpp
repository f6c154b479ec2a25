// The training objective and its derivatives, in standardised units, as passes over the pages.
#pragma once

#include <cstddef>

#include "linalg/dense.hpp"
#include "talweg/train.hpp"
#include "train/cost/sweep.hpp"
#include "train/rows/store.hpp"
#include "train/rows/survey.hpp"

namespace talweg::training {

using linalg::In;
using linalg::Indices;
using linalg::Out;
using linalg::Vector;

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
  Charges means;
  /// Of the mean loss and the L2 penalty.
  Vector gradient;
  /// The mean loss's Hessian: its diagonal; a packed triangle; or the packed R for which it is RᵀR.
  Vector curvature;
};

/// Rows that are gone, remembered as a quadratic: gradient·d + ½d·curvature·d, with d the distance
/// from `point`. They take this `share` of the mean loss.
struct Recollection {
  double share = 0;
  Vector point;
  Vector gradient;
  /// A packed triangle, or for a wide problem a diagonal.
  Vector curvature;
};

/// What moving along a direction does to the rows of a logistic or Poisson problem.
struct Reaction {
  /// The largest change of a score in the sense that lowers that row's loss for ever.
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
  [[nodiscard]] bool penalised() const { return has_l1 || has_l2; }
  /// What forming and factoring the Hessian costs, in passes that do not.
  [[nodiscard]] double hessian_cost() const;
  /// Whether the coefficients could run off to infinity.
  [[nodiscard]] bool may_separate() const;
  /// The best point at which only the intercept is used.
  [[nodiscard]] Vector null_point() const;
  /// The least change in the value that rounding lets show.
  [[nodiscard]] double resolution(const Evaluation& at) const;
  [[nodiscard]] double penalty(In point) const;
  /// Pages from all over the store, with at least this many rows for each feature if it has them.
  [[nodiscard]] Pages sample(std::size_t rows_per_feature, std::size_t fewest_pages = 32) const;

  [[nodiscard]] Evaluation evaluate(const Pages& pages, In point, Detail detail);
  /// The value at `null_point()`, for which the features need not be read.
  [[nodiscard]] double null_value() const;
  /// An evaluation with every row's curvature 1, which shows the design alone.
  [[nodiscard]] Evaluation evaluate_design(const Pages& pages, Detail detail);
  /// Appends each row's weighted curvature, and returns the rows' weight. `worker` is
  /// `for_pages`'s.
  double add_curvatures(const Page& page, In point, std::size_t worker, Vector& curvatures);
  [[nodiscard]] Reaction reaction(const Pages& pages, In direction);
  /// s - y for each row. Not for all the pages of a store that is larger than memory.
  [[nodiscard]] Vector residuals(const Pages& pages, In point);

  const Store& store;
  const Survey& survey;
  const TrainOptions& options;
  const PaddedScaling scaling;
  const Pages all;
  LossShape loss;
  /// Each variable's penalties, in standardised units.
  Vector l1;
  Vector l2;
  bool has_l1;
  bool has_l2;
  /// The variables that may move: the intercept first, so that it is never the one found redundant.
  Indices free;
  Recollection recollection;
  std::size_t passes = 0;

 private:
  template <class Visit>
  void for_blocks(const Page& page, std::size_t worker, Detail detail, Visit visit);
  template <class Visit>
  void for_blocks(const Pages& pages, std::size_t parts, Detail detail, Visit visit);
  [[nodiscard]] Evaluation sum_rows(const Pages& pages, In point, Detail detail);
  void add_recollection(In point, Evaluation& at) const;

  std::vector<Sweep> sweeps_;
  /// The last `evaluate_design` of all the rows, whose curvature is the squared loss's everywhere.
  Evaluation design_;
};

/// A packed symmetric matrix, times a vector.
[[nodiscard]] Vector symmetric_times(In triangle, In x);

}  // namespace talweg::training
