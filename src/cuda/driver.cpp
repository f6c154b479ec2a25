// The first GPU, through the CUDA driver, which is loaded at run time.
#include "cuda/driver.hpp"

#include <utility>

#include "cuda/library.hpp"

namespace talweg::cuda {
namespace {

// From cuda.h.
constexpr int capability_major = 75;
constexpr int capability_minor = 76;
constexpr unsigned stream_non_blocking = 1;

}  // namespace

// Never destroyed: at exit the driver may already be gone, and it frees everything itself.
Gpu& Gpu::first() {
  static Gpu* const gpu = new Gpu;
  return *gpu;
}

Gpu::Gpu() {
  bind_driver();
  int device = 0;
  int major = 0;
  int minor = 0;
  int version = 0;
  check(driver_.initialize(0), "find a GPU");
  check(driver_.get_device(&device, 0), "find a GPU");
  check(driver_.attribute(&major, capability_major, device), "identify the GPU");
  check(driver_.attribute(&minor, capability_minor, device), "identify the GPU");
  check(driver_.version(&version), "give its version");
  check(driver_.retain_context(&context_, device), "open the GPU");
  target_ = {.architecture = 10 * major + minor, .newest_cuda = version / 1000};
}

void Gpu::bind_driver() {
  const Library library("libcuda.so.1");
  if (!library.found()) {
    fail(
        "the device 'cuda' needs an NVIDIA GPU and its driver, and libcuda.so.1 was not found; "
        "leave the device out to fit on the CPU");
  }
  library.bind(driver_.error_text, "cuGetErrorString");
  library.bind(driver_.initialize, "cuInit");
  library.bind(driver_.version, "cuDriverGetVersion");
  library.bind(driver_.get_device, "cuDeviceGet");
  library.bind(driver_.attribute, "cuDeviceGetAttribute");
  library.bind(driver_.retain_context, "cuDevicePrimaryCtxRetain");
  library.bind(driver_.push_context, "cuCtxPushCurrent_v2");
  library.bind(driver_.pop_context, "cuCtxPopCurrent_v2");
  library.bind(driver_.load_module, "cuModuleLoadData");
  library.bind(driver_.get_function, "cuModuleGetFunction");
  library.bind(driver_.create_stream, "cuStreamCreate");
  library.bind(driver_.wait, "cuStreamSynchronize");
  library.bind(driver_.allocate, "cuMemAlloc_v2");
  library.bind(driver_.release, "cuMemFree_v2");
  library.bind(driver_.allocate_pinned, "cuMemHostAlloc");
  library.bind(driver_.release_pinned, "cuMemFreeHost");
  library.bind(driver_.upload, "cuMemcpyHtoDAsync_v2");
  library.bind(driver_.download, "cuMemcpyDtoHAsync_v2");
  library.bind(driver_.launch, "cuLaunchKernel");
}

void Gpu::check(int code, const char* doing) const {
  if (code == 0) return;
  const char* text = nullptr;
  driver_.error_text(code, &text);
  fail("CUDA could not {}: {} (error {})", doing, text != nullptr ? text : "no reason given", code);
}

Gpu::Current::Current(const Gpu& gpu) : gpu_(gpu) {
  gpu.check(gpu.driver_.push_context(gpu.context_), "use the GPU from this thread");
}

Gpu::Current::~Current() {
  Handle popped = nullptr;
  gpu_.driver_.pop_context(&popped);
}

Handle Gpu::kernel(const std::string& source, const char* name) {
  const std::scoped_lock lock(kernels_mutex_);
  if (const auto known = kernels_.find(source); known != kernels_.end()) return known->second;
  Handle module = nullptr;
  Handle function = nullptr;
  check(driver_.load_module(&module, cached_image(source, target_).c_str()), "load the kernel");
  check(driver_.get_function(&function, module, name), "find the kernel");
  return kernels_[source] = function;
}

Handle Gpu::new_stream() const {
  Handle stream = nullptr;
  check(driver_.create_stream(&stream, stream_non_blocking), "make a stream");
  return stream;
}

void Gpu::reserve(Staged& memory, std::size_t bytes) const {
  if (bytes <= memory.bytes) return;
  const Staged old = std::exchange(memory, {});
  if (old.device != 0) check(driver_.release(old.device), "free memory on the GPU");
  if (old.host != nullptr) check(driver_.release_pinned(old.host), "free pinned memory");
  check(driver_.allocate(&memory.device, bytes), "allocate memory on the GPU");
  void* pinned = nullptr;
  check(driver_.allocate_pinned(&pinned, bytes, 0), "allocate pinned memory");
  memory.host = static_cast<char*>(pinned);
  memory.bytes = bytes;
}

void Gpu::upload(const Staged& memory, std::size_t offset, std::size_t bytes, Handle stream) const {
  check(driver_.upload(memory.device + offset, memory.host + offset, bytes, stream),
        "copy data to the GPU");
}

void Gpu::download(const Staged& memory, std::size_t offset, std::size_t bytes,
                   Handle stream) const {
  check(driver_.download(memory.host + offset, memory.device + offset, bytes, stream),
        "copy results from the GPU");
}

// The driver copies the argument before it returns.
void Gpu::run(Handle kernel, std::size_t threads, Launch launch, Handle stream) const {
  constexpr unsigned block = Launch::block_threads;
  const auto blocks = static_cast<unsigned>((threads + block - 1) / block);
  void* argument = &launch;
  check(driver_.launch(kernel, blocks, 1, 1, block, 1, 1, 0, stream, &argument, nullptr),
        "start the kernel");
}

void Gpu::wait_for(Handle stream) const { check(driver_.wait(stream), "run the fits"); }

}  // namespace talweg::cuda
