// What a few rows of a Jacobian, already in memory, determine.
#include "solve/blocks/given_rows.hpp"

#include <cmath>

#include "solve/squares/linear_model.hpp"

namespace talweg::blocks {
namespace {

// Linear residuals that are zero.
class GivenRows final : public squares::Residuals {
 public:
  GivenRows(std::span<const double> rows, double resolution)
      : rows_(rows), resolution_(resolution) {}

  double fold(std::span<const double> point, Fold kind, std::span<double> triangle) override {
    const std::size_t width = point.size();
    if (width > 0) {
      fold_stored(kind, rows_.data(), rows_.size() / width, width, width, 1,
                  triangle.first(triangle_size(width)));
    }
    return 0;
  }
  [[nodiscard]] double resolution() const override { return resolution_; }

 private:
  std::span<const double> rows_;
  double resolution_;
};

}  // namespace

squares::Determination determine_from_rows(std::span<const double> rows, std::size_t width,
                                           double resolution) {
  GivenRows given(rows, resolution);
  return determine_at(given, std::vector<double>(width));
}

squares::Determination determine_at(squares::Residuals& residuals, std::span<const double> point) {
  squares::LinearModel model(point.size());
  if (std::isnan(model.evaluate(residuals, point, Fold::qr))) return {};
  std::vector<char> dead(point.size());
  for (int i = 0; i < model.size(); ++i) dead[i] = model.diagonal(i) > 0 ? 0 : 1;
  return model.determine(dead);
}

}  // namespace talweg::blocks
