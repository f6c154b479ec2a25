// Compiling CUDA source with NVRTC, and keeping the result on disk.
#include "cuda/compiler.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <memory>
#include <optional>
#include <vector>

#include "core/library.hpp"
#include "core/output_file.hpp"

namespace talweg::cuda {
namespace {

// The part of nvrtc.h that is used. Each function returns 0 on success.
struct Nvrtc {
  using Program = void*;
  using GetSize = int (*)(Program, std::size_t*);
  using GetBytes = int (*)(Program, char*);

  Library library;
  int (*create)(Program*, const char* source, const char* name, int count, const char* const* texts,
                const char* const* names) = library["nvrtcCreateProgram"];
  int (*destroy)(Program*) = library["nvrtcDestroyProgram"];
  int (*compile)(Program, int count, const char* const* options) = library["nvrtcCompileProgram"];
  GetSize log_size = library["nvrtcGetProgramLogSize"];
  GetBytes log = library["nvrtcGetProgramLog"];
  GetSize cubin_size = library["nvrtcGetCUBINSize"];
  GetBytes cubin = library["nvrtcGetCUBIN"];
  GetSize ptx_size = library["nvrtcGetPTXSize"];
  GetBytes ptx = library["nvrtcGetPTX"];
  int (*architecture_count)(int*) = library["nvrtcGetNumSupportedArchs"];
  int (*architectures)(int*) = library["nvrtcGetSupportedArchs"];

  /// The newest that it knows and that is no newer than `wanted`, or 0.
  [[nodiscard]] int nearest_architecture(int wanted) const {
    int count = 0;
    architecture_count(&count);
    std::vector<int> known(count);
    architectures(known.data());
    int nearest = 0;
    for (const int number : known) nearest = number <= wanted ? std::max(nearest, number) : nearest;
    return nearest;
  }
};

// Where pip puts NVIDIA's libraries: beside Talweg's package, or in the command's environment.
std::vector<std::filesystem::path> wheel_folders() {
  namespace fs = std::filesystem;
  std::error_code absent;
  std::vector<fs::path> sites;
  if (Dl_info own = {}; dladdr(reinterpret_cast<void*>(&wheel_folders), &own) != 0) {
    const fs::path package = fs::path(own.dli_fname).parent_path();
    if (package.is_absolute() && package.filename() == "talweg")
      sites.push_back(package.parent_path());
  }
  if (const fs::path bin = fs::read_symlink("/proc/self/exe", absent).parent_path();
      bin.filename() == "bin") {
    for (const fs::path& python : fs::directory_iterator(bin.parent_path() / "lib", absent))
      sites.push_back(python / "site-packages");
  }
  std::vector<fs::path> folders;
  for (const fs::path& site : sites) {
    for (const fs::path& package : fs::directory_iterator(site / "nvidia", absent))
      folders.push_back(package / "lib");
  }
  return folders;
}

// A driver cannot load what a later major version of CUDA compiled.
std::optional<Nvrtc> find_compiler(const Target& target) {
  constexpr int oldest_cuda = 12;
  std::vector<std::filesystem::path> folders = wheel_folders();
  folders.emplace(folders.begin());  // A bare name is looked for on the library path.
  for (const std::filesystem::path& folder : folders) {
    for (int major = target.newest_cuda; major >= oldest_cuda; --major) {
      const Library library = {folder / fmt::format("libnvrtc.so.{}", major)};
      if (library.handle == nullptr) continue;
      Nvrtc nvrtc = {library};
      if (nvrtc.nearest_architecture(target.architecture) > 0) return nvrtc;
    }
  }
  return std::nullopt;
}

std::string bytes_of(Nvrtc::Program program, Nvrtc::GetSize get_size, Nvrtc::GetBytes get_bytes) {
  std::size_t size = 0;
  const bool sized = get_size(program, &size) == 0;
  std::string bytes(size, '\0');
  if (!sized || get_bytes(program, bytes.data()) != 0) fail("NVRTC did not hand over its output");
  return bytes;
}

std::filesystem::path cache_folder() {
  const char* cache = std::getenv("XDG_CACHE_HOME");
  if (cache != nullptr && *cache == '/') return std::filesystem::path(cache) / "talweg";
  const char* home = std::getenv("HOME");
  return home != nullptr && *home == '/' ? std::filesystem::path(home) / ".cache/talweg" : "";
}

}  // namespace

bool has_compiler(const Target& target) { return find_compiler(target).has_value(); }

std::string compile_image(const std::string& source, const Target& target) {
  const std::optional<Nvrtc> nvrtc = find_compiler(target);
  if (!nvrtc) {
    fail(
        "the device 'cuda' needs NVRTC from CUDA 12 or later, no newer than the driver's CUDA {} "
        "and able to compile for sm_{}. Run pip install 'talweg[cuda]', or put the folder of "
        "libnvrtc.so in LD_LIBRARY_PATH",
        target.newest_cuda, target.architecture);
  }
  std::vector<const char*> names;
  std::vector<const char*> texts;
  for (const Header& header : embedded_headers()) {
    names.push_back(header.name);
    texts.push_back(header.text);
  }
  Nvrtc::Program program = nullptr;
  if (nvrtc->create(&program, source.c_str(), "curve.cu", static_cast<int>(names.size()),
                    texts.data(), names.data()) != 0) {
    fail("NVRTC could not take in the model");
  }
  const std::unique_ptr<Nvrtc::Program, int (*)(Nvrtc::Program*)> owner(&program, nvrtc->destroy);

  const int nearest = nvrtc->nearest_architecture(target.architecture);
  const bool native = nearest == target.architecture;
  const std::string architecture =
      fmt::format("--gpu-architecture={}_{}", native ? "sm" : "compute", nearest);
  const std::array options = {architecture.c_str(), "--std=c++20",
                              "--device-as-default-execution-space"};
  if (nvrtc->compile(program, options.size(), options.data()) != 0) {
    fail("NVRTC could not compile the model:\n{}",
         bytes_of(program, nvrtc->log_size, nvrtc->log).c_str());
  }
  return native ? bytes_of(program, nvrtc->cubin_size, nvrtc->cubin)
                : bytes_of(program, nvrtc->ptx_size, nvrtc->ptx);
}

// A file holds all that its image was made from, so a clash of names is only a miss.
std::string cached_image(const std::string& source, const Target& target) {
  const std::filesystem::path folder = cache_folder();
  if (folder.empty()) return compile_image(source, target);
  std::string key =
      fmt::format("sm_{} CUDA {}\n{}", target.architecture, target.newest_cuda, source);
  for (const Header& header : embedded_headers()) key += header.text;
  key += '\0';
  const std::filesystem::path path =
      folder / fmt::format("{:016x}.kernel", std::hash<std::string>()(key));
  std::ifstream file(path, std::ios::binary);
  const std::string kept(std::istreambuf_iterator<char>(file), {});
  if (kept.size() > key.size() && kept.starts_with(key)) return kept.substr(key.size());

  std::string image = compile_image(source, target);
  std::error_code ignored;
  std::filesystem::create_directories(folder, ignored);
  try {
    write_file(path, key + image);
  } catch (const InputError&) {
    return image;  // A cache that cannot be written costs only time.
  }
  return image;
}

}  // namespace talweg::cuda
