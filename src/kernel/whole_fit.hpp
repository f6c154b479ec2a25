// A fit of a batch, from the choice of its start to its entries in the maps: what SIMD lanes run in
// step, and what a team of GPU threads runs. The `Rows` are those of kernel/inspection.hpp, and
// give too:
//
//   expect(count)       learns how many of the rows are present
//   is_sparse(busy)     whether so few lanes are busy that the others should take new fits
//   given(k)            what the block holds for slot k
//   slots[k]            the slots at which the model is evaluated
//   scale()             the one of those that holds the scale of a robust loss
//   fold(n, gram, busy) writes the Gram matrix of [J r] for n parameters, and returns the cost, or
//                       NaN if a derivative is not finite
//   predict()           gives each Row the model's value
//   exactly(k)          a slot as a double, which is a bound if it is that bound rounded
//   write(map, value)   sets the fit's entry in a map
#pragma once

#include "kernel/examples.hpp"

namespace talweg {

/// The results of some fits, each map in the type that a batch returns.
struct FitMaps {
  /// Bits of the notes. The first two are those of FitNote.
  static constexpr int at_bound = 1;
  static constexpr int poor_fit = 64;
  /// It is left to the full solver, and only its `points` have a meaning.
  static constexpr int doubtful = 16;

  /// Maps of `stride` doubles: the cost, the free parameters, their errors, the loss's scale if the
  /// fits find it, and the packed covariance if the rules ask for it.
  double* numbers;
  unsigned long long stride;
  unsigned* points;
  unsigned* iterations;
  /// 0 if there is no misfit. See SerialTest::evidence.
  float* evidence;
  float* unexplained;
  unsigned char* notes;
};

/// Where each kind of map begins among FitMaps::numbers.
struct MapPlaces {
  static constexpr int cost = 0;
  static constexpr int values = 1;

  [[gnu::always_inline]] TALWEG_KERNEL MapPlaces(const SmallFitRules& rules, int size)
      : errors(values + size),
        scale(errors + size),
        covariance(scale + (rules.tuning > 0 ? 1 : 0)),
        end(covariance + (rules.full_covariance ? triangle_size(size) : 0)) {}

  int errors;
  int scale;
  int covariance;
  int end;
};

/// What differs between the blocks of a task, besides their arrays.
struct BlockSetting {
  /// FitPhase::starting or FitPhase::projecting.
  int first_phase;
  /// If there are any, they stand in for each start that is NaN.
  ExampleTable examples;
};

template <class Number>
struct Limits {
  const double* least;
  const double* greatest;

  [[nodiscard]] TALWEG_KERNEL Number lower(int i) const { return Number(least[i]); }
  [[nodiscard]] TALWEG_KERNEL Number upper(int i) const { return Number(greatest[i]); }
  [[nodiscard]] TALWEG_KERNEL static Number damped(int /*i*/) { return Number(1); }
};

template <class Number>
struct RobustErrors {
  /// The covariance is this times the inverse of JᵀWJ. It is NaN where a single fit would look
  /// further.
  Number variance;
  Number outliers;
};

/// The deviation of the residuals, and no less than their rounding error.
template <class Number, class Rows>
[[gnu::flatten]] TALWEG_KERNEL Number observe_deviation(Rows& rows, const Survey<Number>& data,
                                                        int size, Number guess) {
  constexpr double least_share = 1e-13;
  rows.predict();
  const ResidualsOf<Number, Rows> residuals = {rows};
  guess = deviation_by_counting(residuals, data.rows, Number(size), guess);
  return larger(deviation_by_clipping(residuals, data.rows, Number(size), guess),
                Number(least_share) * sqrt(data.data_squared / data.rows));
}

/// A single fit looks further if outliers are so large as to hide the rounding error, or if a loss
/// that lets go of far rows has let go of a third.
template <class Number, class Rows>
[[gnu::flatten]] TALWEG_KERNEL RobustErrors<Number> robust_errors(const SmallFitRules& rules,
                                                                  const Rows& rows,
                                                                  const Survey<Number>& data,
                                                                  int size, Number scale,
                                                                  Number observed) {
  constexpr double share_of_usual = 0.01;
  const bool is_absolute = rules.errors == ErrorColumn::sigma;
  const RobustScatter<Number> scatter = sandwich_scatter(ResidualsOf<Number, Rows>{rows}, data.rows,
                                                         Number(size), rules.loss, scale, observed);
  const Number slight = Number(share_of_usual) * sqrt(data.data_squared / data.rows);
  // A row that lies within its stated errors is no outlier, however well the others agree.
  const Number limit =
      outlier_multiple(data.rows) * (is_absolute ? larger(observed, Number(1)) : observed);
  Number usual(0), beyond(0), outliers(0);
  rows.for_each([&](const Row<Number>& row) {
    usual = usual + one_if<Number>(abs(row.response * row.precision) >= slight);
    beyond = beyond + one_if<Number>(abs(row.residual()) > scale);
    outliers = outliers + one_if<Number>(abs(row.residual()) > limit);
  });
  auto plain = Number(2) * rows.total(usual) >= data.rows && scatter.freedom > Number(0) &&
               scatter.variance > Number(0);
  if (rules.loss > Loss::soft_l1) plain = plain && Number(3) * rows.total(beyond) <= data.rows;
  const Number variance = is_absolute ? scatter.variance / (observed * observed) : scatter.variance;
  return {where(plain, variance, sqrt(Number(-1))), rows.total(outliers)};
}

/// All that a lane must keep while its neighbours take new fits.
template <class Number, class Size, class Vector, class Triangle>
struct FitState : SmallFit<Number, Size, Vector, Triangle> {
  /// Room for the Gram matrix at the trial.
  Triangle seen;
  /// The descents that have ended, and their steps.
  Number rounds;
  Number iterations;
  /// Under a robust loss, the residuals' deviation.
  Number observed;
};

template <class Number, class Fit, class Rows>
class WholeFit {
 public:
  /// Starts the fits that are `fresh`. The others go on from their state, with the same rows.
  template <class Condition>
  TALWEG_KERNEL WholeFit(Fit& fit, Rows& rows, const Limits<Number>& limits,
                         const SmallFitRules& rules, const BlockSetting& block, Condition fresh)
      : fit_(fit),
        rows_(rows),
        limits_(limits),
        rules_(rules),
        data_(survey<Number>(rules, rows)),
        followed_{block.examples, Number(0)} {
    rows.expect(data_.rows);
    if (block.examples.count > 0)
      followed_ = nearest_example(block.examples, size(), rows, data_.mean);
    fit.rows = data_.rows;
    fit.data_squared = data_.data_squared;
    fit.enter(block.first_phase, fresh);
    fit.fineness = where(fresh, Number(rules.tuning > 0 ? Fit::rough : 1), fit.fineness);
    fit.rounds = where(fresh, Number(0), fit.rounds);
    fit.iterations = where(fresh, Number(0), fit.iterations);
    for (int i = 0; i < size(); ++i) rows.slots[i] = where(fresh, start(i), rows.slots[i]);
    if (rules.tuning > 0)
      scale() = where(fresh, Number(rules.tuning) * deviation(sqrt(data_.data_squared)), scale());
  }

