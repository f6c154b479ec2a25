// Stands in for the CUDA driver and for NVRTC, so that a batch on the device 'cuda' runs on the
// host. It is strict where a GPU would be unforgiving: a stream's work waits until the stream is
// waited for, and a call without a context, or a copy beyond its allocation, fails.
//
// tests/cli/test_batch_gpu.py builds it. Variables of the environment change it:
//   STAND_IN_HAS_NO_GPU  it finds no card
//   STAND_IN_MEMORY      the card has this many bytes
//   STAND_IN_IS_IDLE     it neither copies nor fits, so that the host's own work can be timed
#include <dlfcn.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "cuda/device/launch.hpp"

namespace {

using Address = unsigned long long;
using Stream = std::vector<std::function<void()>>;
constexpr int invalid_value = 1;
constexpr int out_of_memory = 2;
constexpr int invalid_context = 201;

const char* const memory_limit = std::getenv("STAND_IN_MEMORY");
const bool is_idle = std::getenv("STAND_IN_IS_IDLE") != nullptr;
thread_local talweg::Launch last_launch;

thread_local int contexts = 0;

class Heap {
 public:
  explicit Heap(std::size_t bytes) : free_(bytes) {}

  /// What comes from a library's pool was taken from the card before, and is never released.
  int allocate(Address* address, std::size_t bytes, bool from_pool = false) {
    if (contexts == 0 || bytes == 0) return invalid_value;
    const std::scoped_lock lock(mutex_);
    if (!from_pool && bytes > free_) return out_of_memory;
    free_ -= from_pool ? 0 : bytes;
    *address = reinterpret_cast<Address>(std::malloc(bytes));
    if (!is_idle) std::memset(std::bit_cast<void*>(*address), 0xfe, bytes);
    sizes_[*address] = bytes;
    return 0;
  }
  int release(Address address) {
    const std::scoped_lock lock(mutex_);
    if (!sizes_.contains(address)) return invalid_value;
    free_ += sizes_.extract(address).mapped();
    std::free(std::bit_cast<void*>(address));
    return 0;
  }
  bool holds(Address address, std::size_t bytes) {
    const std::scoped_lock lock(mutex_);
    auto block = sizes_.upper_bound(address);
    if (block == sizes_.begin()) return false;
    --block;
    return address + bytes <= block->first + block->second;
  }
  std::size_t held() {
    const std::scoped_lock lock(mutex_);
    std::size_t bytes = 0;
    for (const auto& block : sizes_) bytes += block.second;
    return bytes;
  }

 private:
  std::mutex mutex_;
  std::map<Address, std::size_t> sizes_;
  std::size_t free_;
};

Heap device(memory_limit != nullptr ? std::stoull(memory_limit) : SIZE_MAX);
Heap pinned(SIZE_MAX);

// The stream by which DLPack hands over an array. No other stream waits for it.
Stream legacy;
std::mutex legacy_mutex;
std::atomic<std::size_t> bytes_up;
std::atomic<std::size_t> bytes_down;

// Writes sound fits of ones, unless the buffer has them from an earlier block of this size.
void pretend_results(Address to, Address from) {
  const talweg::FitMaps& maps = last_launch.maps;
  char* const buffer = std::bit_cast<char*>(to - (from - std::bit_cast<Address>(maps.numbers)));
  const auto at = [&]<class Entry>(Entry* map) {
    return reinterpret_cast<Entry*>(
        buffer + (std::bit_cast<Address>(map) - std::bit_cast<Address>(maps.numbers)));
  };
  if (at(maps.points)[0] == last_launch.points && at(maps.numbers)[0] == 1) return;
  std::fill(buffer, reinterpret_cast<char*>(at(maps.notes) + maps.stride), 0);
  std::fill(at(maps.numbers), reinterpret_cast<double*>(at(maps.points)), 1);
  std::fill_n(at(maps.points), maps.stride, last_launch.points);
}

int queue_copy(Heap& to_heap, Address to, Heap& from_heap, Address from, std::size_t bytes,
               Stream* stream) {
  if (contexts == 0) return invalid_context;
  if (!to_heap.holds(to, bytes) || !from_heap.holds(from, bytes)) return invalid_value;
  stream->emplace_back(
      [=] { std::memcpy(std::bit_cast<void*>(to), std::bit_cast<void*>(from), bytes); });
  return 0;
}

template <class Value>
int give(Value* out, Value value) {
  *out = value;
  return 0;
}

int give_text(char* out, const std::string& text) {
  std::memcpy(out, text.c_str(), text.size() + 1);
  return 0;
}

}  // namespace

