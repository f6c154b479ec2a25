// Compiling CUDA source with NVRTC, which needs neither a GPU nor a driver.
#pragma once

#include <span>
#include <string>

namespace talweg::cuda {

struct Header {
  const char* name;
  const char* text;
};

/// src/kernel and src/cuda/device, as they were when the library was built.
[[nodiscard]] std::span<const Header> embedded_headers();

struct Target {
  /// 90 for sm_90.
  int architecture;
  /// The major version of the newest CUDA that the driver runs.
  int newest_cuda;
};

[[nodiscard]] bool has_compiler(const Target& target);

/// What the driver loads: a cubin or, for a GPU that is newer than the compiler, PTX.
[[nodiscard]] std::string compile_image(const std::string& source, const Target& target);

/// The same, kept in the user's cache folder for the next process.
[[nodiscard]] std::string cached_image(const std::string& source, const Target& target);

}  // namespace talweg::cuda
