// --plot, --report and the options that go with them. A command adds `picture_options()` to its
// own, makes a Pictures before it starts work, and ends with
//
//   return pictures.draw_after(print_result(arguments, result), album(...));
#pragma once

#include "arguments.hpp"
#include "command.hpp"
#include "talweg/pictures.hpp"

namespace talweg::cli {

/// `choices` is the help for --picture: the names in the command's album.
[[nodiscard]] Options picture_options(std::string_view choices);
/// Those of a fit, with --guess and --guess-only.
[[nodiscard]] Options fit_picture_options();

class Pictures {
 public:
  /// Refuses now what would otherwise fail only once the work is done.
  explicit Pictures(const Arguments& arguments);

  /// Whether anything is to be drawn.
  [[nodiscard]] bool wanted() const;

  /// Draws whatever was asked for, and passes on the exit status.
  [[nodiscard]] int draw_after(int status, const Album& album) const;

  /// For --guess-only. Returns the exit status.
  [[nodiscard]] int draw_guess(const Model& model, std::span<const Data> sets,
                               const FitOptions& options) const;

  /// To the file of --plot, or else to the terminal.
  void show(const Figure& figure) const;
  [[nodiscard]] Figure chosen_from(const Album& album) const;

 private:
  const Arguments& arguments_;
  FigureOptions look_;
};

}  // namespace talweg::cli
