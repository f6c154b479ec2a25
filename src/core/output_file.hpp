// Files that appear whole or not at all.
#pragma once

#include <sys/stat.h>

#include <cstdio>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace talweg {

/// Writes beside the destination, and moves the file into place on `commit`. Without a commit the
/// destination is untouched, and what an interrupted solver found never replaces an older file.
/// "-" is standard output; a device or a pipe is written directly. Every failure is an InputError
/// that names the file.
class OutputFile {
 public:
  enum class OnInterrupt {
    abandon,
    carry_on,  ///< For a file that is written while a solver runs, which will answer.
  };

  explicit OutputFile(std::string path, OnInterrupt on_interrupt = OnInterrupt::abandon);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  void write(std::string_view bytes);
  void commit();

 private:
  int create_partial(const struct stat* older);
  void discard();
  [[noreturn]] void refuse();

  std::string path_;
  OnInterrupt on_interrupt_;
  std::filesystem::path destination_;
  std::string partial_;
  std::FILE* stream_ = nullptr;
  bool replaces_ = false;
};

/// Writes a whole file through an OutputFile.
void write_file(const std::string& path, std::string_view bytes);

/// A file in TMPDIR that has no name, and so goes when it is closed. Null on failure, with `errno`.
[[nodiscard]] std::FILE* temporary_file();

/// The open descriptor that a name such as "-", /dev/stderr or /dev/fd/3 stands for.
[[nodiscard]] std::optional<int> descriptor_named(std::string_view path);

/// Where a file of this name would be put, once links are followed.
[[nodiscard]] std::filesystem::path destination_of(const std::string& path);

}  // namespace talweg
