// The values and errors of a batch whose curves lie on a card, kept in that card's memory.
#include "cuda/card_maps.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "cuda/source.hpp"

namespace talweg::cuda {
namespace {

// DLPack asks that an array begin at a multiple of 256 bytes.
constexpr std::size_t map_alignment = 256 / sizeof(double);
constexpr std::size_t most_amended_at_once = 1 << 15;

}  // namespace

CardMaps::CardMaps(int card, std::size_t parameters, std::size_t fits)
    : gpu_(Gpu::numbered(card)),
      maps_(2 * parameters),
      fits_(fits),
      stride_((fits / map_alignment + 1) * map_alignment) {
  const Gpu::Current current(gpu_);
  kernel_ = gpu_.kernel(keeping_source(), kernel_name);
  address_ = allocate_unknowns(maps_ * stride_);
}

// NOLINTNEXTLINE(bugprone-exception-escape): the constructor has loaded the driver.
CardMaps::~CardMaps() {
  if (has_room()) gpu_.release(address_);
}

std::span<const double> CardMaps::map(std::size_t index) const {
  return {std::bit_cast<const double*>(address_) + index * stride_, fits_};
}

void CardMaps::take(Launch launch, Handle stream) const {
  launch.kept = {std::bit_cast<double*>(address_), stride_, static_cast<int>(maps_)};
  launch_kernel(kernel_, launch.fits, launch, stream);
}

void CardMaps::amend(std::size_t fit, std::span<const double> numbers) {
  const std::scoped_lock lock(mutex_);
  amended_.push_back(fit);
  amendments_.insert(amendments_.end(), numbers.begin(), numbers.end());
}

// The amendments go up as if a launch had found them, after a list of their fits.
void CardMaps::finish(const BlockTask& task) {
  std::vector<std::size_t> order(amended_.size());
  std::iota(order.rbegin(), order.rend(), 0);
  const auto fit_of = [&](std::size_t k) { return amended_[k]; };
  std::ranges::stable_sort(order, {}, fit_of);
  order.erase(std::ranges::unique(order, {}, fit_of).begin(), order.end());

  const Gpu::Current current(gpu_);
  const auto bytes_for = [&](std::size_t count) {
    return count * sizeof(std::size_t) + task.map_bytes(count);
  };
  for (std::span<const std::size_t> left = order; !left.empty();) {
    Gpu::Lease lease(gpu_, bytes_for(std::min(left.size(), most_amended_at_once)), bytes_for(1));
    const std::size_t count = std::min(left.size(), lease.bytes / bytes_for(1));
    reserve(lease.host.input, bytes_for(count));
    auto* const fits = reinterpret_cast<std::size_t*>(lease.host.input.data);
    const FitMaps found = task.maps_in(fits + count, count);
    for (std::size_t k = 0; k < count; ++k) {
      fits[k] = amended_[left[k]];
      found.notes[k] = 0;
      for (std::size_t map = 0; map < maps_; ++map)
        found.numbers[(MapPlaces::values + map) * count + k] = amendments_[left[k] * maps_ + map];
    }
    upload(lease.address, lease.host.input.data, bytes_for(count), lease.host.stream);
    take({.fits = static_cast<int>(count),
          .numbers = lease.address,
          .maps = task.maps_in(std::bit_cast<std::size_t*>(lease.address) + count, count)},
         lease.host.stream);
    wait_for(lease.host.stream);
    left = left.subspan(count);
  }
  amended_ = std::vector<std::size_t>();
  amendments_ = std::vector<double>();
}

}  // namespace talweg::cuda
