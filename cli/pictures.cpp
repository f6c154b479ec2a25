// --plot, --report and the options that go with them.
#include "pictures.hpp"

#include <cstdio>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "input.hpp"

namespace talweg::cli {
namespace {

FigureOptions figure_options(const Arguments& arguments) {
  const auto text = [&](std::string_view option) {
    return arguments.has(option) ? std::optional(arguments.text(option)) : std::nullopt;
  };
  FigureOptions look = {.title = text("--title"),
                        .x_label = text("--x-label"),
                        .y_label = text("--y-label"),
                        .log_x = arguments.has("--log-x"),
                        .log_y = arguments.has("--log-y"),
                        .reverse_x = arguments.has("--reverse-x"),
                        .reverse_y = arguments.has("--reverse-y"),
                        .dpi = given<std::optional<double>>(arguments, "--dpi"),
                        .guess = arguments.has("--guess"),
                        .group = arguments.text("--group"),
                        .overlay = arguments.has("--overlay")};
  if (const auto size = text("--size")) {
    const std::vector<std::string> sides = split(*size, 'x');
    if (sides.size() == 2) {
      look.width = to_number(sides[0]);
      look.height = to_number(sides[1]);
    }
    if (!look.width || !look.height)
      fail("--size needs inches, such as 6.4x4.8, but got '{}'", *size);
  }
  return look;
}

}  // namespace

Options result_options(std::string_view choices) {
  const Options own = {
      json_option,
      {"--plot", Takes::output, "FILE", "Draw a picture: .png, .svg, .pdf, or - for the terminal"},
      {"--report", Takes::output, "FILE.html",
       "Write one page with the verdict, tables and pictures"},
      {"--picture", Takes::one, "NAME", fmt::format("What to draw: {}", choices)},
      {"--title", Takes::one, "TEXT", "The picture's title"},
      {"--x-label", Takes::one, "TEXT", "The label of its horizontal axis"},
      {"--y-label", Takes::one, "TEXT", "The label of its vertical axis"},
      {"--log-x", Takes::nothing, "", "A logarithmic horizontal axis"},
      {"--log-y", Takes::nothing, "", "A logarithmic vertical axis"},
      {"--reverse-x", Takes::nothing, "", "Let the horizontal axis run from high to low"},
      {"--reverse-y", Takes::nothing, "", "Let the vertical axis run from high to low"},
      {"--size", Takes::one, "WxH", "Its size in inches"},
      {"--dpi", Takes::one, "N", "Dots an inch in a PNG; 200 by default"},
  };
  return own + offer<ReadOptions>();
}

Pictures::Pictures(const Arguments& arguments)
    : arguments_(arguments), look_(figure_options(arguments)) {
  if (arguments.has("--plot")) (void)image_format(arguments.text("--plot"));
  if (arguments.text("--report") == "-") fail("--report needs a file's name, such as fit.html");
  if (arguments.has("--guess") && arguments.starts().empty())
    fail("--guess needs starting values, such as a=1");
  if (arguments.has("--guess-only"))
    arguments.refuse({"--report", "--json", "--curve", "--out", "--picture"},
                     "needs a fit, but --guess-only makes no fit");
  if (arguments.has("--size") || arguments.has("--dpi")) (void)finished({.panels = {{}}}, look_);
}

// Naming a picture, or asking for the guess or an overlay, is asking to see it.
bool Pictures::wanted() const {
  return arguments_.has("--plot") || arguments_.has("--report") || arguments_.has("--picture") ||
         look_.guess || look_.overlay;
}

void Pictures::draw(const Album& album) const {
  if (arguments_.has("--report"))
    save_report(album, arguments_.text("--report"), look_, arguments_.command_line());
  if (arguments_.has("--plot") || !arguments_.has("--report"))
    show(album.figure(arguments_.text("--picture"), look_));
}

void Pictures::show(const Figure& figure) const {
  if (arguments_.has("--plot") && arguments_.text("--plot") != "-")
    return save(figure, arguments_.text("--plot"));
  const std::string drawing = "\n" + render(figure, ImageFormat::text);
  // Standard output must stay valid JSON.
  if (arguments_.has("--json")) {
    std::fputs(drawing.c_str(), stderr);
  } else {
    write_file("-", drawing);
  }
}

}  // namespace talweg::cli
