// The linear model of several least-squares problems that have some parameters in common.
#include "solve/blocks/block_model.hpp"

#include <algorithm>
#include <cmath>

#include "core/threads.hpp"
#include "kernel/triangle.hpp"
#include "solve/blocks/given_rows.hpp"

namespace talweg::blocks {

Layout::Layout(std::size_t parts, std::span<const char> shared)
    : parts_(parts), own_(std::ranges::count(shared, 0)) {
  std::size_t next_own = 0;
  std::size_t next_shared = own_;
  for (const char is_shared : shared)
    columns_.push_back(is_shared != 0 ? next_shared++ : next_own++);
}

std::vector<double> Layout::part_of(std::span<const double> joint, std::size_t part) const {
  std::vector<double> values(width());
  for (std::size_t k = 0; k < width(); ++k) values[k] = joint[place(part, columns_[k])];
  return values;
}

void Layout::set_part(std::span<const double> values, std::size_t part,
                      std::span<double> joint) const {
  for (std::size_t k = 0; k < width(); ++k) joint[place(part, columns_[k])] = values[k];
}

Factor::Factor(std::span<const double> triangle, std::size_t size) : Factor(size) {
  for (std::size_t j = 0; j < size_; ++j) {
    for (std::size_t i = 0; i <= j; ++i) (*this)[i][j] = triangle[packed(i, j)];
  }
}

void Factor::write(std::span<double> triangle) const {
  for (std::size_t j = 0; j < size_; ++j) {
    for (std::size_t i = 0; i <= j; ++i) triangle[packed(i, j)] = (*this)[i][j];
  }
}

void Factor::add(std::span<double> row) {
  for (std::size_t i = 0; i < size_; ++i) {
    if (row[i] == 0) continue;
    const std::span<double> upper = (*this)[i];
    const double squared = upper[i] * upper[i] + row[i] * row[i];
    const double length =
        std::isnormal(squared) ? std::sqrt(squared) : std::hypot(upper[i], row[i]);
    const double cosine = upper[i] / length;
    const double sine = row[i] / length;
    for (std::size_t j = i; j < size_; ++j) {
      const double above = upper[j];
      upper[j] = cosine * above + sine * row[j];
      row[j] = cosine * row[j] - sine * above;
    }
    row[i] = 0;
  }
}

void Factor::drop(std::size_t variable) {
  (*this)[variable][variable] = 0;
  add((*this)[variable]);
}

void Factor::clear() { std::ranges::fill(entries_, 0.0); }

BlockModel::BlockModel(const Layout& layout)
    : layout_(&layout),
      factors_(layout.parts(), Factor(layout.width() + 1)),
      damped_(factors_),
      reduced_(layout.width() + 1),
      costs_(layout.parts()),
      gradient_(layout.size()),
      diagonal_(layout.size()),
      row_(layout.width() + 1) {}

double BlockModel::evaluate(std::span<const squares::Problem> parts, std::span<const double> point,
                            int threads) {
  const std::size_t width = layout_->width();
  resolution_ = 10 * parts[0].residuals.resolution();
  parallel_for(parts.size(), threads, [&](std::size_t part, std::size_t) {
    std::vector<double> memory(triangle_size(width + 1) + width + 1);
    const std::span triangle = std::span(memory).subspan(width + 1);
    const std::span row = std::span(memory).first(width + 1);
    for (std::size_t k = 0; k < width; ++k)
      row[k] = point[layout_->place(part, layout_->column_of(k))];
    costs_[part] = parts[part].residuals.fold(row.first(width), Fold::qr, triangle);
    factors_[part].clear();
    std::ranges::fill(row, 0.0);
    for (std::size_t i = 0; i < width; ++i) {
      for (std::size_t j = i; j < width; ++j) row[layout_->column_of(j)] = triangle[packed(i, j)];
      row[width] = triangle[packed(i, width)];
      factors_[part].add(row);
    }
  });
  std::ranges::fill(gradient_, 0.0);
  std::ranges::fill(diagonal_, 0.0);
  double cost = 0;
  for (std::size_t part = 0; part < parts.size(); ++part) {
    cost += costs_[part];
    for (std::size_t i = 0; i < width; ++i) {
      const std::span<const double> row = factors_[part][i];
      for (std::size_t j = i; j < width; ++j) {
        gradient_[layout_->place(part, j)] += row[j] * row[width];
        diagonal_[layout_->place(part, j)] += row[j] * row[j];
      }
    }
  }
  const auto finite = [](double value) { return std::isfinite(value); };
  return finite(cost) && std::ranges::all_of(diagonal_, finite) ? cost : unknown;
}

double BlockModel::effect(std::size_t part, std::size_t parameter) const {
  const std::size_t column = layout_->column_of(parameter);
  double total = 0;
  for (std::size_t i = 0; i <= column; ++i) total += std::pow(factors_[part][i][column], 2);
  return total;
}

void BlockModel::silence(std::size_t part, std::size_t parameter) {
  const std::size_t column = layout_->column_of(parameter);
  for (std::size_t i = 0; i < column; ++i) factors_[part][i][column] = 0;
  factors_[part].drop(column);
}

// Damps one variable, or drops it if it is held or depends on those before it.
void BlockModel::eliminate(Factor& factor, std::size_t part, std::size_t column,
                           std::span<const double> penalty) {
  const std::size_t place = layout_->place(part, column);
  if (penalty[place] > 0) {
    row_[column] = std::sqrt(penalty[place]);
    factor.add(row_);
  }
  const double pivot = std::pow(factor[column][column], 2) / diagonal_[place];
  if (penalty[place] < 0 || diagonal_[place] < 1e-290 || !(pivot > resolution_ * resolution_)) {
    factor.drop(column);
    return;
  }
  weakest_ = std::min(weakest_, pivot);
  ++rank_;
}

double BlockModel::solve(std::span<const double> penalty, std::span<double> step) {
  const std::size_t width = layout_->width();
  const std::size_t own = layout_->own();
  weakest_ = 1;
  rank_ = 0;
  reduced_.clear();
  for (std::size_t part = 0; part < factors_.size(); ++part) {
    Factor& factor = damped_[part] = factors_[part];
    for (std::size_t j = 0; j < own; ++j) eliminate(factor, part, j, penalty);
    for (std::size_t j = own; j < width; ++j) reduced_.add(factor[j]);
  }
  for (std::size_t j = own; j < width; ++j) eliminate(reduced_, 0, j, penalty);

  const auto back_substitute = [&](std::span<const double> row, std::size_t part, std::size_t i) {
    double rest = row[width];
    for (std::size_t j = i + 1; j < width; ++j) rest += row[j] * step[layout_->place(part, j)];
    step[layout_->place(part, i)] = row[i] == 0 ? 0 : -rest / row[i];
  };
  for (std::size_t i = width; i-- > own;) back_substitute(reduced_[i], 0, i);
  for (std::size_t part = 0; part < factors_.size(); ++part) {
    for (std::size_t i = own; i-- > 0;) back_substitute(damped_[part][i], part, i);
  }
  return weakest_;
}

double BlockModel::decrease(std::span<const double> step) const {
  const std::size_t width = layout_->width();
  double total = 0;
  for (std::size_t part = 0; part < factors_.size(); ++part) {
    for (std::size_t i = 0; i < width; ++i) {
      const std::span<const double> row = factors_[part][i];
      double change = 0;
      for (std::size_t j = i; j < width; ++j) change += row[j] * step[layout_->place(part, j)];
      total -= change * (2 * row[width] + change);
    }
  }
  return total;
}

squares::Determination BlockModel::determine(std::size_t part) const {
  const std::size_t width = layout_->width();
  std::vector<double> rows(width * width);
  for (std::size_t i = 0; i < width; ++i) {
    const std::span<const double> row = i < layout_->own() ? damped_[part][i] : reduced_[i];
    for (std::size_t k = 0; k < width; ++k) rows[i * width + k] = row[layout_->column_of(k)];
  }
  return determine_from_rows(rows, width, resolution_);
}

}  // namespace talweg::blocks
