// One look at all the rows, to find the units in which training works.
#include "train/rows/survey.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "eval/vectors.hpp"
#include "train/rows/kernels.hpp"

namespace talweg::training {
namespace {

// Enough to tell the user that there are more than three classes.
constexpr std::size_t most_labels = 4;

// Sums over part of the rows. Features are measured from a shift, so that an offset costs no
// digits.
struct Tally {
  explicit Tally(std::size_t stride) : stride(stride) { std::fill_n(sums, 4 * stride, 0.0); }

  void add(const Page& page, const double* shift) {
    const ResponseSums found = train_kernels().survey_responses(page.y, page.weights, page.rows);
    add_responses(found, found.has_others ? In(page.y, page.rows) : In());
    if (!page.sparse()) {
      return train_kernels().survey(page.values, page.rows, page.width, page.weights, shift, sums,
                                    squares, largest);
    }
    for (std::size_t row = 0; row < page.rows; ++row) {
      page.for_entries(row, [&, weight = page.weight(row)](std::size_t j, double value) {
        const double offset = value - shift[j];
        add_column(j, weight * offset, weight * offset * offset, std::abs(offset), 1);
      });
    }
  }

  void add_column(std::size_t j, double sum, double square, double size, double count) const {
    sums[j] += sum;
    squares[j] += square;
    largest[j] = std::max(largest[j], size);
    counts[j] += count;
  }

  void add_responses(const ResponseSums& more, In values) {
    y = {y.weight + more.weight, y.sum + more.sum, std::min(y.lowest, more.lowest),
         std::max(y.highest, more.highest), std::min(y.lightest, more.lightest)};
    const double ends[] = {more.lowest, more.highest};
    for (const In some : {In(ends), values}) {
      for (std::size_t k = 0; k < some.size() && labels.size() < most_labels; ++k) {
        if (std::ranges::count(labels, some[k]) == 0) labels.push_back(some[k]);
      }
    }
  }

  std::size_t stride;
  AlignedDoubles memory{4 * stride};
  double* sums = memory.data();
  double* squares = sums + stride;
  double* largest = squares + stride;
  /// For sparse rows, how many have the column.
  double* counts = largest + stride;
  ResponseSums y;
  Vector labels;
};

Tally tally_of(const Store& store, const double* shift, int threads) {
  const Pages pages = store.pages();
  const std::size_t stride = stride_for(store.width());
  std::vector<Tally> parts;
  for (std::size_t part = store.part_count(pages, 4 * stride); part > 0; --part)
    parts.emplace_back(stride);
  store.for_pages(
      pages, parts.size(), threads,
      [&](const Page& page, std::size_t part, std::size_t) { parts[part].add(page, shift); });
  for (const Tally& part : std::span(parts).subspan(1)) {
    parts[0].add_responses(part.y, part.labels);
    for (std::size_t j = 0; j < stride; ++j)
      parts[0].add_column(j, part.sums[j], part.squares[j], part.largest[j], part.counts[j]);
  }
  return std::move(parts[0]);
}

// The shift is the first row; but zero for a sparse column that some row lacks, which takes a pass
// to find.
Tally tally_about_first_row(const Store& store, bool intercept, double* shift, int threads) {
  RowBuffer buffer;
  std::fill_n(shift, stride_for(store.width()), 0.0);
  if (intercept && !store.sparse()) std::copy_n(store.load(0, buffer).values, store.width(), shift);
  Tally tally = tally_of(store, shift, threads);
  if (!intercept || !store.sparse()) return tally;
  bool shifted = false;
  store.load(0, buffer).for_entries(0, [&](std::size_t j, double value) {
    if (tally.counts[j] < static_cast<double>(store.rows())) return;
    shift[j] = value;
    shifted = true;
  });
  return shifted ? tally_of(store, shift, threads) : std::move(tally);
}

}  // namespace

Vector Scaling::to_user(In point) const {
  Vector user(point.begin(), point.end());
  for (std::size_t j = 0; j < scale.size(); ++j) {
    user[j] /= scale[j];
    user.back() -= user[j] * centre[j];
  }
  return user;
}

Vector Scaling::from_user(In coefficients) const {
  Vector point(coefficients.begin(), coefficients.end());
  for (std::size_t j = 0; j < scale.size(); ++j) {
    point.back() += point[j] * centre[j];
    point[j] *= scale[j];
  }
  return point;
}

Survey survey(const Store& store, bool intercept, int threads) {
  const std::size_t width = store.width();
  const AlignedDoubles shift(stride_for(width));
  const Tally tally = tally_about_first_row(store, intercept, shift.data(), threads);
  const ResponseSums& y = tally.y;
  Survey found{.scaling = Scaling::identity(width),
               .constant = std::vector<char>(width),
               .usable = y.lightest > 0 && std::isfinite(y.weight) && std::isfinite(y.sum),
               .weight = y.weight,
               .y_mean = std::min(std::max(y.sum / y.weight, y.lowest), y.highest),
               .y_lowest = y.lowest,
               .y_highest = y.highest,
               .labels = tally.labels};
  for (std::size_t j = 0; j < width; ++j) {
    const bool centred =
        intercept && (!store.sparse() || tally.counts[j] == static_cast<double>(store.rows()));
    const double mean = centred ? tally.sums[j] / y.weight : 0;
    const double spread = std::sqrt(tally.squares[j] / y.weight - mean * mean);
    found.usable = found.usable && std::isfinite(tally.sums[j]);
    found.constant[j] = static_cast<char>(tally.largest[j] < std::numeric_limits<double>::min());
    found.scaling.centre[j] = shift.data()[j] + mean;
    // The squares of extreme numbers overflow or vanish.
    if (!found.constant[j])
      found.scaling.scale[j] = std::isnormal(spread) ? spread : tally.largest[j];
    found.largest.push_back(tally.largest[j] / found.scaling.scale[j]);
  }
  if (found.usable) std::ranges::sort(found.labels);
  return found;
}

}  // namespace talweg::training
