// Eliminating within a frontal matrix, with the 1 x 1 and 2 x 2 threshold pivots of Duff and Reid
// (1983). Loops run over whole vectors, and so leave meaningless values above the diagonal.
#include <hwy/highway.h>

#include "core/interrupt.hpp"
#include "linalg/front.hpp"

namespace talweg::linalg::TALWEG_TARGET {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
constexpr hn::ScalableTag<double> front_tag;
constexpr std::size_t front_lanes = hn::MaxLanes(front_tag);

// In an equilibrated matrix, a column with nothing larger than this is rounding error.
constexpr double vanished_entry = 1e-14;

constexpr std::size_t vector_start(std::size_t row) { return row / front_lanes * front_lanes; }
constexpr double size_of(double value) { return __builtin_fabs(value); }

template <class Value>
void exchange_values(Value& a, Value& b) {
  const Value kept = a;
  a = b;
  b = kept;
}

// C -= L W', in a tile of C.
template <std::size_t vectors, std::size_t columns>
void update_tile(double* c, const double* l, const double* w, std::size_t stride,
                 std::size_t depth) {
  hn::Vec<hn::ScalableTag<double>> sums[columns * vectors];
  const auto place = [&](std::size_t t) {
    return c + t / vectors * stride + t % vectors * front_lanes;
  };
#pragma GCC unroll 12
  for (std::size_t t = 0; t < columns * vectors; ++t) sums[t] = hn::LoadU(front_tag, place(t));
  for (std::size_t k = 0; k < depth; ++k, l += stride, w += stride) {
#pragma GCC unroll 12
    for (std::size_t t = 0; t < columns * vectors; ++t) {
      sums[t] = hn::NegMulAdd(hn::LoadU(front_tag, l + t % vectors * front_lanes),
                              hn::Set(front_tag, w[t / vectors]), sums[t]);
    }
  }
#pragma GCC unroll 12
  for (std::size_t t = 0; t < columns * vectors; ++t) hn::StoreU(sums[t], front_tag, place(t));
}

class FrontElimination {
 public:
  FrontElimination(const Front& front, double threshold, double* room, Inertia& inertia)
      : front_(front), threshold_(threshold), room_(room), inertia_(inertia) {}

  std::size_t run() {
    // A smaller front takes under a millisecond.
    constexpr std::size_t large = 256;
    while (next_ < front_.pivots && !(front_.size > large && interrupted())) {
      first_ = next_;
      end_ =
          end_ + FrontKernels::panel < front_.pivots ? end_ + FrontKernels::panel : front_.pivots;
      for (std::size_t j = next_; j < end_ && next_ + 2 <= first_ + 2 * FrontKernels::panel;) {
        try_pivot(j);
        j = j + 1 > next_ ? j + 1 : next_;
      }
      if (next_ == first_ && end_ == front_.pivots) break;
      update(end_, front_.size, first_);
    }
    return next_;
  }

 private:
  [[nodiscard]] double* column(std::size_t j) const { return front_.values + j * front_.stride; }
  [[nodiscard]] double entry(std::size_t i, std::size_t j) const {
    return i < j ? column(i)[j] : column(j)[i];
  }
  // The column of L D.
  [[nodiscard]] double* unscaled(std::size_t j) const {
    return room_ + (j - first_) * front_.stride;
  }

  template <std::size_t columns>
  void update_columns(std::size_t j, std::size_t from) const {
    const double* l = column(from);
    const double* w = unscaled(from) + j;
    std::size_t i = vector_start(j);
    for (; i + 3 * front_lanes <= front_.stride; i += 3 * front_lanes)
      update_tile<3, columns>(column(j) + i, l + i, w, front_.stride, next_ - from);
    for (; i < front_.stride; i += front_lanes)
      update_tile<1, columns>(column(j) + i, l + i, w, front_.stride, next_ - from);
  }

  // Applies the pivots from `from` on to the columns from j up to `end`.
  void update(std::size_t j, std::size_t end, std::size_t from) const {
    for (; j + 4 <= end; j += 4) update_columns<4>(j, from);
    for (; j < end; ++j) update_columns<1>(j, from);
  }

