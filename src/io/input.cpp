// The bytes of a file, a pipe or a string, seen through a window that moves forward.
#include "io/input.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <utility>

#include "core/fail.hpp"
#include "core/interrupt.hpp"
#include "core/reserved_outputs.hpp"

namespace talweg::io {

namespace {

// A file up to the first size is kept, since to copy it is quick. A pipe has to be.
constexpr std::size_t largest_kept_file = 1 << 20;
constexpr std::size_t largest_kept_pipe = 1 << 30;

std::string stamp_of(const std::string& path) {
  struct stat status = {};
  if (stat(path.c_str(), &status) != 0) return {};
  return fmt::format("{} {} {} {}.{}", status.st_dev, status.st_ino, status.st_size,
                     status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

}  // namespace

Input::Input(const std::string& path)
    : name_(path == "-" ? "standard input" : path), path_(path == "-" ? "/dev/stdin" : path) {
  const int descriptor = path == "-" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                     : open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor >= 0) file_.reset(fdopen(descriptor, "r"));
  if (!file_) fail("cannot open {}: {}", name_, std::strerror(errno));
  require_not_reserved(descriptor, name_);
  struct stat status = {};
  if (fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0 &&
      lseek(descriptor, 0, SEEK_CUR) == 0) {
    size_ = status.st_size;
  }
}

Input::Input(std::string_view bytes, std::string name)
    : name_(std::move(name)), window_(bytes), size_(bytes.size()), ended_(true) {}

std::optional<Input> Input::again(const Replay& replay) {
  if (replay.bytes && !replay.bytes->empty()) return Input(*replay.bytes, replay.name);
  if (replay.stamp.empty() || stamp_of(replay.path) != replay.stamp) return std::nullopt;
  return Input(replay.path);
}

Replay Input::replay() {
  if (file_ && size_ > largest_kept_file) {
    std::error_code no_folder;
    return {name_, nullptr, std::filesystem::absolute(path_, no_folder), stamp_of(path_)};
  }
  if (!kept_) kept_ = std::make_shared<std::string>(size_ ? peek(*size_) : peek(1));
  return {name_, kept_};
}

std::size_t Input::read_some(std::span<char> bytes, std::optional<std::size_t> offset) {
  while (true) {
    if (interrupted()) fail("interrupted while reading {}", name_);
    const ssize_t count =
        offset ? pread(fileno(file_.get()), bytes.data(), bytes.size(), static_cast<off_t>(*offset))
               : ::read(fileno(file_.get()), bytes.data(), bytes.size());
    if (count >= 0) return count;
    if (errno != EINTR) fail("cannot read {}: {}", name_, std::strerror(errno));
  }
}

// The buffer grows only as bytes arrive, so asking for more than there is costs nothing.
void Input::fill(std::size_t count) {
  constexpr std::size_t smallest_buffer = 120 << 10;
  while (window_.size() < count && !ended_) {
    const std::size_t held = window_.size();
    if (held >= capacity_ / 2) {
      capacity_ = std::max(smallest_buffer, 2 * capacity_);
      auto larger = std::make_unique_for_overwrite<char[]>(capacity_);
      std::ranges::copy(window_, larger.get());
      buffer_ = std::move(larger);
    } else if (held > 0) {
      std::memmove(buffer_.get(), window_.data(), held);
    }
    std::size_t filled = held;
    while (filled < std::min(count, capacity_) && !ended_) {
      const std::size_t added = read_some({buffer_.get() + filled, capacity_ - filled});
      if (kept_) kept_->append(buffer_.get() + filled, added);
      if (kept_ && kept_->size() > largest_kept_pipe) std::string().swap(*std::exchange(kept_, {}));
      ended_ = added == 0;
      filled += added;
    }
    window_ = {buffer_.get(), filled};
  }
}

void Input::read_at(std::size_t offset, std::span<char> bytes) {
  if (!file_) {
    std::copy_n(window_.data() - position_ + offset, bytes.size(), bytes.data());
    return;
  }
  for (std::size_t done = 0; done < bytes.size();) {
    const std::size_t added = read_some(bytes.subspan(done), offset + done);
    if (added == 0) fail("{} became shorter while it was being read", name_);
    done += added;
  }
}

}  // namespace talweg::io
