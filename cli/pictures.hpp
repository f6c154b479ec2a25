// --plot, --report and the options that go with them. A command adds `result_options()` to its own,
// makes a Pictures before it starts work, and ends with `pictures.conclude(result, inputs...)`.
#pragma once

#include "output.hpp"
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

  /// Prints the result, draws its album if that is wanted, and returns the exit status.
  [[nodiscard]] int conclude(const auto& result, const auto&... inputs) const {
    const int status = print_result(arguments_, result);
    if (wanted()) draw(album(inputs..., result));
    return status;
  }

  /// Draws whatever was asked for, or else the first picture in the terminal.
  void draw(const Album& album) const;
  /// To the file of --plot, or else to the terminal.
  void show(const Figure& figure) const;
  [[nodiscard]] const FigureOptions& look() const { return look_; }

 private:
  const Arguments& arguments_;
  FigureOptions look_;
};

}  // namespace talweg::cli
