// --plot, --report and the options that go with them. A command adds `result_options()` to its
// own, makes a Pictures before it starts work, and ends with
//
//   return pictures.draw_after(print_result(arguments, result), album(...));
#pragma once

#include "arguments.hpp"
#include "talweg/pictures.hpp"

namespace talweg::cli {

/// --json, and the options for pictures and for reading files. `choices` names the pictures in the
/// command's album, the default first.
[[nodiscard]] Options result_options(std::string_view choices);

class Pictures {
 public:
  /// Refuses now what would otherwise fail only once the work is done.
  explicit Pictures(const Arguments& arguments);

  /// Whether anything is to be drawn.
  [[nodiscard]] bool wanted() const;

  /// Draws whatever was asked for, or `anyway` the first picture, and passes on the exit status.
  [[nodiscard]] int draw_after(int status, const Album& album, bool anyway = false) const;

  /// To the file of --plot, or else to the terminal.
  void show(const Figure& figure) const;
  [[nodiscard]] const FigureOptions& look() const { return look_; }

 private:
  const Arguments& arguments_;
  FigureOptions look_;
};

}  // namespace talweg::cli
