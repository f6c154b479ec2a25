// Solving a block of fits on a GPU. Each thread has its own stream, so one thread's copies overlap
// with the others' kernels.
#include "cuda/gpu_solver.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>

#include "core/fail.hpp"
#include "cuda/card_maps.hpp"
#include "cuda/source.hpp"

namespace talweg::cuda {
namespace {

constexpr std::size_t array_alignment = 128;
// As in double precision, a Gram matrix serves while it keeps about half of its digits.
constexpr double most_float_inflation = 1e4;

// Lays out the input of a launch. With no memory on the host, it only measures it.
struct Staging {
  char* host = nullptr;
  DeviceAddress device = 0;
  std::size_t end = 0;

  // Takes `bytes` from each of `source(k)`, for k below `pieces`.
  DeviceAddress add(std::size_t pieces, std::size_t bytes, const auto& source) {
    const std::size_t at = end;
    for (std::size_t k = 0; host != nullptr && k < pieces; ++k)
      std::memcpy(host + at + k * bytes, source(k), bytes);
    end += (pieces * bytes + array_alignment - 1) / array_alignment * array_alignment;
    return device + at;
  }
  DeviceAddress add(const void* data, std::size_t bytes) {
    return add(1, bytes, [&](std::size_t) { return data; });
  }
};

class GpuSolver final : public BlockSolver {
 public:
  GpuSolver(const BlockTask& task, int card, const CardMaps* maps)
      : task_(task), gpu_(Gpu::numbered(card)), maps_(maps) {
    if (task.size() > Launch::most_parameters)
      fail("the GPU takes at most {} free parameters", Launch::most_parameters);
    std::ranges::copy(task.lower, launch_.lower);
    std::ranges::copy(task.upper, launch_.upper);
  }

  void solve(const FitBlock& block, const Take& take) override {
    if (block.columns.size() > Launch::most_columns || block.slots.size() > Launch::most_slots) {
      fail("the GPU takes at most {} columns and {} parameters, fixed ones included",
           Launch::most_columns - 1, Launch::most_slots - 1);
    }
    const Gpu::Current current(gpu_);
    Handle kernel = kernel_for(block);
    on_card_.clear();
    for (const auto* arrays : {&block.columns, &block.slots}) {
      for (const BlockArray& array : *arrays)
        on_card_.push_back(!array.numbers.empty() && card_holding(array.numbers.data));
    }
    in_place_ = block.is_kept || std::ranges::count(on_card_, true) > 0;
    if (in_place_) wait_for_caller();

    const std::size_t fits = block.fits.size();
    const auto bytes_for = [&](std::size_t count) {
      return stage(block, 0, count, {}) + task_.map_bytes(count);
    };
    Gpu::Lease lease(gpu_, bytes_for(fits), bytes_for(1));
    std::size_t each = fits;
    while (bytes_for(each) > lease.bytes) each = (each + 1) / 2;
    Workspace& host = lease.host;
    reserve(host.input, stage(block, 0, each, {}));
    reserve(host.output, task_.map_bytes(each));
    for (std::size_t first = 0; first < fits; first += each) {
      const std::size_t count = std::min(each, fits - first);
      const std::size_t input = stage(block, first, count, {host.input.data, lease.address});
      launch_.maps = task_.maps_in(std::bit_cast<void*>(lease.address + input), count);
      upload(lease.address, host.input.data, input, host.stream);
      launch_kernel(kernel, count * team_size(block.points), launch_, host.stream);
      const auto bring = [&](std::size_t from, std::size_t to) {
        download(host.output.data + from, lease.address + input + from, to - from, host.stream);
      };
      if (block.is_kept) {
        maps_->take(launch_, host.stream);
        bring(0, MapPlaces::values * count * sizeof(double));
      }
      bring(block.is_kept ? task_.places().scale * count * sizeof(double) : 0,
            task_.map_bytes(count));
      wait_for(host.stream);
      take(first, count, task_.maps_in(host.output.data, count));
    }
  }

