// The product of two dense matrices, by the method of Goto and van de Geijn (2008): a block of B is
// packed into panels, and each tile of the result is summed in registers.
#include <hwy/highway.h>

#include "linalg/product.hpp"

namespace talweg::linalg::TALWEG_TARGET {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
constexpr hn::ScalableTag<double> tile_tag;
constexpr std::size_t tile_lanes = hn::MaxLanes(tile_tag);
// A tile takes three quarters of the registers.
constexpr std::size_t tile_rows = 6;
constexpr std::size_t tile_vectors = tile_lanes == 8 ? 4 : 2;
constexpr std::size_t panel_columns = tile_vectors * tile_lanes;

constexpr std::size_t least_of(std::size_t a, std::size_t b) { return a < b ? a : b; }

struct ProductTile {
  // Entry k of row i of A is a[i][k·step]. Rows past the end repeat the last one.
  const double* a[tile_rows];
  std::size_t step;
  std::size_t depth;
  std::size_t rows;
  std::size_t out_step;
  bool adds;
};

template <std::size_t vectors>
void multiply_tile(const ProductTile& tile, const double* panel, std::size_t columns, double* out) {
  if constexpr (vectors > 1) {
    if (columns <= (vectors - 1) * tile_lanes)
      return multiply_tile<vectors - 1>(tile, panel, columns, out);
  }
  hn::Vec<hn::ScalableTag<double>> sums[tile_rows][vectors];
#pragma GCC unroll 24
  for (std::size_t t = 0; t < tile_rows * vectors; ++t)
    sums[t / vectors][t % vectors] = hn::Zero(tile_tag);
  for (std::size_t k = 0; k < tile.depth; ++k) {
#pragma GCC unroll 24
    for (std::size_t t = 0; t < tile_rows * vectors; ++t) {
      const std::size_t i = t / vectors, v = t % vectors;
      sums[i][v] =
          hn::MulAdd(hn::Set(tile_tag, tile.a[i][k * tile.step]),
                     hn::Load(tile_tag, panel + k * panel_columns + v * tile_lanes), sums[i][v]);
    }
  }
  HWY_ALIGN double found[tile_rows][vectors * tile_lanes];
#pragma GCC unroll 24
  for (std::size_t t = 0; t < tile_rows * vectors; ++t)
    hn::Store(sums[t / vectors][t % vectors], tile_tag,
              &found[t / vectors][t % vectors * tile_lanes]);
  for (std::size_t i = 0; i < tile.rows; ++i, out += tile.out_step) {
    std::size_t j = 0;
    for (; j + tile_lanes <= columns; j += tile_lanes) {
      const auto sum = hn::Load(tile_tag, &found[i][j]);
      hn::StoreU(tile.adds ? hn::Add(sum, hn::LoadU(tile_tag, out + j)) : sum, tile_tag, out + j);
    }
    for (; j < columns; ++j) out[j] = tile.adds ? found[i][j] + out[j] : found[i][j];
  }
}

void pack_panel(const MatrixView& b, std::size_t top, std::size_t depth, std::size_t left,
                double* panel) {
  const std::size_t columns = least_of(panel_columns, b.columns - left);
  const std::size_t down = b.transposed ? 1 : b.columns;
  const std::size_t across = b.transposed ? b.rows : 1;
  for (std::size_t k = 0; k < depth; ++k, panel += panel_columns) {
    const double* from = b.values + (top + k) * down + left * across;
    if (across == 1 && columns == panel_columns) {
      hwy::CopyBytes<panel_columns * sizeof(double)>(from, panel);
      continue;
    }
    for (std::size_t j = 0; j < panel_columns; ++j) panel[j] = j < columns ? from[j * across] : 0;
  }
}

// The rows of a transposed A lie far apart along k, so they are copied to `room`.
void point_at_rows(ProductTile& tile, const MatrixView& a, std::size_t row, std::size_t top,
                   double* room) {
  tile.step = a.transposed ? tile_rows : 1;
  for (std::size_t i = 0; i < tile_rows; ++i) {
    const std::size_t own = least_of(i, tile.rows - 1);
    tile.a[i] = a.transposed ? room + own : a.values + (row + own) * a.columns + top;
  }
  for (std::size_t k = 0; a.transposed && k < tile.depth; ++k) {
    const double* from = a.values + (top + k) * a.rows + row;
    if (tile.rows == tile_rows) {
      hwy::CopyBytes<tile_rows * sizeof(double)>(from, room + k * tile_rows);
      continue;
    }
    for (std::size_t i = 0; i < tile.rows; ++i) room[k * tile_rows + i] = from[i];
  }
}

void multiply_rows(const MatrixView& a, const MatrixView& b, std::size_t first, std::size_t end,
                   double* out, double* room) {
  double rows_of_a[tile_rows * ProductKernels::block_rows];
  for (std::size_t left = 0; left < b.columns; left += ProductKernels::block_columns) {
    const std::size_t columns = least_of(ProductKernels::block_columns, b.columns - left);
    for (std::size_t top = 0; top < b.rows; top += ProductKernels::block_rows) {
      const std::size_t depth = least_of(ProductKernels::block_rows, b.rows - top);
      for (std::size_t j = 0; j < columns; j += panel_columns)
        pack_panel(b, top, depth, left + j, room + j * depth);
      for (std::size_t row = first; row < end; row += tile_rows) {
        ProductTile tile = {{}, 0, depth, least_of(tile_rows, end - row), b.columns, top > 0};
        point_at_rows(tile, a, row, top, rows_of_a);
        for (std::size_t j = 0; j < columns; j += panel_columns) {
          multiply_tile<tile_vectors>(tile, room + j * depth, least_of(panel_columns, columns - j),
                                      out + row * b.columns + left + j);
        }
      }
    }
  }
}

}  // namespace

const ProductKernels& product_kernels() {
  static constexpr ProductKernels table = {multiply_rows};
  return table;
}

}  // namespace talweg::linalg::TALWEG_TARGET
