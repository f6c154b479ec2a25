// Gathers and scatter-adds. Slices, broadcasts and sums along an axis are nearly all runs of
// consecutive or of equal places, which take whole vectors. Other records are transposed in tiles.
#include "eval/records.hpp"

#include "eval/simd/lanes.hpp"

namespace talweg::TALWEG_TARGET {
namespace {

constexpr hn::Rebind<std::int32_t, Tag> integers;
constexpr hn::CappedTag<double, 4> quad;
using Quad = hn::Vec<hn::CappedTag<double, 4>>;

// Records that form no run are taken so many at a time, in square tiles as far as they reach.
constexpr std::size_t side = lane_count < 4 ? lane_count : 4;
template <std::size_t width>
constexpr std::size_t tiled = side < 4 ? 0 : width / side * side;

// Calls `store(k, column k)` for the tile whose rows are `load(0)` to `load(3)`.
template <class Load, class Store>
HWY_INLINE void transpose([[maybe_unused]] Load load, [[maybe_unused]] Store store) {
#if defined(__AVX2__)
  const Quad rows[] = {load(0), load(1), load(2), load(3)};
  const Quad even[] = {hn::InterleaveLower(quad, rows[0], rows[1]),
                       hn::InterleaveLower(quad, rows[2], rows[3])};
  const Quad odd[] = {hn::InterleaveUpper(quad, rows[0], rows[1]),
                      hn::InterleaveUpper(quad, rows[2], rows[3])};
  store(0, hn::ConcatLowerLower(quad, even[1], even[0]));
  store(1, hn::ConcatLowerLower(quad, odd[1], odd[0]));
  store(2, hn::ConcatUpperUpper(quad, even[1], even[0]));
  store(3, hn::ConcatUpperUpper(quad, odd[1], odd[0]));
#endif
}

template <std::size_t width>
struct Gather {
  HWY_INLINE void consecutive(std::size_t first, std::size_t end) const {
    const double* from = source + records.places[first];
    for (std::size_t i = first; i < end; i += lane_count, from += lane_count) {
      for (std::size_t k = 0; k < width; ++k) Lanes::load_unaligned(from + k).store(slot(k) + i);
    }
  }
  HWY_INLINE void repeated(std::size_t first, std::size_t end) const {
    Lanes values[width];
    for (std::size_t k = 0; k < width; ++k) values[k] = Lanes(source[records.places[first] + k]);
    for (std::size_t i = first; i < end; i += lane_count) {
      for (std::size_t k = 0; k < width; ++k) values[k].store(slot(k) + i);
    }
  }
  HWY_INLINE void scattered(std::size_t i) const {
    const double* from[side];
    for (std::size_t j = 0; j < side; ++j) from[j] = source + records.places[i + j];
    for (std::size_t k = 0; k < tiled<width>; k += side) {
      transpose([&](int j) { return hn::LoadU(quad, from[j] + k); },
                [&](int j, Quad values) { hn::Store(values, quad, slot(k + j) + i); });
    }
    for (std::size_t k = tiled<width>; k < width; ++k) {
      double values[side];
      for (std::size_t j = 0; j < side; ++j) values[j] = from[j][k];
      hwy::CopyBytes<sizeof(values)>(values, slot(k) + i);
    }
  }
  HWY_INLINE void single(std::size_t i) const {
    const std::int32_t place = records.places[i];
    for (std::size_t k = 0; k < width; ++k) slot(k)[i] = place < 0 ? 0 : source[place + k];
  }
  [[nodiscard]] HWY_INLINE double* slot(std::size_t k) const { return records.slots[k]; }