  /// Descends, and again from where that ended for as long as there is a reason.
  TALWEG_KERNEL void solve() {
    constexpr int most_rounds = 9;
    auto busy = fit_.is_busy();
    do {
      descend();
      const auto ended = busy && has_ended();
      fit_.rounds = fit_.rounds + one_if<Number>(ended);
      fit_.iterations = fit_.iterations + where(ended, fit_.lm.iterations, Number(0));
      const auto shallow = fit_.is(FitPhase::shallow);
      const auto was_rough = ended && fit_.fineness > Number(1);
      fit_.fineness = where(was_rough, Number(1), where(shallow, Number(Fit::fine), fit_.fineness));
      auto again = unmirror(ended) || shallow || was_rough;
      if (is_robust()) again = rescale(ended) || again;
      fit_.enter(FitPhase::starting, again);
      fit_.enter(FitPhase::doubtful, again && fit_.rounds >= Number(most_rounds));
      busy = fit_.is_busy();
    } while (any(busy) && !rows_.is_sparse(busy));
  }

  /// It holds for the fits that are not busy.
  TALWEG_KERNEL void report(const FitMaps& maps) {
    const Number zero(0);
    const MapPlaces places(rules_, size());
    const auto map = [&](int place) { return maps.numbers + place * maps.stride; };
    const Number cost = fit_.lm.cost - smaller(larger(fit_.decrease, zero), fit_.lm.cost);
    if (!is_robust()) rows_.predict();
    const Inspection<Number> seen = inspect(rules_.loss, rows_, data_, scale());
    const RobustErrors<Number> errors = errors_at(cost);
    const Number evidence = misfit(seen, cost);

    auto sound = record_errors<Number>(fit_, rules_, [&](int i, int j, Number inverse) {
      if (i == j) rows_.write(map(places.errors + j), sqrt(errors.variance * inverse));
      if (rules_.full_covariance)
        rows_.write(map(places.covariance + packed(i, j)), errors.variance * inverse);
    });
    sound = sound && errors.variance >= zero;
    if (followed_.table.count > 0) {
      sound = sound && followed_.accepts(rules_, limits_, size(), rows_.slots,
                                         quality_of(rules_, size(), rows_.slots, fit_.model.gram,
                                                    data_.rows, cost, seen));
    }
    auto at_bound = Number(1) < zero;
    for (int i = 0; i < size(); ++i) {
      rows_.write(map(MapPlaces::values + i), rows_.exactly(i));
      at_bound =
          at_bound || rows_.slots[i] == limits_.lower(i) || rows_.slots[i] == limits_.upper(i);
    }
    if (rules_.tuning > 0) rows_.write(map(places.scale), scale());
    rows_.write(map(MapPlaces::cost), cost);
    rows_.write(maps.points, data_.rows);
    rows_.write(maps.iterations, fit_.iterations);
    rows_.write(maps.evidence, evidence);
    rows_.write(maps.unexplained, seen.unexplained);
    // A run of outliers is structure that a robust fit is meant to leave.
    const Number notes =
        where(at_bound, Number(FitMaps::at_bound), zero) +
        where(evidence > zero && errors.outliers == zero, Number(FitMaps::poor_fit), zero);
    rows_.write(maps.notes, where(sound, notes, Number(FitMaps::doubtful)));
  }

