// Fitting a batch that lies in files. An array or a TIFF stack is read a part at a time.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "io/curves.hpp"
#include "talweg/batch.hpp"

namespace talweg::batch {

struct NamedFile {
  std::string name;
  std::string path;
};

struct Files {
  /// A table, or an array with the curves along one axis. If the model has both x and y, and no
  /// `columns` are given, an array's last two axes are an image.
  std::string path;
  ReadOptions read;
  io::CurveLayout layout = io::CurveLayout::automatic;

  /// The rest are arrays, or tables of one column: see BatchData.
  std::vector<NamedFile> columns;
  std::vector<NamedFile> starts;
  std::vector<NamedFile> fix;
  /// In the shape of a curve, of the fits, or of the whole.
  std::string mask;
};

/// "rows", "columns" or "points"; empty for a layout that is found from the table.
[[nodiscard]] io::CurveLayout layout_named(std::string_view name);

/// The options' x, sigma and weights may be files, and x may be `FIRST:LAST`. With an array,
/// sigma may be a number.
[[nodiscard]] BatchResult fit_files(const Model& model, const Files& files, FitOptions options,
                                    const BatchOptions& batch);

}  // namespace talweg::batch