  // Of the entries that are left in column j, apart from those in rows j and `other`.
  [[nodiscard]] double largest_beside(std::size_t j, std::size_t other) const {
    double most = 0;
    for (std::size_t i = next_; i < end_; ++i) {
      const double size = i == j || i == other ? 0 : size_of(entry(i, j));
      most = size > most ? size : most;
    }
    auto sizes = hn::Set(front_tag, most);
    for (std::size_t i = vector_start(end_); i < front_.stride; i += front_lanes) {
      const auto values = hn::Abs(hn::LoadU(front_tag, column(j) + i));
      sizes = hn::Max(sizes,
                      hn::IfThenZeroElse(hn::FirstN(front_tag, i < end_ ? end_ - i : 0), values));
    }
    return hn::GetLane(hn::MaxOfLanes(front_tag, sizes));
  }

  void try_pivot(std::size_t j) {
    const double own = entry(j, j);
    const double rest = largest_beside(j, j);
    const bool vanished = size_of(own) <= vanished_entry && rest <= vanished_entry;
    if (vanished || size_of(own) > threshold_ * rest) {
      bring_to(next_, j);
      inertia_.zero += vanished ? 1 : 0;
      inertia_.negative += !vanished && own < 0 ? 1 : 0;
      return take_one(vanished ? 0 : 1 / own);
    }
    std::size_t other = j;
    double link = 0;
    for (std::size_t i = next_; i < end_; ++i) {
      if (i == j || !(size_of(entry(i, j)) > size_of(link))) continue;
      other = i;
      link = entry(i, j);
    }
    const double theirs = entry(other, other);
    const double determinant = own * theirs - link * link;
    // A determinant that cancels has lost its digits; the other column then serves alone.
    if (other == j || !(size_of(determinant) > link * link / 2)) return;
    const double first = largest_beside(j, other);
    const double second = largest_beside(other, j);
    if (!(threshold_ * (size_of(theirs) * first + size_of(link) * second) < size_of(determinant) &&
          threshold_ * (size_of(link) * first + size_of(own) * second) < size_of(determinant)))
      return;
    bring_to(next_, j < other ? j : other);
    bring_to(next_ + 1, j < other ? other : j);
    inertia_.negative += determinant < 0 ? 1 : own < 0 ? 2 : 0;
    take_two(determinant);
  }

  // Exchanges rows and columns k and j, where k comes first.
  void bring_to(std::size_t k, std::size_t j) const {
    if (k == j) return;
    exchange_values(front_.variables[k], front_.variables[j]);
    exchange_values(column(k)[k], column(j)[j]);
    for (std::size_t i = 0; i < k; ++i) exchange_values(column(i)[k], column(i)[j]);
    for (std::size_t i = k + 1; i < j; ++i) exchange_values(column(k)[i], column(i)[j]);
    for (std::size_t i = j + 1; i < front_.size; ++i) exchange_values(column(k)[i], column(j)[i]);
  }

  // The vector of column j from row i, with zeros in the rows of pivots.
  [[nodiscard]] auto below_pivots(std::size_t j, std::size_t i) const {
    return hn::IfThenZeroElse(hn::FirstN(front_tag, i < next_ ? next_ - i : 0),
                              hn::LoadU(front_tag, column(j) + i));
  }

  void take_one(double inverse) {
    const std::size_t k = next_++;
    front_.inverse[2 * k] = inverse;
    front_.inverse[2 * k + 1] = 0;
    for (std::size_t i = vector_start(k); i < front_.stride; i += front_lanes) {
      const auto values = below_pivots(k, i);
      hn::StoreU(values, front_tag, unscaled(k) + i);
      hn::StoreU(hn::Mul(values, hn::Set(front_tag, inverse)), front_tag, column(k) + i);
    }
    update(next_, end_, k);
  }

