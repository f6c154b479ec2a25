// Inputs that are made from others: a pipe that can be read in any order, and text in UTF-8.
#include <iconv.h>
#include <sys/statvfs.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdint>
#include <cstring>
#include <utility>

#include "core/fail.hpp"
#include "core/output_file.hpp"
#include "core/text.hpp"
#include "io/input.hpp"

namespace talweg::io {

Spool::Spool(std::string name, std::size_t expected) : name_(std::move(name)) {
  if (expected <= most_in_memory) return;
  move_to_file();
  struct statvfs disk = {};
  if (fstatvfs(fileno(file_.get()), &disk) == 0 && expected / disk.f_frsize > disk.f_bavail)
    fail("{} claims {} bytes, for which there is no room in TMPDIR", name_, expected);
}

void Spool::refuse() const {
  fail("cannot keep {} in a temporary file: {}; set TMPDIR to a folder with room", name_,
       std::strerror(errno));
}

void Spool::move_to_file() {
  file_.reset(temporary_file());
  if (!file_ || std::fwrite(bytes_.data(), 1, size_, file_.get()) != size_) refuse();
  std::string().swap(bytes_);
}

void Spool::write(std::string_view bytes) {
  if (!file_ && size_ + bytes.size() > most_in_memory) move_to_file();
  if (!file_) {
    bytes_ += bytes;
  } else if (std::fwrite(bytes.data(), 1, bytes.size(), file_.get()) != bytes.size()) {
    refuse();
  }
  size_ += bytes.size();
}

Input Spool::finish() {
  auto bytes = std::make_shared<std::string>(std::move(bytes_));
  Input input(*bytes, name_);
  if (!file_) {
    input.kept_ = std::move(bytes);
    return input;
  }
  if (std::fflush(file_.get()) != 0 || std::fseek(file_.get(), 0, SEEK_SET) != 0) refuse();
  input.file_ = std::move(file_);
  input.window_ = {};
  input.size_ = size_;
  input.ended_ = false;
  return input;
}

Input spooled(Input& input, std::optional<std::size_t> claimed) {
  Spool spool(input.name(), claimed.value_or(0));
  for (std::size_t left = claimed.value_or(SIZE_MAX); left > 0 && !input.peek(1).empty();) {
    const std::string_view bytes = input.peek(1).substr(0, left);
    spool.write(bytes);
    input.consume(bytes.size());
    left -= bytes.size();
  }
  return spool.finish();
}

Input decoded(Input input, std::string encoding) {
  // Python's spellings, which iconv does not know.
  encoding = lower_case(encoding);
  if (encoding.starts_with("latin")) std::erase(encoding, '-');
  if (encoding.empty() || encoding.starts_with("utf-8") || encoding == "utf8") return input;

  iconv_t opened = iconv_open("UTF-8", encoding.c_str());
  if (reinterpret_cast<std::intptr_t>(opened) == -1)
    fail("there is no encoding '{}'; `iconv -l` lists them", encoding);
  const std::unique_ptr<void, int (*)(iconv_t)> converter(opened, iconv_close);
  Spool spool(input.name());
  std::array<char, 1 << 14> text{};
  constexpr std::size_t longest_character = 16;
  for (bool more = true; more;) {
    const std::string_view bytes = input.peek(longest_character).substr(0, text.size());
    more = !bytes.empty();
    // With no bytes, iconv writes out a letter that it holds back for its accent.
    char* from = more ? const_cast<char*>(bytes.data()) : nullptr;
    char* into = text.data();
    std::size_t left = bytes.size();
    std::size_t room = text.size();
    iconv(opened, &from, &left, &into, &room);
    if (more && left == bytes.size())
      fail("{}: byte {} is not valid in {}; check --encoding", input.name(), input.position() + 1,
           encoding);
    spool.write({text.data(), into});
    input.consume(bytes.size() - left);
  }
  return spool.finish();
}

}  // namespace talweg::io
