// Running gnuplot. No shell is involved, and it is given no user's file name: it reads a script on
// its standard input and writes the image to its standard output.
#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <memory>

#include "core/fail.hpp"
#include "core/interrupt.hpp"
#include "core/output_file.hpp"
#include "core/printable.hpp"
#include "core/text.hpp"
#include "report/figure/render.hpp"

namespace talweg {
namespace {

// A file with no name, which cannot fill up and block as a pipe can.
class ScratchFile {
 public:
  explicit ScratchFile(std::string_view bytes = {}) : file_(std::tmpfile(), std::fclose) {
    if (!file_ ||
        (!bytes.empty() && std::fwrite(bytes.data(), bytes.size(), 1, file_.get()) != 1) ||
        std::fseek(file_.get(), 0, SEEK_SET) != 0)
      fail("cannot write a temporary file for gnuplot: {}", std::strerror(errno));
  }

  [[nodiscard]] int descriptor() const { return fileno(file_.get()); }

  [[nodiscard]] std::string contents() const {
    std::string bytes(static_cast<std::size_t>(lseek(descriptor(), 0, SEEK_END)), '\0');
    if (pread(descriptor(), bytes.data(), bytes.size(), 0) != static_cast<ssize_t>(bytes.size()))
      fail("cannot read what gnuplot drew: {}", std::strerror(errno));
    return bytes;
  }

 private:
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
};

// Reads and closes the pipe from gnuplot, which is ended if the work is interrupted.
std::string drawn_by(pid_t child, int pipe) {
  constexpr int milliseconds_between_checks = 100;
  const std::unique_ptr<const int, void (*)(const int*)> closer(
      &pipe, [](const int* end) { close(*end); });
  std::string image;
  std::array<char, 1 << 16> bytes{};
  try {
    for (pollfd waiting = {pipe, POLLIN, 0};; abandon_if_interrupted()) {
      if (poll(&waiting, 1, milliseconds_between_checks) <= 0) continue;
      const ssize_t count = ::read(pipe, bytes.data(), bytes.size());
      if (count <= 0) return image;
      image.append(bytes.data(), count);
    }
  } catch (...) {
    kill(child, SIGKILL);
    waitpid(child, nullptr, 0);
    throw;
  }
}

std::string run_gnuplot(const std::string& script) {
  const ScratchFile input(script);
  const ScratchFile errors;
  // On a full disk gnuplot would leave half an image in a file, and report no failure.
  std::array<int, 2> output{};
  if (pipe2(output.data(), O_CLOEXEC) != 0) fail("cannot run gnuplot: {}", std::strerror(errno));
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, input.descriptor(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output[1], STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, errors.descriptor(), STDERR_FILENO);
  std::string program = "gnuplot";
  std::string no_start_up_file = "--default-settings";
  // Given as a file, a script ends at its first error.
  std::string script_name = "/dev/stdin";
  const std::array<char*, 4> words = {program.data(), no_start_up_file.data(), script_name.data(),
                                      nullptr};
  pid_t child = 0;
  const int refusal = posix_spawnp(&child, words[0], &actions, nullptr, words.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  close(output[1]);
  if (refusal != 0) {
    close(output[0]);
    fail(
        "pictures are drawn by gnuplot, which could not be run ({}). Install it: 'apt install "
        "gnuplot-nox', 'conda install -c conda-forge gnuplot' or 'brew install gnuplot'",
        std::strerror(refusal));
  }
  std::string image = drawn_by(child, output[0]);
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  if (status == 0 && !image.empty()) return image;
  const std::string said = errors.contents();
  fail("gnuplot could not draw the picture (version 5.4 or later, with Cairo, is needed): {}",
       printable(trim(said.substr(said.size() - std::min<std::size_t>(said.size(), 200)))));
}

}  // namespace

ImageFormat image_format(std::string_view path) {
  const std::string name = lower_case(path);
  if (name.ends_with(".png")) return ImageFormat::png;
  if (name.ends_with(".svg")) return ImageFormat::svg;
  if (name.ends_with(".pdf")) return ImageFormat::pdf;
  if (name == "-" || name.ends_with(".txt")) return ImageFormat::text;
  fail(
      "a picture's name must end in .png, .svg, .pdf or .txt, or be - for the terminal, but is "
      "'{}'",
      path);
}

std::string render(const Figure& figure, ImageFormat format) {
  const Figure ready = finished(figure);
  if (format == ImageFormat::text) return picture::terminal_text(ready);
  return run_gnuplot(picture::image_script(ready, format));
}

void save(const Figure& figure, const std::string& path) {
  write_file(path, render(figure, image_format(path)));
}

}  // namespace talweg