extern "C" {

int cuGetErrorString(int, const char** text) { return give(text, +"refused by the stand-in"); }
int cuInit(unsigned) { return std::getenv("STAND_IN_HAS_NO_GPU") != nullptr ? 100 : 0; }
int cuDriverGetVersion(int* version) { return give(version, 12040); }
int cuDeviceGet(int* number, int) { return give(number, 0); }
int cuDeviceGetAttribute(int* value, int which, int) { return give(value, which == 75 ? 9 : 0); }
int cuDevicePrimaryCtxRetain(void** context, int) { return give<void*>(context, &device); }
int cuCtxPushCurrent_v2(void*) { return give(&contexts, contexts + 1); }
int cuCtxPopCurrent_v2(void**) { return give(&contexts, contexts - 1); }
int cuStreamCreate(Stream** stream, unsigned) {
  return contexts > 0 ? give(stream, new Stream) : invalid_context;
}
int cuMemAlloc_v2(Address* address, std::size_t bytes) { return device.allocate(address, bytes); }
int cuMemFree_v2(Address address) { return device.release(address); }
int cuMemHostAlloc(Address* address, std::size_t bytes, unsigned) {
  return pinned.allocate(address, bytes);
}
int cuMemFreeHost(Address address) { return pinned.release(address); }

int cuMemcpyHtoDAsync_v2(Address to, Address from, std::size_t bytes, Stream* stream) {
  bytes_up += bytes;
  return queue_copy(device, to, pinned, from, bytes, stream);
}
int cuMemcpyDtoHAsync_v2(Address to, Address from, std::size_t bytes, Stream* stream) {
  if (is_idle) pretend_results(to, from);
  bytes_down += bytes;
  return queue_copy(pinned, to, device, from, bytes, stream);
}

// An image is the path of a shared library.
int cuModuleLoadData(void** module, const char* image) {
  *module = dlopen(image, RTLD_NOW | RTLD_LOCAL);
  return contexts > 0 && *module != nullptr ? 0 : invalid_value;
}
int cuModuleGetFunction(void** function, void* module, const char* name) {
  return dlsym(module, name) != nullptr ? give(function, dlsym(module, "run_warp")) : invalid_value;
}

int cuLaunchKernel(void (*run_warp)(unsigned, unsigned, unsigned, const talweg::Launch*),
                   unsigned blocks, unsigned, unsigned, unsigned threads, unsigned, unsigned,
                   unsigned, Stream* stream, talweg::Launch** arguments, void**) {
  const talweg::Launch launch = last_launch = *arguments[0];
  const auto maps = std::bit_cast<Address>(launch.maps.numbers);
  if (contexts == 0 || blocks == 0 ||
      !device.holds(maps, std::bit_cast<Address>(launch.maps.notes) + launch.fits - maps)) {
    return invalid_value;
  }
  stream->emplace_back([=] {
    for (unsigned thread = 0; thread < blocks * threads; thread += 32)
      run_warp(thread / threads, thread % threads, threads, &launch);
  });
  return 0;
}

int cuStreamSynchronize(Stream* stream) {
  std::unique_lock lock(legacy_mutex, std::defer_lock);
  if (std::bit_cast<Address>(stream) == 1) {
    lock.lock();
    stream = &legacy;
  }
  if (is_idle) stream->clear();
  for (const auto& work : *stream) work();
  stream->clear();
  return 0;
}

int cuCtxSynchronize() { return cuStreamSynchronize(std::bit_cast<Stream*>(Address{1})); }

int cuMemsetD8_v2(Address to, unsigned char byte, std::size_t bytes) {
  if (contexts == 0 || !device.holds(to, bytes)) return invalid_value;
  const std::scoped_lock lock(legacy_mutex);
  legacy.emplace_back([=] { std::memset(std::bit_cast<void*>(to), byte, bytes); });
  return 0;
}

int cuMemcpyDtoH_v2(void* to, Address from, std::size_t bytes) {
  if (contexts == 0) return invalid_context;
  if (!device.holds(from, bytes)) return invalid_value;
  cuCtxSynchronize();
  std::memcpy(to, std::bit_cast<void*>(from), bytes);
  bytes_down += bytes;
  return 0;
}

// The memory's type, and its card.
int cuPointerGetAttributes(unsigned count, const int* wanted, int** values, Address address) {
  for (unsigned k = 0; k < count; ++k)
    *values[k] = wanted[k] == 2 && device.holds(address, 1) ? 2 : 0;
  return 0;
}

// For tests: an array on the card, whose numbers arrive only once the legacy stream is waited for.
Address stand_in_array(const char* numbers, std::size_t bytes) {
  Address address = 0;
  ++contexts;
  device.allocate(&address, bytes, true);
  --contexts;
  const std::scoped_lock lock(legacy_mutex);
  legacy.emplace_back([address, copy = std::string(numbers, bytes)] {
    copy.copy(std::bit_cast<char*>(address), copy.size());
  });
  return address;
}
std::size_t stand_in_bytes_held() { return device.held(); }
std::size_t stand_in_bytes_up() { return bytes_up; }
std::size_t stand_in_bytes_down() { return bytes_down; }

// A program is the folder that holds its files.
int nvrtcCreateProgram(std::string** program, const char* source, const char*, int count,
                       const char* const* texts, const char* const* names) {
  std::string folder = std::filesystem::temp_directory_path() / "kernel-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) return invalid_value;
  std::ofstream(folder + "/curve.cpp") << source;
  for (int k = 0; k < count; ++k) {
    const std::filesystem::path path = folder + "/" + names[k];
    std::filesystem::create_directories(path.parent_path());
    std::ofstream(path) << texts[k];
  }
  return give(program, new std::string(folder));
}
int nvrtcDestroyProgram(std::string** program) {
  delete *program;
  return 0;
}
int nvrtcCompileProgram(std::string* folder, int, const char* const*) {
  const auto prelude = std::filesystem::path(__FILE__).replace_filename("prelude.hpp");
  return std::system(("cd '" + *folder + "' && c++ -std=c++20 -w -shared -fPIC -I. -include '" +
                      prelude.string() + "' curve.cpp -o curve.so")
                         .c_str());
}
int nvrtcGetCUBINSize(std::string* folder, std::size_t* size) {
  return give(size, (*folder + "/curve.so").size() + 1);
}
int nvrtcGetCUBIN(std::string* folder, char* image) {
  return give_text(image, *folder + "/curve.so");
}
int nvrtcGetPTXSize(std::string*, std::size_t*) { return invalid_value; }
int nvrtcGetPTX(std::string*, char*) { return invalid_value; }
int nvrtcGetProgramLogSize(std::string*, std::size_t* size) { return give<std::size_t>(size, 1); }
int nvrtcGetProgramLog(std::string*, char* log) { return give_text(log, ""); }
int nvrtcGetNumSupportedArchs(int* count) { return give(count, 1); }
int nvrtcGetSupportedArchs(int* known) { return give(known, 90); }
}
