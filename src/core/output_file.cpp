// Files that appear whole or not at all.
#include "core/output_file.hpp"

#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <utility>

#include "core/fail.hpp"

namespace talweg {

OutputFile::OutputFile(std::string path) : path_(std::move(path)) {
  namespace fs = std::filesystem;
  std::error_code error;
  const fs::file_status existing = fs::status(path_, error);
  if (path_ == "-") {
    stream_ = stdout;
  } else if (fs::exists(existing) && !fs::is_regular_file(existing)) {
    stream_ = std::fopen(path_.c_str(), "wb");
  } else {
    destination_ = fs::exists(existing) ? fs::canonical(path_) : fs::path(path_);
    partial_ = fmt::format("{}.{}.partial", destination_.string(), getpid());
    stream_ = std::fopen(partial_.c_str(), "wbx");
    if (stream_ != nullptr && fs::exists(existing)) {
      fs::permissions(partial_, existing.permissions(), error);
    }
  }
  if (stream_ == nullptr) refuse();
}

OutputFile::~OutputFile() {
  if (stream_ != nullptr && stream_ != stdout) std::fclose(stream_);
  if (!partial_.empty()) std::remove(partial_.c_str());
}

void OutputFile::write(std::string_view bytes) {
  if (std::fwrite(bytes.data(), 1, bytes.size(), stream_) != bytes.size()) refuse();
}

void OutputFile::commit() {
  std::FILE* stream = std::exchange(stream_, nullptr);
  if ((stream == stdout ? std::fflush(stream) : std::fclose(stream)) != 0) refuse();
  if (!partial_.empty() && std::rename(partial_.c_str(), destination_.c_str()) != 0) refuse();
  partial_.clear();
}

void OutputFile::refuse() const {
  fail("cannot write {}: {}", path_ == "-" ? "to standard output" : path_, std::strerror(errno));
}

void write_file(const std::string& path, std::string_view bytes) {
  OutputFile file(path);
  file.write(bytes);
  file.commit();
}

}  // namespace talweg
