// Files that appear whole or not at all.
#pragma once

#include <cstdio>
#include <filesystem>
#include <string>
#include <string_view>

namespace talweg {

/// Writes beside the destination, and moves the file into place on `commit`. Without a commit the
/// destination is untouched. "-" is standard output; a device or a pipe is written directly.
/// Every failure is an InputError that names the file.
class OutputFile {
 public:
  explicit OutputFile(std::string path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  void write(std::string_view bytes);
  void commit();

 private:
  [[noreturn]] void refuse() const;

  std::string path_;
  std::filesystem::path destination_;
  std::string partial_;
  std::FILE* stream_ = nullptr;
};

/// Writes a whole file through an OutputFile.
void write_file(const std::string& path, std::string_view bytes);

}  // namespace talweg
