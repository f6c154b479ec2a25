// The files that a run is going to write.
#include "core/reserved_outputs.hpp"

#include <sys/stat.h>

#include <filesystem>
#include <optional>
#include <utility>

#include "core/fail.hpp"
#include "core/output_file.hpp"

namespace talweg {
namespace {

/// The same for every name of a regular file, and absent for anything else.
using FileIdentity = std::optional<std::pair<dev_t, ino_t>>;

struct Reserved {
  std::string path;
  std::string role;
  FileIdentity older;
  /// Empty for a descriptor, a device or a pipe.
  std::filesystem::path destination;
};

std::vector<Reserved> reserved_outputs;

FileIdentity identity_of(std::optional<int> descriptor, const std::string& path) {
  struct stat status = {};
  const int failure = descriptor ? fstat(*descriptor, &status) : stat(path.c_str(), &status);
  if (failure != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return std::pair(status.st_dev, status.st_ino);
}

}  // namespace

void reserve_output(const std::string& path, const std::string& role) {
  const std::optional<int> descriptor = descriptor_named(path);
  Reserved output{path, role, identity_of(descriptor, path), {}};
  std::error_code missing;
  // Opening a pipe would end it for its reader.
  if (!descriptor && !std::filesystem::is_other(path, missing)) {
    const OutputFile trial(path);
    output.destination = destination_of(path);
  }
  for (const Reserved& other : reserved_outputs) {
    if (output.destination.empty() && other.destination.empty()) continue;
    if (output.destination == other.destination || (output.older && output.older == other.older))
      fail("{} and {} are the same file; choose another name", other.role, role);
  }
  reserved_outputs.push_back(std::move(output));
}

void require_not_reserved(int descriptor, std::string_view name) {
  for (const Reserved& output : reserved_outputs) {
    if (output.older && output.older == identity_of(descriptor, {}))
      fail("{} would overwrite an input, {}; choose another name", output.role, name);
  }
}

std::vector<std::string> outputs_not_replaced() {
  std::vector<std::string> paths;
  for (const Reserved& output : reserved_outputs) {
    if (!output.destination.empty() && output.older && output.older == identity_of({}, output.path))
      paths.push_back(output.path);
  }
  return paths;
}

}  // namespace talweg
