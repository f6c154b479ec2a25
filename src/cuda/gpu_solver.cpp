// Solving a block of fits on the GPU. Each thread has a solver with its own stream, so one thread's
// copies and checks overlap with the others' kernels.
#include "cuda/gpu_solver.hpp"

#include <algorithm>
#include <cstring>
#include <limits>
#include <mutex>
#include <optional>

#include "core/fail.hpp"
#include "cuda/driver.hpp"
#include "cuda/lease.hpp"
#include "cuda/source.hpp"

namespace talweg::cuda {
namespace {

constexpr std::size_t array_alignment = 256;
// As in double precision, a Gram matrix serves while it keeps about half of its digits.
constexpr double most_float_inflation = 1e4;

struct Workspace {
  Handle stream = nullptr;
  Pinned input;
  Pinned output;
};

// Pinning memory takes longer than most batches, so workspaces are kept for the next.
std::mutex idle_workspaces_mutex;
std::vector<Workspace> idle_workspaces;

std::size_t padded_bytes(const Numbers& numbers) {
  const std::size_t bytes = numbers.size * numbers.item_bytes();
  return (bytes + array_alignment - 1) / array_alignment * array_alignment;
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

  ~GpuSolver() override {
    const std::scoped_lock lock(idle_workspaces_mutex);
    idle_workspaces.push_back(workspace_);
  }

  std::span<const double> solve(const FitBlock& block) override {
    if (block.columns.size() > Launch::most_columns || block.slots.size() > Launch::most_slots) {
      fail("the GPU takes at most {} columns and {} parameters, fixed ones included",
           Launch::most_columns - 1, Launch::most_slots - 1);
    }
    const Gpu::Current current(gpu_);
    choose_kernel(block);
    if (workspace_.stream == nullptr) workspace_.stream = new_stream();
    reserve(workspace_.input, input_bytes(block, block.fits));
    reserve(workspace_.output, block.fits * record_bytes());

    const auto bytes_for = [&](std::size_t fits) {
      return input_bytes(block, fits) + fits * record_bytes();
    };
    const Lease memory(bytes_for(block.fits), bytes_for(1), workspace_.stream);
    std::size_t each = block.fits;
    while (bytes_for(each) > memory.bytes()) each = (each + 1) / 2;
    for (std::size_t first = 0; first < block.fits; first += each)
      run(block, first, std::min(each, block.fits - first), memory.address());
    return {reinterpret_cast<const double*>(workspace_.output.data),
            block.fits * task_.record_width()};
  }

 private:
  [[nodiscard]] std::size_t record_bytes() const { return task_.record_width() * sizeof(double); }

  // The blocks of one task differ in nothing else that the source depends on.
  void choose_kernel(const FitBlock& block) {
    std::vector<std::optional<NumberType>> types(block.columns.size());
    for (std::size_t k = 0; k < types.size(); ++k) {
      if (!block.columns[k].empty()) types[k] = block.columns[k].type;
    }
    if (types == types_ && team_size(block.points) == team_) return;
    kernel_ = gpu_.kernel(kernel_source(task_, block, float32_), kernel_name);
    types_ = std::move(types);
    team_ = team_size(block.points);
  }

  // Calls `visit(numbers, step, where)` for each array of some fits of a block.
  template <class Visit>
  void for_each_array(const FitBlock& block, std::size_t first, std::size_t fits, Visit visit) {
    const auto visit_part = [&](const Numbers& all, std::size_t length, DeviceArray& where) {
      const bool shared = all.size <= length;
      visit(shared ? all : all.part(first * length, fits * length), shared ? 0 : length, where);
    };
    for (std::size_t k = 0; k < block.columns.size(); ++k) {
      if (!block.columns[k].empty()) visit_part(block.columns[k], block.points, launch_.columns[k]);
    }
    for (std::size_t k = 0; k < block.slots.size(); ++k)
      visit_part(block.slots[k], 1, launch_.slots[k]);
  }

  std::size_t input_bytes(const FitBlock& block, std::size_t fits) {
    std::size_t bytes = 0;
    for_each_array(block, 0, fits, [&](const Numbers& numbers, std::size_t, DeviceArray&) {
      bytes += padded_bytes(numbers);
    });
    return bytes;
  }

  // On the card, the records follow the input.
  void run(const FitBlock& block, std::size_t first, std::size_t fits, DeviceAddress device) {
    const Workspace& host = workspace_;
    std::size_t end = 0;
    for_each_array(
        block, first, fits, [&](const Numbers& numbers, std::size_t step, DeviceArray& where) {
          std::memcpy(host.input.data + end, numbers.data, numbers.size * numbers.item_bytes());
          where = {device + end, step};
          end += padded_bytes(numbers);
        });
    launch_.fits = static_cast<int>(fits);
    launch_.points = static_cast<int>(block.points);
    launch_.first_phase = block.first_phase;
    launch_.records = device + end;
    upload(device, host.input.data, end, host.stream);
    launch_kernel(kernel_, fits * team_, launch_, host.stream);
    download(host.output.data + first * record_bytes(), launch_.records, fits * record_bytes(),
             host.stream);
    wait_for(host.stream);
  }

  const BlockTask& task_;
  bool float32_;
  Gpu& gpu_ = Gpu::first();
  Launch launch_ = {};
  Workspace workspace_;
  Handle kernel_ = nullptr;
  // What the kernel was written for.
  std::vector<std::optional<NumberType>> types_;
  int team_ = 0;
};

}  // namespace

std::unique_ptr<BlockSolver> make_gpu_solver(const BlockTask& task, bool float32) {
  return std::make_unique<GpuSolver>(task, float32);
}

}  // namespace talweg::cuda