 private:
  // The blocks of one task differ in nothing else that the source depends on.
  Handle kernel_for(const FitBlock& block) {
    std::vector<int> form = {static_cast<int>(block.float32), team_size(block.points)};
    for (const BlockArray& column : block.columns)
      form.push_back(static_cast<int>(column.numbers.type));
    Handle& kernel = kernels_[form];
    if (kernel == nullptr) kernel = gpu_.kernel(kernel_source(task_, block), kernel_name);
    return kernel;
  }

  // Describes some fits of a block in the launch, and returns the bytes of their input.
  std::size_t stage(const FitBlock& block, std::size_t first, std::size_t count, Staging to) {
    const std::span<const std::size_t> fits = block.fits.subspan(first, count);
    const bool consecutive = block.fits.back() - block.fits[0] + 1 == block.fits.size();
    const auto describe = [&](const BlockArray& array, std::size_t length, bool on_card) {
      const Numbers& all = array.numbers;
      const std::size_t bytes = std::min(all.size, length) * all.item_bytes();
      const auto source = [&](std::size_t k) {
        return static_cast<const char*>(all.data) + block.index_in(array, first + k) * bytes;
      };
      const bool shared = all.size <= length;
      return DeviceArray{on_card                            ? std::bit_cast<DeviceAddress>(all.data)
                         : shared                           ? to.add(all.data, bytes)
                         : consecutive || array.is_gathered ? to.add(source(0), count * bytes)
                                                            : to.add(count, bytes, source),
                         static_cast<unsigned>(shared ? 0 : length), !on_card,
                         all.type == NumberType::float32};
    };
    for (std::size_t k = 0; k < block.columns.size(); ++k) {
      if (!block.columns[k].numbers.empty())
        launch_.columns[k] = describe(block.columns[k], block.points, on_card_[k]);
    }
    for (std::size_t k = 0; k < block.slots.size(); ++k)
      launch_.slots[k] = describe(block.slots[k], 1, on_card_[block.columns.size() + k]);
    launch_.fits = static_cast<int>(count);
    launch_.points = static_cast<int>(block.points);
    launch_.first = fits[0];
    launch_.numbers = in_place_ && !consecutive ? to.add(fits.data(), fits.size_bytes()) : 0;
    launch_.setting = block.setting;
    if (ExampleTable& examples = launch_.setting.examples; examples.count > 0) {
      const std::size_t rows = ExampleTable::point + task_.size() + block.points;
      examples.entries = std::bit_cast<const double*>(
          to.add(examples.entries, rows * ExampleTable::capacity * sizeof(double)));
    }
    launch_.rules = task_.rules;
    if (block.float32) {
      launch_.rules.epsilon = std::numeric_limits<float>::epsilon();
      launch_.rules.most_inflation = most_float_inflation;
    }
    return to.end;
  }

  const BlockTask& task_;
  Gpu& gpu_;
  const CardMaps* maps_;
  Launch launch_ = {};
  std::map<std::vector<int>, Handle> kernels_;
  // For each column and slot of the block in hand; and whether any array of the batch is used.
  std::vector<bool> on_card_;
  bool in_place_ = false;
};

}  // namespace

Numbers on_host(Numbers numbers, std::vector<double>& room) {
  const std::optional<int> card = numbers.empty() ? std::nullopt : card_holding(numbers.data);
  if (!card) return numbers;
  const Gpu::Current current(Gpu::numbered(*card));
  room.resize(numbers.size);
  fetch(room.data(), numbers.data, numbers.size * numbers.item_bytes());
  numbers.data = room.data();
  return numbers;
}

std::unique_ptr<BlockSolver> make_gpu_solver(const BlockTask& task, int card,
                                             const CardMaps* maps) {
  return std::make_unique<GpuSolver>(task, card, maps);
}

}  // namespace talweg::cuda
