// One look at all the rows, to find the units in which training works.
#include "train/rows/survey.hpp"

#include <cmath>
#include <limits>

#include "eval/vectors.hpp"
#include "train/rows/kernels.hpp"
#include "train/rows/passes.hpp"

namespace talweg::training {
namespace {

constexpr std::size_t most_labels = 4;

void note_label(std::vector<double>& labels, double label) {
  if (labels.size() < most_labels && std::ranges::count(labels, label) == 0)
    labels.push_back(label);
}

// Sums over part of the rows. Features are measured from a shift, so that an offset costs no
// digits.
class Tally {
 public:
  explicit Tally(std::size_t stride) : stride_(stride), memory_(4 * stride) {
    std::fill_n(memory_.data(), 4 * stride, 0.0);
  }

  [[nodiscard]] double* sums() const { return memory_.data(); }
  [[nodiscard]] double* squares() const { return sums() + stride_; }
  [[nodiscard]] double* reach() const { return sums() + 2 * stride_; }
  /// For sparse rows, how many have the column.
  [[nodiscard]] double* counts() const { return sums() + 3 * stride_; }

  void add(const Page& page, const double* shift) {
    add_responses(page);
    if (!page.sparse()) {
      train_kernels().survey(page.values, page.rows, page.width, page.weights, shift, sums(),
                             squares(), reach());
      return;
    }
    for (std::size_t row = 0; row < page.rows; ++row) {
      page.for_entries(row, [&, share = page.weight(row)](std::size_t j, double value) {
        const double offset = value - shift[j];
        sums()[j] += share * offset;
        squares()[j] += share * offset * offset;
        reach()[j] = std::max(reach()[j], std::abs(offset));
        counts()[j] += 1;
      });
    }
  }

  void merge(const Tally& other) {
    for (std::size_t j = 0; j < stride_; ++j) {
      sums()[j] += other.sums()[j];
      squares()[j] += other.squares()[j];
      reach()[j] = std::max(reach()[j], other.reach()[j]);
      counts()[j] += other.counts()[j];
    }
    weight += other.weight;
    y_sum += other.y_sum;
    lowest = std::min(lowest, other.lowest);
    highest = std::max(highest, other.highest);
    lightest = std::min(lightest, other.lightest);
    for (const double label : other.labels) note_label(labels, label);
  }

  double weight = 0;
  double y_sum = 0;
  double lowest = HUGE_VAL;
  double highest = -HUGE_VAL;
  double lightest = HUGE_VAL;
  std::vector<double> labels;

 private:
  void add_responses(const Page& page) {
    const ResponseSums found = train_kernels().survey_responses(page.y, page.weights, page.rows);
    weight += found.weight;
    y_sum += found.sum;
    lowest = std::min(lowest, found.lowest);
    highest = std::max(highest, found.highest);
    lightest = std::min(lightest, found.lightest);
    note_label(labels, found.lowest);
    note_label(labels, found.highest);
    for (std::size_t row = 0; found.has_others && row < page.rows && labels.size() < most_labels;
         ++row)
      note_label(labels, page.y[row]);
  }

  std::size_t stride_;
  AlignedDoubles memory_;
};

Tally tally_of(const Store& store, const double* shift, std::size_t stride, int threads) {
  const Pages pages = store.pages();
  std::vector<Tally> parts;
  for (std::size_t part = part_count(store, pages, 4 * stride); part > 0; --part)
    parts.emplace_back(stride);
  for_pages(store, pages, parts.size(), threads,
            [&](const Page& page, std::size_t part, std::size_t) { parts[part].add(page, shift); });
  for (std::size_t part = 1; part < parts.size(); ++part) parts[0].merge(parts[part]);
  return std::move(parts[0]);
}

// The first row; but zero for a sparse column that some row lacks, as far as one pass can tell.
Tally tally_about_first_row(const Store& store, bool intercept, double* shift, std::size_t stride,
                            int threads) {
  RowBuffer buffer;
  std::fill_n(shift, stride, 0.0);
  if (intercept && !store.sparse()) std::copy_n(store.load(0, buffer).values, store.width(), shift);
  Tally tally = tally_of(store, shift, stride, threads);
  if (!intercept || !store.sparse()) return tally;
  bool shifted = false;
  store.load(0, buffer).for_entries(0, [&](std::size_t j, double value) {
    if (tally.counts()[j] < static_cast<double>(store.rows())) return;
    shift[j] = value;
    shifted = true;
  });
  return shifted ? tally_of(store, shift, stride, threads) : std::move(tally);
}

}  // namespace

Scaling Scaling::identity(std::size_t width) {
  return {std::vector<double>(width, 0), std::vector<double>(width, 1)};
}

std::vector<double> Scaling::to_user(std::span<const double> point) const {
  std::vector<double> user(point.begin(), point.end());
  for (std::size_t j = 0; j < scale.size(); ++j) {
    user[j] /= scale[j];
    user.back() -= user[j] * centre[j];
  }
  return user;
}

std::vector<double> Scaling::from_user(std::span<const double> coefficients) const {
  std::vector<double> point(coefficients.begin(), coefficients.end());
  for (std::size_t j = 0; j < scale.size(); ++j) {
    point.back() += point[j] * centre[j];
    point[j] *= scale[j];
  }
  return point;
}

Survey survey(const Store& store, bool intercept, int threads) {
  const std::size_t width = store.width();
  const std::size_t stride = (width / row_padding + 1) * row_padding;
  const AlignedDoubles shift(stride);
  const Tally tally = tally_about_first_row(store, intercept, shift.data(), stride, threads);
  Survey found{
      .scaling = Scaling::identity(width),
      .constant = std::vector<char>(width),
      .usable = tally.lightest > 0 && std::isfinite(tally.weight) && std::isfinite(tally.y_sum),
      .weight = tally.weight,
      .y_mean = std::min(std::max(tally.y_sum / tally.weight, tally.lowest), tally.highest),
      .y_lowest = tally.lowest,
      .y_highest = tally.highest,
      .labels = tally.labels};
  for (std::size_t j = 0; j < width; ++j) {
    const bool centred =
        intercept && (!store.sparse() || tally.counts()[j] == static_cast<double>(store.rows()));
    const double mean = centred ? tally.sums()[j] / tally.weight : 0;
    const double spread = std::sqrt(tally.squares()[j] / tally.weight - mean * mean);
    found.usable = found.usable && std::isfinite(tally.sums()[j]);
    found.constant[j] = static_cast<char>(tally.reach()[j] < std::numeric_limits<double>::min());
    found.scaling.centre[j] = shift.data()[j] + mean;
    // The squares of extreme numbers overflow or vanish.
    if (!found.constant[j])
      found.scaling.scale[j] = std::isnormal(spread) ? spread : tally.reach()[j];
    found.reach.push_back(tally.reach()[j] / found.scaling.scale[j]);
  }
  if (found.usable) std::ranges::sort(found.labels);
  return found;
}

}  // namespace talweg::training
