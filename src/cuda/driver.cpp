// GPUs, through the CUDA driver, which is loaded at run time.
#include "cuda/driver.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <tuple>
#include <utility>

#include "core/library.hpp"

namespace talweg::cuda {
namespace {

// From cuda.h.
constexpr int capability_major = 75;
constexpr int capability_minor = 76;
constexpr unsigned stream_non_blocking = 1;
constexpr std::uintptr_t stream_legacy = 1;
constexpr int pointer_memory_type = 2;
constexpr int pointer_device_ordinal = 9;
constexpr int memory_of_device = 2;
constexpr int out_of_memory = 2;
constexpr int not_initialized = 3;

constexpr const char* advice_on_fork =
    "CUDA cannot be used in a process that was forked after CUDA had started. Start workers "
    "afresh (in Python, by the start method 'spawn'), or fork before the GPU is first used";

Library open_driver() {
  Library library = {"libcuda.so.1"};
  if (library.handle != nullptr) return library;
  fail(
      "the device 'cuda' needs an NVIDIA GPU and its driver, and libcuda.so.1 was not found; "
      "leave the device out to fit on the CPU");
}

// The part of cuda.h that is used. Each function returns 0 on success.
struct Driver {
  Library library = open_driver();
  int (*error_text)(int, const char**) = library["cuGetErrorString"];
  int (*initialize)(unsigned flags) = library["cuInit"];
  int (*version)(int*) = library["cuDriverGetVersion"];
  int (*get_device)(int* device, int ordinal) = library["cuDeviceGet"];
  int (*attribute)(int* value, int attribute, int device) = library["cuDeviceGetAttribute"];
  int (*retain_context)(Handle*, int device) = library["cuDevicePrimaryCtxRetain"];
  int (*push_context)(Handle) = library["cuCtxPushCurrent_v2"];
  int (*pop_context)(Handle*) = library["cuCtxPopCurrent_v2"];
  int (*load_module)(Handle*, const void* image) = library["cuModuleLoadData"];
  int (*get_function)(Handle*, Handle module, const char* name) = library["cuModuleGetFunction"];
  int (*create_stream)(Handle*, unsigned flags) = library["cuStreamCreate"];
  int (*wait)(Handle stream) = library["cuStreamSynchronize"];
  int (*allocate)(DeviceAddress*, std::size_t) = library["cuMemAlloc_v2"];
  int (*release)(DeviceAddress) = library["cuMemFree_v2"];
  int (*fill)(DeviceAddress, unsigned char, std::size_t) = library["cuMemsetD8_v2"];
  int (*wait_for_all)() = library["cuCtxSynchronize"];
  int (*allocate_pinned)(void**, std::size_t, unsigned flags) = library["cuMemHostAlloc"];
  int (*release_pinned)(void*) = library["cuMemFreeHost"];
  int (*upload)(DeviceAddress, const void*, std::size_t, Handle) = library["cuMemcpyHtoDAsync_v2"];
  int (*download)(void*, DeviceAddress, std::size_t, Handle) = library["cuMemcpyDtoHAsync_v2"];
  int (*fetch)(void*, DeviceAddress, std::size_t) = library["cuMemcpyDtoH_v2"];
  int (*pointer_attributes)(unsigned count, int* attributes, void** values,
                            DeviceAddress) = library["cuPointerGetAttributes"];
  int (*launch)(Handle function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                Handle stream, void** arguments, void** extra) = library["cuLaunchKernel"];
};

const Driver& driver() {
  static const Driver loaded;
  return loaded;
}

void check(int code, const char* doing) {
  if (code == 0) return;
  const char* text = nullptr;
  driver().error_text(code, &text);
  fail("CUDA could not {}: {} (error {})", doing, text != nullptr ? text : "no reason given", code);
}

void start_driver() {
  static const pid_t process = [] {
    // This is the driver's answer in a child of fork, if another library had started it.
    const int started = driver().initialize(0);
    if (started == not_initialized) fail("the GPU's driver did not start. {}", advice_on_fork);
    check(started, "find a GPU");
    return getpid();
  }();
  if (process != getpid()) fail("{}", advice_on_fork);
}

}  // namespace

// Never destroyed: at exit the driver may already be gone, and it frees everything itself.
Gpu& Gpu::numbered(int ordinal) {
  start_driver();
  static std::mutex mutex;
  static auto& known = *new std::map<int, Gpu*>;
  const std::scoped_lock lock(mutex);
  Gpu*& gpu = known[ordinal];
  if (gpu == nullptr) gpu = new Gpu(ordinal);
  return *gpu;
}

Gpu::Gpu(int ordinal) {
  int device = 0;
  int major = 0;
  int minor = 0;
  int version = 0;
  check(driver().get_device(&device, ordinal), "find a GPU");
  check(driver().attribute(&major, capability_major, device), "identify the GPU");
  check(driver().attribute(&minor, capability_minor, device), "identify the GPU");
  check(driver().version(&version), "give its version");
  check(driver().retain_context(&context_, device), "open the GPU");
  target_ = {.architecture = 10 * major + minor, .newest_cuda = version / 1000};
}

Gpu::Current::Current(const Gpu& gpu) {
  check(driver().push_context(gpu.context_), "use the GPU from this thread");
}

// NOLINTNEXTLINE(bugprone-exception-escape): the constructor has loaded the driver.
Gpu::Current::~Current() {
  Handle popped = nullptr;
  driver().pop_context(&popped);
}

Handle Gpu::kernel(const std::string& source, const char* name) {
  const std::scoped_lock lock(kernels_mutex_);
  if (const auto known = kernels_.find(source); known != kernels_.end()) return known->second;
  Handle module = nullptr;
  Handle function = nullptr;
  check(driver().load_module(&module, cached_image(source, target_).c_str()), "load the kernel");
  check(driver().get_function(&function, module, name), "find the kernel");
  return kernels_[source] = function;
}

void Gpu::release(DeviceAddress address) const {
  if (driver().push_context(context_) != 0) return;
  driver().wait_for_all();
  driver().release(address);
  Handle popped = nullptr;
  driver().pop_context(&popped);
}

// Freeing memory stalls every stream, so sizes are rounded up to make that rare.
Gpu::Lease::Lease(Gpu& gpu, std::size_t wanted, std::size_t least) : gpu_(gpu) {
  std::unique_lock lock(gpu.pool_mutex_);
  std::size_t size = std::bit_ceil(wanted);
  while (!take_idle(wanted) && !take_new(size)) {
    if (gpu.lent_ > 0) {
      gpu.returned_.wait(lock);
    } else if (size > least) {
      size = std::max(size / 2, least);
    } else {
      fail("the GPU's memory is full: one fit needs {} bytes. Free some, or fit on the CPU", least);
    }
  }
  if (gpu.idle_workspaces_.empty()) {
    check(driver().create_stream(&host.stream, stream_non_blocking), "make a stream");
  } else {
    host = gpu.idle_workspaces_.back();
    gpu.idle_workspaces_.pop_back();
  }
  ++gpu.lent_;
}

// NOLINTNEXTLINE(bugprone-exception-escape): the constructor has loaded the driver.
Gpu::Lease::~Lease() {
  driver().wait(host.stream);
  const std::scoped_lock lock(gpu_.pool_mutex_);
  gpu_.idle_memory_.emplace_back(address, bytes);
  gpu_.idle_workspaces_.push_back(host);
  --gpu_.lent_;
  gpu_.returned_.notify_all();
}

// Frees what it finds too small.
bool Gpu::Lease::take_idle(std::size_t wanted) {
  while (!gpu_.idle_memory_.empty()) {
    std::tie(address, bytes) = gpu_.idle_memory_.back();
    gpu_.idle_memory_.pop_back();
    if (bytes >= wanted) return true;
    check(driver().release(address), "free memory on the GPU");
  }
  return false;
}

bool Gpu::Lease::take_new(std::size_t size) {
  const int code = driver().allocate(&address, bytes = size);
  if (code != out_of_memory) check(code, "allocate memory on the GPU");
  return code == 0;
}

// Of memory that it does not know, the driver gives the type 0.
std::optional<int> card_holding(const void* data) {
  start_driver();
  int type = 0;
  int ordinal = 0;
  std::array wanted = {pointer_memory_type, pointer_device_ordinal};
  std::array<void*, 2> found = {&type, &ordinal};
  const int code = driver().pointer_attributes(wanted.size(), wanted.data(), found.data(),
                                               std::bit_cast<DeviceAddress>(data));
  return code == 0 && type == memory_of_device ? std::optional(ordinal) : std::nullopt;
}

DeviceAddress allocate_unknowns(std::size_t count) {
  constexpr unsigned char byte_of_nan = 0xff;
  DeviceAddress address = 0;
  const int code = driver().allocate(&address, count * sizeof(double));
  if (code == out_of_memory) return 0;
  check(code, "allocate memory on the GPU");
  check(driver().fill(address, byte_of_nan, count * sizeof(double)), "clear the maps");
  wait_for_caller();
  return address;
}

void reserve(Pinned& memory, std::size_t bytes) {
  if (bytes <= memory.bytes) return;
  const Pinned old = std::exchange(memory, {});
  if (old.data != nullptr) check(driver().release_pinned(old.data), "free pinned memory");
  void* pinned = nullptr;
  check(driver().allocate_pinned(&pinned, bytes, 0), "allocate pinned memory");
  memory = {static_cast<char*>(pinned), bytes};
}

void upload(DeviceAddress to, const char* from, std::size_t bytes, Handle stream) {
  check(driver().upload(to, from, bytes, stream), "copy data to the GPU");
}

void download(char* to, DeviceAddress from, std::size_t bytes, Handle stream) {
  check(driver().download(to, from, bytes, stream), "copy results from the GPU");
}

// The driver copies the argument before it returns.
void launch_kernel(Handle kernel, std::size_t threads, Launch launch, Handle stream) {
  constexpr unsigned block = Launch::block_threads;
  const auto blocks = static_cast<unsigned>((threads + block - 1) / block);
  void* argument = &launch;
  check(driver().launch(kernel, blocks, 1, 1, block, 1, 1, 0, stream, &argument, nullptr),
        "start the kernel");
}

void wait_for(Handle stream) { check(driver().wait(stream), "run the fits"); }

void wait_for_caller() { wait_for(std::bit_cast<Handle>(stream_legacy)); }

void fetch(void* to, const void* from, std::size_t bytes) {
  check(driver().fetch(to, std::bit_cast<DeviceAddress>(from), bytes), "copy data from the GPU");
}

}  // namespace talweg::cuda
