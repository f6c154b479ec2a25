// Bindings for albums and landscapes, and a figure's description as plain Python values.
#include "keywords.hpp"
#include "results.hpp"

namespace talweg::python {
namespace {

// A `types.SimpleNamespace`.
template <class... Fields>
nb::object described(Fields&&... fields) {
  static const nb::handle make = imported("types", "SimpleNamespace");
  return make(std::forward<Fields>(fields)...);
}

nb::object describe_axis(const picture::Axis& axis) {
  return described(
      nb::arg("label") = axis.label,
      nb::arg("limits") = nb::make_tuple(axis.limits.lower, axis.limits.upper),
      nb::arg("log") = axis.log, nb::arg("whole") = axis.whole, nb::arg("turned") = axis.turned,
      nb::arg("ticks") = tuples_of(axis.ticks, &picture::Tick::at, &picture::Tick::text));
}

nb::object describe_series(const picture::Series& series) {
  constexpr std::array marks = {"line", "points", "error_bars", "band", "arrows"};
  constexpr std::array dashes = {"solid", "dashed", "dotted", "dash_dot"};
  constexpr std::array markers = {"none",     "dot",     "ring",  "square",
                                  "triangle", "diamond", "cross", "plus"};
  const picture::Style& style = series.style;
  return described(nb::arg("mark") = marks.at(static_cast<std::size_t>(series.mark)),
                   nb::arg("label") = series.label, nb::arg("color") = style.color,
                   nb::arg("width") = style.width,
                   nb::arg("dash") = dashes.at(static_cast<std::size_t>(style.dash)),
                   nb::arg("marker") = markers.at(static_cast<std::size_t>(style.marker)),
                   nb::arg("size") = style.size, nb::arg("opacity") = style.opacity,
                   nb::arg("x") = to_numpy(series.x), nb::arg("y") = to_numpy(series.y),
                   nb::arg("x_end") = to_numpy(series.x_end),
                   nb::arg("y_end") = to_numpy(series.y_end), nb::arg("z") = to_numpy(series.z));
}

nb::object describe_grid(const picture::Grid& grid) {
  const Shape shape = {grid.y.size(), grid.x.size()};
  return described(
      nb::arg("x") = to_numpy(grid.x), nb::arg("y") = to_numpy(grid.y),
      nb::arg("values") = to_numpy(grid.values, shape),
      nb::arg("heights") = grid.heights.empty() ? nb::none() : to_numpy(grid.heights, shape),
      nb::arg("scale") = describe_axis(grid.scale), nb::arg("colors") = grid.colors,
      nb::arg("missing") = grid.missing);
}

nb::object describe_panel(const picture::Panel& panel) {
  using picture::Label;
  return described(nb::arg("title") = panel.title, nb::arg("x") = describe_axis(panel.x),
                   nb::arg("y") = describe_axis(panel.y),
                   nb::arg("z") = panel.z ? describe_axis(*panel.z) : nb::none(),
                   nb::arg("grid") = panel.grid ? describe_grid(*panel.grid) : nb::none(),
                   nb::arg("series") = list_of(panel.series, describe_series),
                   nb::arg("labels") = tuples_of(panel.labels, &Label::x, &Label::y, &Label::text,
                                                 &Label::color, &Label::size),
                   nb::arg("attached") = panel.attached, nb::arg("weight") = panel.weight,
                   nb::arg("aspect") = panel.aspect);
}

nb::object describe_figure(const Figure& figure) {
  return described(nb::arg("title") = figure.title, nb::arg("caption") = figure.caption,
                   nb::arg("note") = figure.note,
                   nb::arg("panels") = list_of(figure.panels, describe_panel),
                   nb::arg("columns") = figure.columns,
                   nb::arg("size") = nb::make_tuple(figure.width, figure.height));
}

FigureOptions read_look(const nb::dict& given) {
  Keywords keywords("plot", given);
  FigureOptions look;
  keywords.read("title", look.title);
  keywords.read("x_label", look.x_label);
  keywords.read("y_label", look.y_label);
  keywords.read("log_x", look.log_x);
  keywords.read("log_y", look.log_y);
  keywords.read("reverse_x", look.reverse_x);
  keywords.read("reverse_y", look.reverse_y);
  keywords.read("overlay", look.overlay);
  keywords.read("guess", look.guess);
  keywords.read("group", look.group);
  if (Interval size; keywords.read("size", size)) {
    look.width = size.lower;
    look.height = size.upper;
  }
  keywords.finish();
  return look;
}

struct Landscapes {
  std::vector<Landscape> all;
};

nb::object describe_landscape(const Landscape& land) {
  return nb::make_tuple(
      land.names, exposed(land.surface), exposed(land.minima),
      tuples_of(land.paths, &Path::method, &Path::trace),
      tuples_of(land.regions, &ConfidenceRegion::level, &ConfidenceRegion::objective));
}

const Bindings plot_bindings([](nb::module_& module) {
  nb::class_<Album>(module, "Album")
      .def("figure",
           [](const Album& album, const std::string& name, const nb::dict& given) {
             return drawn(given,
                          [&](const FigureOptions& look) { return album.figure(name, look); });
           })
      .def("report_figures",
           [](const Album& album, const nb::dict& given) {
             const FigureOptions look = read_look(given);
             return list_of(without_gil([&] { return album.report_figures(look); }),
                            describe_figure);
           })
      .def(
          "html",
          [](const Album& album, const std::optional<std::string>& title, nb::handle pictures,
             const std::vector<std::string>& warnings, const std::string& command) {
            Page page = album.page();
            page.title = title.value_or(page.title);
            page.command = command;
            page.warnings.insert(page.warnings.end(), warnings.begin(), warnings.end());
            for (const nb::handle each : pictures)
              page.pictures.push_back(
                  {nb::cast<std::string>(each[0]), nb::cast<std::string>(each[1])});
            return to_html(page);
          },
          nb::arg().none(), nb::arg(), nb::arg(), nb::arg());
  const auto album_of = [](const Landscapes& lands, const std::string& levels) {
    return album(lands.all, levels_named(levels));
  };
  nb::class_<Landscapes>(module, "Landscapes")
      .def_prop_ro("text", [](const Landscapes& lands) { return to_text(lands.all); })
      .def_prop_ro("json", [](const Landscapes& lands) { return to_json(lands.all); })
      .def_prop_ro("sheets",
                   [](const Landscapes& lands) { return list_of(lands.all, describe_landscape); })
      .def("album", album_of, nb::keep_alive<0, 1>());
});

}  // namespace

nb::object drawn(const nb::dict& look, const std::function<Figure(const FigureOptions&)>& draw) {
  const FigureOptions options = read_look(look);
  return describe_figure(without_gil([&] { return draw(options); }));
}

nb::object surveyed(const nb::dict& view,
                    const std::function<std::vector<Landscape>(LandscapeOptions)>& survey) {
  Keywords keywords("landscape", view);
  LandscapeOptions options;
  keywords.finish(options);
  return nb::cast(Landscapes{without_gil([&] { return survey(options); })});
}

}  // namespace talweg::python
