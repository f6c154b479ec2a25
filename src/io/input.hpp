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

/// A view that this hands out lasts until the next `peek` or `read`.
class Input {
 public:
  /// "-" is standard input.
  explicit Input(const std::string& path);
  /// The bytes must outlive this.
  Input(std::string_view bytes, std::string name);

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
  /// Copies and consumes the next bytes, and returns how many there were.
  std::size_t read(std::span<char> bytes);
  /// Copies bytes from anywhere in an input whose size is known.
  void read_at(std::size_t offset, std::span<char> bytes);

  /// How many bytes have been consumed.
  [[nodiscard]] std::size_t position() const { return position_; }
  /// The whole size in bytes. Unknown for a pipe.
  [[nodiscard]] std::optional<std::size_t> size() const { return size_; }

 private:
  void fill(std::size_t count);
  std::size_t read_some(std::span<char> bytes, std::optional<std::size_t> offset = {});

  std::string name_;
  /// Read only through its descriptor.
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_{nullptr, std::fclose};
  std::unique_ptr<char[]> buffer_;
  std::size_t capacity_ = 0;
  std::string_view window_;
  std::size_t position_ = 0;
  std::optional<std::size_t> size_;
  bool ended_ = false;
};

}  // namespace talweg::io
