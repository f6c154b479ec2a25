// Bindings for pictures: albums, landscapes, and a figure's description as plain Python values.
#include "talweg/pictures.hpp"

#include "core/output_file.hpp"
#include "fit.hpp"
#include "objective.hpp"
#include "talweg/batch.hpp"

namespace talweg::python {
namespace {

// A `types.SimpleNamespace`.
template <class... Fields>
nb::object record(Fields&&... fields) {
  static const nb::handle make = imported("types", "SimpleNamespace");
  return make(std::forward<Fields>(fields)...);
}

template <class Item, class Describe>
nb::list each_of(const std::vector<Item>& items, const Describe& describe) {
  nb::list described;
  for (const Item& item : items) described.append(describe(item));
  return described;
}

nb::object describe_axis(const picture::Axis& axis) {
  return record(nb::arg("label") = axis.label,
                nb::arg("limits") = nb::make_tuple(axis.limits.lower, axis.limits.upper),
                nb::arg("log") = axis.log, nb::arg("whole") = axis.whole,
                nb::arg("turned") = axis.turned,
                nb::arg("ticks") = each_of(axis.ticks, [](const picture::Tick& tick) {
                  return nb::make_tuple(tick.at, tick.text);
                }));
}

nb::object describe_series(const picture::Series& series) {
  constexpr std::array marks = {"line", "points", "error_bars", "band", "arrows"};
  constexpr std::array dashes = {"solid", "dashed", "dotted", "dash_dot"};
  constexpr std::array markers = {"none",     "dot",     "ring",  "square",
                                  "triangle", "diamond", "cross", "plus"};
  const picture::Style& style = series.style;
  return record(nb::arg("mark") = marks.at(static_cast<std::size_t>(series.mark)),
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
  return record(
      nb::arg("x") = to_numpy(grid.x), nb::arg("y") = to_numpy(grid.y),
      nb::arg("values") = to_numpy(grid.values, shape),
      nb::arg("heights") = grid.heights.empty() ? nb::none() : to_numpy(grid.heights, shape),
      nb::arg("scale") = describe_axis(grid.scale), nb::arg("colors") = grid.colors,
      nb::arg("missing") = grid.missing, nb::arg("smooth") = grid.smooth);
}

nb::object describe_panel(const picture::Panel& panel) {
  const auto describe_label = [](const picture::Label& label) {
    return nb::make_tuple(label.x, label.y, label.text, label.color, label.size);
  };
  return record(nb::arg("title") = panel.title, nb::arg("x") = describe_axis(panel.x),
                nb::arg("y") = describe_axis(panel.y),
                nb::arg("z") = panel.z ? describe_axis(*panel.z) : nb::none(),
                nb::arg("grid") = panel.grid ? describe_grid(*panel.grid) : nb::none(),
                nb::arg("series") = each_of(panel.series, describe_series),
                nb::arg("labels") = each_of(panel.labels, describe_label),
                nb::arg("attached") = panel.attached, nb::arg("weight") = panel.weight,
                nb::arg("aspect") = panel.aspect);
}

nb::object describe_figure(const Figure& figure) {
  return record(nb::arg("title") = figure.title, nb::arg("caption") = figure.caption,
                nb::arg("note") = figure.note,
                nb::arg("panels") = each_of(figure.panels, describe_panel),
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
  keywords.read("guess", look.guess);
  keywords.read("group", look.group);
  if (Interval size; keywords.read("size", size)) {
    look.width = size.lower;
    look.height = size.upper;
  }
  keywords.finish();
  return look;
}

LandscapeOptions read_view(const nb::dict& given) {
  Keywords keywords("landscape", given);
  LandscapeOptions view;
  keywords.finish(view);
  return view;
}

struct Landscapes {
  std::vector<Landscape> all;
};

nb::object describe_landscape(const Landscape& land) {
  const auto& [axes, values] = land.surface;
  const auto describe_minimum = [](const LocalMinimum& minimum) {
    return nb::make_tuple(to_numpy(minimum.x), minimum.objective, minimum.hits);
  };
  const auto describe_path = [](const Path& path) {
    return nb::make_tuple(path.method, trace_arrays(path.trace));
  };
  const auto describe_region = [](const ConfidenceRegion& region) {
    return nb::make_tuple(region.level, region.objective);
  };
  return nb::make_tuple(land.names, each_of(axes, [](const auto& axis) { return to_numpy(axis); }),
                        to_numpy(values, Shape(axes.size(), axes[0].size())),
                        each_of(land.minima, describe_minimum), each_of(land.paths, describe_path),
                        each_of(land.regions, describe_region));
}

void bind_landscapes(nb::module_& module) {
  nb::class_<Landscapes>(module, "Landscapes")
      .def_prop_ro("text", [](const Landscapes& lands) { return to_text(lands.all); })
      .def_prop_ro("json", [](const Landscapes& lands) { return to_json(lands.all); })
      .def_prop_ro("sheets",
                   [](const Landscapes& lands) { return each_of(lands.all, describe_landscape); });
  module.def("landscapes", [](ObjectiveCall& call, const nb::dict& given) {
    LandscapeOptions view = read_view(given);
    view.goal = call.goal();
    (void)call.problem();
    const Function function = call.function();
    const MinimizeOptions options = call.options();
    return Landscapes{{without_gil([&] { return landscape(function, options, view); })}};
  });
  module.def("landscapes", [](const FitCall& call, const nb::dict& given) {
    const LandscapeOptions view = read_view(given);
    const Data data = call.data();
    return Landscapes{
        without_gil([&] { return fit_landscapes(call.model(), data, call.options, view); })};
  });
}

// An album looks at its arguments, so it keeps them alive.
void bind_albums(nb::module_& module) {
  const auto of_one = [&](auto make) { module.def("album", make, nb::keep_alive<0, 1>()); };
  const auto of_two = [&](auto make) {
    module.def("album", make, nb::keep_alive<0, 1>(), nb::keep_alive<0, 2>());
  };
  const auto of_objective = [](ObjectiveCall& call, const auto& result) {
    (void)call.problem();
    return album(call.function(), call.options(), result);
  };
  of_two([](const FitResult& result, const FitCall& call) {
    return album(call.model(), call.data(), call.options, result);
  });
  of_two([=](const MinimizeResult& result, ObjectiveCall& call) {
    return of_objective(call, result);
  });
  of_two(
      [=](const Comparisons& result, ObjectiveCall& call) { return of_objective(call, result); });
  of_one([](const Landscapes& lands, const std::string& levels) {
    return album(lands.all, levels_named(levels));
  });
  module.def("with_keys", [](BatchResult result, const std::vector<std::string>& names,
                             const std::vector<std::vector<double>>& values) {
    for (std::size_t k = 0; k < names.size(); ++k)
      result.keys.push_back({.name = names[k], .values = values.at(k)});
    return result;
  });
  of_one([](const RootResult& result) { return album(result); });
}

const Bindings plot_bindings([](nb::module_& module) {
  nb::class_<Album>(module, "Album")
      .def("figure",
           [](const Album& album, const std::string& name, const nb::dict& given) {
             const FigureOptions look = read_look(given);
             return describe_figure(without_gil([&] { return album.figure(name, look); }));
           })
      .def("report_figures",
           [](const Album& album, const nb::dict& given) {
             const FigureOptions look = read_look(given);
             return each_of(without_gil([&] { return album.report_figures(look); }),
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
  module.def("guess_figure", [](const FitCall& call, const nb::dict& given) {
    const FigureOptions look = read_look(given);
    const Data data = call.data();
    return describe_figure(
        without_gil([&] { return guess_figure(call.model(), {&data, 1}, call.options, look); }));
  });
  module.def("write_page",
             [](const std::string& path, const std::string& html) { write_file(path, html); });
  bind_landscapes(module);
  bind_albums(module);
});

}  // namespace
}  // namespace talweg::python
