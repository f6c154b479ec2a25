// The pictures of each kind of result, and the page that gathers them.
//
//   const talweg::Album album = talweg::album(model, data, options, result);
//   talweg::save(album.figure("fit"), "fit.pdf");
//   talweg::save_report(album, "fit.html");
#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "talweg/figure.hpp"
#include "talweg/fit.hpp"
#include "talweg/landscape.hpp"
#include "talweg/root.hpp"

namespace talweg {

struct BatchResult;
struct PeaksResult;
struct TrainResult;

/// A report, as plain text in every part but the pictures.
struct Page {
  struct Section {
    std::string title;
    /// The first row is the heading, and the first cell of each other row names it.
    std::vector<std::vector<std::string>> rows;
  };
  struct Picture {
    std::string caption;
    std::string svg;
  };

  std::string title;
  /// The model or the formula.
  std::string subject;
  bool converged = true;
  std::string verdict;
  std::vector<std::string> warnings;
  std::vector<Section> tables;
  std::vector<Picture> pictures;
  /// The report as the command prints it.
  std::string text;
  /// What reproduces it.
  std::string command;
};

/// One page that loads nothing and holds no script.
[[nodiscard]] std::string to_html(const Page& page);

/// The pictures that can be drawn of one result. None is worked out until it is asked for, so the
/// result, and the data that it came from, must outlive the album.
struct Album {
  struct Entry {
    std::string name;
    std::function<Figure(const FigureOptions&)> draw;
    bool in_report = true;
  };

  std::vector<Entry> entries;
  /// The report without its pictures.
  std::function<Page()> page;

  /// By default the first. Throws InputError, listing the names, if there is none of this name.
  [[nodiscard]] Figure figure(std::string_view name = {}, const FigureOptions& options = {}) const;
  /// Those of the report. The options apply to the first.
  [[nodiscard]] std::vector<Figure> report_figures(const FigureOptions& options = {}) const;
};

/// "fit", "responses", "image", "plane", "profiles" and "correlation".
[[nodiscard]] Album album(const Model& model, std::span<const Data> sets, const FitOptions& options,
                          const FitResult& result);
[[nodiscard]] Album album(const Model& model, const Data& data, const FitOptions& options,
                          const FitResult& result);
/// The same. `options` are those of `PeaksOptions::fit`.
[[nodiscard]] Album album(const Data& data, const FitOptions& options, const PeaksResult& result);
/// "convergence", "landscape" and "profiles". A run that kept no trace is made again.
[[nodiscard]] Album album(const Function& objective, const MinimizeOptions& options,
                          const MinimizeResult& result);
[[nodiscard]] Album album(const Function& objective, const MinimizeOptions& options,
                          const Comparisons& comparisons);
/// "convergence", for a run that kept its trace.
[[nodiscard]] Album album(const RootResult& result);
/// "maps", "errors" and "objective".
[[nodiscard]] Album album(const BatchResult& result);
/// "learning" and "coefficients".
[[nodiscard]] Album album(const TrainResult& result);

struct ContourLevels {
  enum Spacing { automatic, linear, log };

  Spacing spacing = automatic;
  /// If there are any, these and no others.
  std::vector<double> listed;
};

/// "auto", "linear", "log", or numbers between commas.
[[nodiscard]] ContourLevels levels_named(std::string_view text);

/// "contours", "surface" and "gradient"; for one variable, "curve". Several landscapes are drawn
/// side by side.
[[nodiscard]] Album album(std::span<const Landscape> landscapes, const ContourLevels& levels = {});

/// The data and the model at its starting values. Only parameters that have no start are fitted.
[[nodiscard]] Figure guess_figure(const Model& model, std::span<const Data> sets,
                                  const FitOptions& options, const FigureOptions& look = {});

/// Writes the album as a page, with pictures by gnuplot. If they cannot be drawn, it writes the
/// page without them, and then throws InputError.
void save_report(const Album& album, const std::string& path, const FigureOptions& options = {},
                 std::string command = {});

}  // namespace talweg
