// Memory for SIMD vectors.
#pragma once

#include <cstddef>
#include <memory>

namespace talweg {

/// An uninitialised array of doubles, aligned for the widest vector.
class AlignedDoubles {
 public:
  AlignedDoubles() = default;
  // Aligning by hand is several times as quick as the aligned forms of new, which small fits
  // notice.
  explicit AlignedDoubles(std::size_t count)
      : storage_(std::make_unique_for_overwrite<double[]>(count + alignment / sizeof(double))) {
    void* start = storage_.get();
    std::size_t space = count * sizeof(double) + alignment;
    data_ = static_cast<double*>(std::align(alignment, count * sizeof(double), start, space));
  }

  [[nodiscard]] double* data() const { return data_; }

 private:
  static constexpr std::size_t alignment = 64;

  std::unique_ptr<double[]> storage_;
  double* data_ = nullptr;
};

}  // namespace talweg
