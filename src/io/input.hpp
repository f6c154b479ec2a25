// The bytes of a file, a pipe or a string, seen through a window that moves forward.
#pragma once

#include <cstddef>
#include <cstdio>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace talweg::io {

using File = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

/// What it takes to read an input a second time: its bytes, or else where a large file lies.
struct Replay {
  std::string name;
  /// Empty if they were too many.
  std::shared_ptr<const std::string> bytes;
  std::string path;
  /// Changes when the file does.
  std::string stamp;
};

/// A view that this hands out lasts until the next `peek`.
class Input {
 public:
  /// "-" is standard input.
  explicit Input(const std::string& path);
  /// The bytes must outlive this.
  Input(std::string_view bytes, std::string name);
  /// Nothing if the file has changed, or its bytes were not kept.
  [[nodiscard]] static std::optional<Input> again(const Replay& replay);

  /// Must come before anything is consumed. The bytes are kept as they are read.
  [[nodiscard]] Replay replay();

  [[nodiscard]] const std::string& name() const { return name_; }
  /// The bytes not yet consumed: at least `count` of them, unless the input ends first.
  std::string_view peek(std::size_t count) {
    if (window_.size() < count && !ended_) fill(count);
    return window_;
  }
  /// Moves past bytes that `peek` has shown.
  void consume(std::size_t count) {
    window_.remove_prefix(count);
    position_ += count;
  }
  /// Copies bytes from anywhere in an input whose size is known.
  void read_at(std::size_t offset, std::span<char> bytes);

  /// How many bytes have been consumed.
  [[nodiscard]] std::size_t position() const { return position_; }
  /// The whole size in bytes. Unknown for a pipe.
  [[nodiscard]] std::optional<std::size_t> size() const { return size_; }

 private:
  friend class Spool;

  void fill(std::size_t count);
  std::size_t read_some(std::span<char> bytes, std::optional<std::size_t> offset = {});

  std::string name_;
  std::string path_;
  /// Read only through its descriptor.
  File file_{nullptr, std::fclose};
  /// Bytes that were spooled, or that are being kept for a replay.
  std::shared_ptr<std::string> kept_;
  std::unique_ptr<char[]> buffer_;
  std::size_t capacity_ = 0;
  std::string_view window_;
  std::size_t position_ = 0;
  std::optional<std::size_t> size_;
  bool ended_ = false;
};

/// Gathers bytes that are to be read in any order: in memory, or if many, in a temporary file.
class Spool {
 public:
  static constexpr std::size_t most_in_memory = 32 << 20;

  /// Refuses at once if there is no room for the `expected` number of bytes.
  explicit Spool(std::string name, std::size_t expected = 0);

  void write(std::string_view bytes);
  [[nodiscard]] Input finish();

 private:
  void move_to_file();
  [[noreturn]] void refuse() const;

  std::string name_;
  std::string bytes_;
  File file_{nullptr, std::fclose};
  std::size_t size_ = 0;
};

/// The rest of a pipe, or the bytes that it has `claimed`, as an input whose size is known.
[[nodiscard]] Input spooled(Input& input, std::optional<std::size_t> claimed = {});

/// The rest of a text, in UTF-8. `encoding` is a name that iconv knows.
[[nodiscard]] Input decoded(Input input, std::string encoding);

/// The most that a compressed file of this size may unpack to. Measurements shrink by up to a few
/// tens of times, and only a file made to exhaust memory shrinks by many hundreds.
[[nodiscard]] constexpr std::size_t most_unpacked(std::size_t size) {
  return (16 << 20) + 200 * size;
}

}  // namespace talweg::io