  void take_two(double determinant) {
    const std::size_t k = next_;
    next_ += 2;
    double* inverse = front_.inverse + 2 * k;
    inverse[0] = column(k + 1)[k + 1] / determinant;
    inverse[1] = -column(k)[k + 1] / determinant;
    inverse[2] = column(k)[k] / determinant;
    inverse[3] = 0;
    for (std::size_t i = vector_start(k); i < front_.stride; i += front_lanes) {
      const auto first = below_pivots(k, i);
      const auto second = below_pivots(k + 1, i);
      hn::StoreU(first, front_tag, unscaled(k) + i);
      hn::StoreU(second, front_tag, unscaled(k + 1) + i);
      for (std::size_t j = 0; j < 2; ++j) {
        const auto part = hn::Mul(first, hn::Set(front_tag, inverse[j]));
        hn::StoreU(hn::MulAdd(second, hn::Set(front_tag, inverse[j + 1]), part), front_tag,
                   column(k + j) + i);
      }
    }
    update(next_, end_, k);
  }

  const Front front_;
  double threshold_;
  double* room_;
  Inertia& inertia_;
  // The panel began at `first_` and stops before `end_`. Its columns from `next_` on are up to
  // date.
  std::size_t first_ = 0;
  std::size_t next_ = 0;
  std::size_t end_ = 0;
};

std::size_t eliminate_front(const Front& front, double threshold, double* room, Inertia& inertia) {
  return FrontElimination(front, threshold, room, inertia).run();
}

void gather_front(const Front& front, const double* x, double* room) {
  hn::StoreU(hn::Zero(front_tag), front_tag, room + front.stride - front_lanes);
  for (std::size_t i = 0; i < front.size; ++i) room[i] = x[front.variables[i]];
}

// A front no larger than this is solved in place, since vectors would wait on each other's stores.
constexpr std::size_t small_front = 12;

void forward_front(const Front& front, double* x, double* room) {
  const std::int32_t* variables = front.variables;
  const bool small = front.size <= small_front;
  if (!small) gather_front(front, x, room);
  for (std::size_t k = 0; k < front.pivots; ++k) {
    const double* column = front.values + k * front.stride;
    if (small) {
      const double known = room[k] = x[variables[k]];
      for (std::size_t i = k + 1; i < front.size; ++i) x[variables[i]] -= column[i] * known;
      continue;
    }
    const auto known = hn::Set(front_tag, room[k]);
    for (std::size_t i = vector_start(k); i < front.stride; i += front_lanes) {
      const auto left = hn::LoadU(front_tag, room + i);
      hn::StoreU(hn::NegMulAdd(hn::LoadU(front_tag, column + i), known, left), front_tag, room + i);
    }
  }
  for (std::size_t i = front.pivots; i < front.size && !small; ++i) x[variables[i]] = room[i];
  double from_above = 0;
  for (std::size_t k = 0; k < front.pivots; ++k) {
    const double link = front.inverse[2 * k + 1];
    const double from_below = link != 0 ? link * room[k + 1] : 0;
    x[variables[k]] = from_above + front.inverse[2 * k] * room[k] + from_below;
    from_above = link * room[k];
  }
}

void backward_front(const Front& front, double* x, double* room) {
  const std::int32_t* variables = front.variables;
  const bool small = front.size <= small_front;
  if (!small) gather_front(front, x, room);
  for (std::size_t k = front.pivots; k-- > 0;) {
    const double* column = front.values + k * front.stride;
    double sum = 0;
    if (small) {
      for (std::size_t i = front.size - 1; i > k; --i) sum += column[i] * x[variables[i]];
    } else {
      auto sums = hn::Zero(front_tag);
      for (std::size_t i = front.stride; i > vector_start(k);) {
        i -= front_lanes;
        sums = hn::MulAdd(hn::LoadU(front_tag, column + i), hn::LoadU(front_tag, room + i), sums);
      }
      sum = hn::GetLane(hn::SumOfLanes(front_tag, sums));
    }
    room[k] = x[variables[k]] -= sum;
  }
}

}  // namespace

const FrontKernels& front_kernels() {
  static constexpr FrontKernels table = {front_lanes, eliminate_front, forward_front,
                                         backward_front};
  return table;
}

}  // namespace talweg::linalg::TALWEG_TARGET