  const double* source;
  Records records;
};

template <std::size_t width>
struct ScatterAdd {
  // A number at a time, since a load that overlaps a recent store must wait for it.
  HWY_INLINE void consecutive(std::size_t first, std::size_t end) const {
    for (std::size_t k = 0; k < width; ++k) {
      double* to = target + records.places[first] + k;
      for (std::size_t i = first; i < end; i += lane_count, to += lane_count)
        (Lanes::load_unaligned(to) + Lanes::load(slot(k) + i)).store_unaligned(to);
    }
  }
  HWY_INLINE void repeated(std::size_t first, std::size_t end) const {
    Lanes sums[width];
    for (Lanes& sum : sums) sum = Lanes(0);
    for (std::size_t i = first; i < end; i += lane_count) {
      for (std::size_t k = 0; k < width; ++k) sums[k] = sums[k] + Lanes::load(slot(k) + i);
    }
    for (std::size_t k = 0; k < width; ++k) target[records.places[first] + k] += sums[k].sum();
  }
  HWY_INLINE void scattered(std::size_t i) const {
    double* to[side];
    for (std::size_t j = 0; j < side; ++j) to[j] = target + records.places[i + j];
    for (std::size_t k = 0; k < tiled<width>; k += side) {
      transpose([&](int j) { return hn::Load(quad, slot(k + j) + i); },
                [&](int j, Quad values) {
                  hn::StoreU(hn::Add(hn::LoadU(quad, to[j] + k), values), quad, to[j] + k);
                });
    }
    for (std::size_t k = tiled<width>; k < width; ++k) {
      for (std::size_t j = 0; j < side; ++j) to[j][k] += slot(k)[i + j];
    }
  }
  HWY_INLINE void single(std::size_t i) const {
    const std::int32_t place = records.places[i];
    for (std::size_t k = 0; k < width && place >= 0; ++k) target[place + k] += slot(k)[i];
  }
  [[nodiscard]] HWY_INLINE const double* slot(std::size_t k) const { return records.slots[k]; }

  double* target;
  Records records;
};

template <template <std::size_t> class Mover, std::size_t width = 1, class Array>
void move_records(Array* array, const Records& records) {
  if constexpr (width < Records::widest) {
    if (records.width > width) return move_records<Mover, width + 1>(array, records);
  }
  const Mover<width> mover = {array, records};
  const std::int32_t* places = records.places;
  const std::size_t whole = records.count / lane_count * lane_count;
  // Where the vectors from `first` on stop advancing by `step`.
  const auto run_end = [&, counting = hn::Iota(integers, 0)](std::size_t first, int step) {
    auto next =
        hn::Add(hn::Set(integers, places[first]), step == 0 ? hn::Zero(integers) : counting);
    for (;
         first < whole && hn::AllTrue(integers, hn::Eq(hn::LoadU(integers, places + first), next));
         first += lane_count)
      next = hn::Add(next, hn::Set(integers, step * static_cast<int>(lane_count)));
    return first;
  };
  const auto has_gap = [&](std::size_t i) {
    return records.has_gaps &&
           !hn::AllFalse(integers, hn::Lt(hn::LoadU(integers, places + i), hn::Zero(integers)));
  };
  const auto may_be_run = [&](std::size_t i) {
    return static_cast<std::uint32_t>(places[i + lane_count - 1] - places[i]) < lane_count;
  };
  std::size_t i = 0;
  for (std::size_t end = 0; i < whole; i = end) {
    if (has_gap(i)) {
      for (end = i + lane_count; i < end; ++i) mover.single(i);
    } else if (end = run_end(i, 1); end > i) {
      mover.consecutive(i, end);
    } else if (end = run_end(i, 0); end > i) {
      mover.repeated(i, end);
    } else {
      for (end = i + lane_count; end < whole && !may_be_run(end) && !has_gap(end);)
        end += lane_count;
      for (; i < end; i += side) mover.scattered(i);
    }
  }
  for (; i < records.count; ++i) mover.single(i);
}

void gather(const double* source, const Records& records) {
  move_records<Gather>(source, records);
  for (std::size_t i = records.count; i % lane_count != 0; ++i) {
    for (std::size_t k = 0; k < records.width; ++k) records.slots[k][i] = records.slots[k][i - 1];
  }
}

}  // namespace

const RecordKernels& record_kernels() {
  static constexpr RecordKernels table = {gather, move_records<ScatterAdd, 1, double>};
  return table;
}

}  // namespace talweg::TALWEG_TARGET
