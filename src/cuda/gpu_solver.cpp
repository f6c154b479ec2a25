// Solving a block of fits on the GPU. The block is cut into pieces, each with its own stream and
// its own part of the buffers, so that copying one overlaps with fitting another.
#include "cuda/gpu_solver.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>
#include <mutex>

#include "core/fail.hpp"
#include "cuda/driver.hpp"
#include "cuda/source.hpp"

namespace talweg::cuda {
namespace {

constexpr std::size_t pieces = 4;
constexpr std::size_t array_alignment = 256;
// As in double precision, a Gram matrix serves while it keeps about half of its digits.
constexpr double most_float_inflation = 1e4;

struct Workspace {
  std::array<Handle, pieces> streams = {};
  Staged input;
  Staged output;
};

// Pinning memory takes longer than most batches, so workspaces are kept for the next.
std::mutex idle_workspaces_mutex;
std::vector<Workspace> idle_workspaces;

std::size_t padded_bytes(const Numbers& numbers) {
  const std::size_t bytes = numbers.size * numbers.item_bytes();
  return (bytes + array_alignment - 1) / array_alignment * array_alignment;
}

// Calls `visit(numbers, step, where)` for each array of some fits of a block.
template <class Visit>
void for_each_array(const FitBlock& block, std::size_t first, Launch& launch, Visit visit) {
  const auto visit_part = [&](const Numbers& all, std::size_t length, DeviceArray& where) {
    const bool shared = all.size <= length;
    visit(shared ? all : all.part(first * length, launch.fits * length), shared ? 0 : length,
          where);
  };
  for (std::size_t k = 0; k < block.columns.size(); ++k) {
    if (!block.columns[k].empty()) visit_part(block.columns[k], block.points, launch.columns[k]);
  }
  for (std::size_t k = 0; k < block.slots.size(); ++k)
    visit_part(block.slots[k], 1, launch.slots[k]);
}

class GpuSolver final : public BlockSolver {
 public:
  GpuSolver(const BlockTask& task, bool float32) : task_(task), float32_(float32) {
    if (task.size() > Launch::most_parameters)
      fail("the GPU takes at most {} free parameters", Launch::most_parameters);
    launch_.record_width = static_cast<int>(task.record_width());
    launch_.rules = task.rules;
    if (float32) {
      launch_.rules.epsilon = std::numeric_limits<float>::epsilon();
      launch_.rules.most_inflation = most_float_inflation;
    }
    std::ranges::copy(task.lower, launch_.lower);
    std::ranges::copy(task.upper, launch_.upper);
    const std::scoped_lock lock(idle_workspaces_mutex);
    if (idle_workspaces.empty()) return;
    workspace_ = idle_workspaces.back();
    idle_workspaces.pop_back();
  }
  GpuSolver(const GpuSolver&) = delete;
  GpuSolver& operator=(const GpuSolver&) = delete;

  // After a failure the streams may still be using the buffers, so nobody else may have them.
  ~GpuSolver() override {
    const std::scoped_lock lock(idle_workspaces_mutex);
    if (!in_flight_) idle_workspaces.push_back(workspace_);
  }

  std::span<const double> solve(const FitBlock& block) override {
    if (block.columns.size() > Launch::most_columns || block.slots.size() > Launch::most_slots) {
      fail("the GPU takes at most {} columns and {} parameters, fixed ones included",
           Launch::most_columns - 1, Launch::most_slots - 1);
    }
    const Gpu::Current current(gpu_);
    Handle kernel = gpu_.kernel(kernel_source(task_, block, float32_), kernel_name);
    const std::size_t each = (block.fits + pieces - 1) / pieces;
    const std::size_t piece_bytes = make_room(block, each);
    in_flight_ = true;
    for (std::size_t k = 0; k * each < block.fits; ++k) {
      launch_.fits = static_cast<int>(std::min(each, block.fits - k * each));
      queue(kernel, block, k * each, k * piece_bytes, workspace_.streams[k]);
    }
    for (Handle stream : workspace_.streams) wait_for(stream);
    in_flight_ = false;
    return {reinterpret_cast<const double*>(workspace_.output.host),
            block.fits * task_.record_width()};
  }

 private:
  [[nodiscard]] std::size_t record_bytes() const { return task_.record_width() * sizeof(double); }

  // Returns the bytes of input in a piece of `each` fits.
  std::size_t make_room(const FitBlock& block, std::size_t each) {
    for (Handle& stream : workspace_.streams) {
      if (stream == nullptr) stream = new_stream();
    }
    launch_.fits = static_cast<int>(each);
    launch_.points = static_cast<int>(block.points);
    launch_.first_phase = block.first_phase;
    std::size_t bytes = 0;
    for_each_array(block, 0, launch_, [&](const Numbers& numbers, std::size_t, DeviceArray&) {
      bytes += padded_bytes(numbers);
    });
    reserve(workspace_.input, pieces * bytes);
    reserve(workspace_.output, block.fits * record_bytes());
    return bytes;
  }

  void queue(Handle kernel, const FitBlock& block, std::size_t first, std::size_t offset,
             Handle stream) {
    const Staged& input = workspace_.input;
    std::size_t end = offset;
    for_each_array(
        block, first, launch_, [&](const Numbers& numbers, std::size_t step, DeviceArray& where) {
          std::memcpy(input.host + end, numbers.data, numbers.size * numbers.item_bytes());
          where = {input.device + end, step};
          end += padded_bytes(numbers);
        });
    const auto fits = static_cast<std::size_t>(launch_.fits);
    launch_.records = workspace_.output.device + first * record_bytes();
    upload(input, offset, end - offset, stream);
    launch_kernel(kernel, fits * team_size(block.points), launch_, stream);
    download(workspace_.output, first * record_bytes(), fits * record_bytes(), stream);
  }

  const BlockTask& task_;
  bool float32_;
  Gpu& gpu_ = Gpu::first();
  Launch launch_ = {};
  Workspace workspace_;
  bool in_flight_ = false;
};

}  // namespace

std::unique_ptr<BlockSolver> make_gpu_solver(const BlockTask& task, bool float32) {
  return std::make_unique<GpuSolver>(task, float32);
}

}  // namespace talweg::cuda
