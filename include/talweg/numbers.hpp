// A view of numbers in any of the types that detectors write, so that none is copied to be widened.
#pragma once

#include <cstddef>
#include <cstdint>
#include <iterator>

namespace talweg {

enum class NumberType : std::uint8_t { float64, float32, int16, uint16, uint8 };

constexpr NumberType type_of(const double* /*numbers*/) { return NumberType::float64; }
constexpr NumberType type_of(const float* /*numbers*/) { return NumberType::float32; }
constexpr NumberType type_of(const std::int16_t* /*numbers*/) { return NumberType::int16; }
constexpr NumberType type_of(const std::uint16_t* /*numbers*/) { return NumberType::uint16; }
constexpr NumberType type_of(const std::uint8_t* /*numbers*/) { return NumberType::uint8; }

/// Made from a vector, an array or a span, which must outlive it.
struct Numbers {
  Numbers() = default;
  template <class Range>
    requires requires(const Range& range) { type_of(std::data(range)); }
  Numbers(const Range& range)
      : data(std::data(range)), size(std::size(range)), type(type_of(std::data(range))) {}

  const void* data = nullptr;
  std::size_t size = 0;
  NumberType type = NumberType::float64;

  [[nodiscard]] bool empty() const { return size == 0; }

  /// Calls `function` with a pointer of the numbers' own type.
  template <class Function>
  auto visit(Function function) const {
    if (type == NumberType::float64) return function(static_cast<const double*>(data));
    if (type == NumberType::float32) return function(static_cast<const float*>(data));
    if (type == NumberType::int16) return function(static_cast<const std::int16_t*>(data));
    if (type == NumberType::uint16) return function(static_cast<const std::uint16_t*>(data));
    return function(static_cast<const std::uint8_t*>(data));
  }

  [[nodiscard]] std::size_t item_bytes() const {
    return visit([](const auto* numbers) { return sizeof(*numbers); });
  }
  [[nodiscard]] double operator[](std::size_t index) const {
    return visit([&](const auto* numbers) { return static_cast<double>(numbers[index]); });
  }
  [[nodiscard]] Numbers part(std::size_t first, std::size_t count) const {
    Numbers piece = *this;
    piece.data = static_cast<const char*>(data) + first * item_bytes();
    piece.size = count;
    return piece;
  }
};

}  // namespace talweg