 private:
  [[nodiscard]] TALWEG_KERNEL int size() const { return fit_.model.size(); }
  [[nodiscard]] TALWEG_KERNEL bool is_robust() const {
    return rules_.loss != Loss::squares && rules_.loss < Loss::poisson;
  }
  [[nodiscard]] TALWEG_KERNEL auto has_ended() const {
    return fit_.is(FitPhase::verified) || fit_.is(FitPhase::shallow);
  }
  [[nodiscard]] TALWEG_KERNEL Number& scale() const { return rows_.scale(); }
  [[nodiscard]] TALWEG_KERNEL Number deviation(Number guess) const {
    return observe_deviation(rows_, data_, size(), guess);
  }

  [[nodiscard]] TALWEG_KERNEL Number start(int i) const {
    const Number given = rows_.given(i);
    if (followed_.table.count == 0) return given;
    return where(is_finite(given), given, followed_.at(ExampleTable::point + i));
  }

  /// From the start in the slots to the end in the slots. Lanes in the same phase share its
  /// arithmetic, so those that are done wait a little for the rest.
  TALWEG_KERNEL void descend() {
    constexpr int most_waits = 3;
    auto& lm = fit_.lm;
    const auto starts = fit_.phase <= Number(FitPhase::projecting);
    for (int i = 0; i < size(); ++i) lm.trial[i] = where(starts, rows_.slots[i], lm.trial[i]);
    const auto began = fit_.is_busy();
    int waits = 0;
    for (auto busy = began; any(busy) && waits < most_waits; busy = fit_.is_busy()) {
      for (int i = 0; i < size(); ++i) rows_.slots[i] = where(busy, lm.trial[i], rows_.slots[i]);
      const Number cost = rows_.fold(fit_.model.size(), fit_.seen, busy);
      if (rows_.is_sparse(busy)) ++waits;
      advance_fit(fit_, fit_.seen, cost, limits_, rules_, waits == most_waits);
    }
    for (int i = 0; i < size(); ++i) {
      rows_.slots[i] =
          where(began && has_ended(), within(limits_, i, lm.point[i] + lm.step[i]), rows_.slots[i]);
    }
  }

  /// Gives a width that has passed through zero the sign of its start, as a single fit does.
  /// Returns where one had.
  template <class Condition>
  TALWEG_KERNEL Condition unmirror(Condition ended) {
    auto mirrored = Number(1) < Number(0);
    for (int i = 0; i < size(); ++i) {
      if (!has_bit(rules_.even, i)) continue;
      const auto flips = ended && rows_.slots[i] * start(i) < Number(0);
      rows_.slots[i] = where(flips, -rows_.slots[i], rows_.slots[i]);
      mirrored = mirrored || flips;
    }
    return mirrored;
  }

  /// Measures the residuals, and takes the next scale from them if none was given, as in Huber's
  /// iteration (1981, section 7.8). Returns where the scale moved.
  template <class Condition>
  TALWEG_KERNEL Condition rescale(Condition ended) {
    constexpr int strict_rounds = 3;
    constexpr double settled_ratio = 1.05;
    // A row on the edge of the clipping can keep a scale from settling any further.
    constexpr double lenient_ratio = 1.25;
    fit_.observed = where(ended, deviation(scale() / Number(2)), fit_.observed);
    const Number next = rules_.tuning > 0 ? Number(rules_.tuning) * fit_.observed : scale();
    const Number ratio =
        where(fit_.rounds > Number(strict_rounds), Number(lenient_ratio), Number(settled_ratio));
    const auto moves = ended && !(next < ratio * scale() && scale() < ratio * next);
    scale() = where(moves, next, scale());
    return moves;
  }

  [[nodiscard]] TALWEG_KERNEL RobustErrors<Number> errors_at(Number cost) const {
    if (is_robust()) return robust_errors(rules_, rows_, data_, size(), scale(), fit_.observed);
    const bool is_absolute = rules_.errors == ErrorColumn::sigma || rules_.loss != Loss::squares;
    return {is_absolute ? Number(1) : cost / fit_.freedom(), Number(0)};
  }

  /// The evidence of structure in the residuals, or of a cost that the stated errors rule out.
  [[nodiscard]] TALWEG_KERNEL Number misfit(const Inspection<Number>& seen, Number cost) const {
    const Number structure = where(has_residuals<Number>(fit_), seen.evidence, Number(0));
    if (rules_.errors != ErrorColumn::sigma || is_robust()) return structure;
    const Number freedom = fit_.freedom();
    return where(exceeds_chance(cost, freedom),
                 larger(structure, cost - freedom * (Number(1) + log(cost / freedom))), structure);
  }

  Fit& fit_;
  Rows& rows_;
  const Limits<Number>& limits_;
  const SmallFitRules& rules_;
  Survey<Number> data_;
  Followed<Number> followed_;
};

}  // namespace talweg
