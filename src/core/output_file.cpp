// Files that appear whole or not at all.
#include "core/output_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstring>
#include <tuple>
#include <utility>

#include "core/fail.hpp"
#include "core/interrupt.hpp"
#include "core/partial_files.hpp"

namespace talweg {

std::optional<int> descriptor_named(std::string_view path) {
  if (path == "-" || path == "/dev/stdout") return STDOUT_FILENO;
  if (path == "/dev/stderr") return STDERR_FILENO;
  if (path.size() == 9 && path.starts_with("/dev/fd/")) return path.back() - '0';
  return std::nullopt;
}

std::filesystem::path destination_of(const std::string& path) {
  namespace fs = std::filesystem;
  constexpr int most_links = 40;
  std::error_code error;
  fs::path place = fs::absolute(path, error);
  // weakly_canonical does not follow a link to a file that is yet to be made.
  for (int links = 0; links < most_links && fs::is_symlink(place, error); ++links)
    place = place.parent_path() / fs::read_symlink(place, error);
  const fs::path canonical = fs::weakly_canonical(place, error);
  return error ? place : canonical;
}

OutputFile::OutputFile(std::string path, OnInterrupt on_interrupt)
    : path_(std::move(path)), on_interrupt_(on_interrupt) {
  if (path_.empty()) fail("the name of a file to write is empty");
  struct stat older = {};
  int descriptor = -1;
  if (const std::optional<int> open_already = descriptor_named(path_)) {
    descriptor = fcntl(*open_already, F_DUPFD_CLOEXEC, 3);
  } else if (stat(path_.c_str(), &older) != 0) {
    if (errno == ENOENT) descriptor = create_partial(nullptr);
  } else if (!S_ISREG(older.st_mode)) {
    descriptor = open(path_.c_str(), O_WRONLY | O_CLOEXEC);
  } else if (access(path_.c_str(), W_OK) == 0) {
    descriptor = create_partial(&older);
  }
  if (descriptor >= 0) stream_ = fdopen(descriptor, "wb");
  if (stream_ == nullptr) refuse();
}

int OutputFile::create_partial(const struct stat* older) {
  static std::atomic<unsigned> serial = 0;
  destination_ = destination_of(path_);
  replaces_ = older != nullptr;
  while (true) {
    partial_ = destination_.parent_path() / fmt::format("talweg-{}-{}.partial", getpid(), serial++);
    note_partial_file(partial_.c_str());
    const int descriptor = open(partial_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                                older != nullptr ? 0600 : 0666);
    if (descriptor >= 0 && older != nullptr) {
      // Anyone may keep a group that they are in, but only the administrator another owner.
      std::ignore = fchown(descriptor, static_cast<uid_t>(-1), older->st_gid);
      fchmod(descriptor, older->st_mode & 0777);
      std::ignore = fchown(descriptor, older->st_uid, static_cast<gid_t>(-1));
    }
    if (descriptor >= 0) return descriptor;
    const int cause = errno;
    forget_partial_file(partial_.c_str());
    partial_.clear();
    errno = cause;
    if (cause != EEXIST) return -1;
  }
}

OutputFile::~OutputFile() { discard(); }

void OutputFile::discard() {
  if (stream_ != nullptr) std::fclose(std::exchange(stream_, nullptr));
  if (partial_.empty()) return;
  unlink(partial_.c_str());
  forget_partial_file(partial_.c_str());
  partial_.clear();
}

void OutputFile::write(std::string_view bytes) {
  if (on_interrupt_ == OnInterrupt::abandon) abandon_if_interrupted();
  if (std::fwrite(bytes.data(), 1, bytes.size(), stream_) != bytes.size()) refuse();
}

void OutputFile::commit() {
  if (std::fclose(std::exchange(stream_, nullptr)) != 0) refuse();
  if (partial_.empty()) return;
  abandon_if_interrupted();
  const bool keeps_older = replaces_ && interrupted();
  if (!keeps_older && std::rename(partial_.c_str(), destination_.c_str()) != 0) refuse();
  discard();
}

void OutputFile::refuse() {
  const char* const cause = std::strerror(errno);
  discard();
  fail("cannot write {}: {}", path_ == "-" ? "to standard output" : path_, cause);
}

std::FILE* temporary_file() {
  std::error_code missing;
  const std::filesystem::path folder = std::filesystem::temp_directory_path(missing);
  errno = missing.value();
  std::string path = (folder / "talweg-XXXXXX").string();
  const int descriptor = missing ? -1 : mkostemp(path.data(), O_CLOEXEC);
  if (descriptor < 0) return nullptr;
  unlink(path.c_str());
  return fdopen(descriptor, "w+");
}

void write_file(const std::string& path, std::string_view bytes) {
  OutputFile file(path);
  file.write(bytes);
  file.commit();
}

}  // namespace talweg
