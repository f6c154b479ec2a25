// The pictures of a fit's data beside its model. None of these figures is finished yet.
#pragma once

#include <span>
#include <string>

#include "report/figure/drawn_rows.hpp"
#include "report/figure/palette.hpp"

namespace talweg::picture {

/// More points than this are drawn paler, so that the curve shows over them.
inline constexpr std::size_t most_dark_points = 400;
inline constexpr Style curve_style = {.color = blue, .width = 1.6};
[[nodiscard]] Style points_style(std::size_t count);

enum class FitView {
  /// The plane for complex data, images for data on a grid, and otherwise the responses.
  best,
  /// Each response and its curve, with the residuals beneath.
  responses,
  image,
  plane,
};

[[nodiscard]] Figure fit_figure(const FitScene& scene, const FigureOptions& look,
                                FitView view = FitView::best);

// In fit_image.cpp.
[[nodiscard]] bool suits_image(std::span<const DrawnRows> shown);
[[nodiscard]] Figure image_figure(const FitScene& scene, std::span<const DrawnRows> shown);

// In fit_plane.cpp.
[[nodiscard]] bool is_complex(const FitResult& result);
[[nodiscard]] Figure plane_figure(const FitScene& scene, std::span<const DrawnRows> shown,
                                  const FigureOptions& look);

/// In overlay.cpp. The series of several panels in one, under these names. It adds to the figure's
/// note.
[[nodiscard]] Panel overlaid(std::span<const Panel> panels, std::span<const std::string> names,
                             Figure& figure);

/// Each state of a model with differential equations against time, whether it was measured or not.
[[nodiscard]] Figure states_figure(const FitScene& scene, const FigureOptions& look);

/// `fit` for one set of data, and `fit_together` for several.
[[nodiscard]] FitResult fit_sets(const Model& model, std::span<const Data> sets,
                                 const FitOptions& options);

/// The "fit" in which every parameter that has a start is held at it.
[[nodiscard]] FitOptions held_at_start(const Model& model, const Data& data, FitOptions options);

}  // namespace talweg::picture
