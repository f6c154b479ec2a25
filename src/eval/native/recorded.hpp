// A number type whose arithmetic is written down as steps. The table of operations runs on it, so
// native code has no definitions of its own.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <initializer_list>

#include "eval/elementary.hpp"
#include "eval/native/listing.hpp"
#include "kernel/number.hpp"

namespace talweg::native {

/// A step of the last loop of `listing`.
struct Recorded {
  static inline thread_local Listing* listing = nullptr;

  Recorded() = default;
  explicit Recorded(double value);
  [[nodiscard]] static Recorded at(int index) {
    Recorded value;
    value.index = index;
    return value;
  }

  [[nodiscard]] const Step& step() const { return listing->loops.back().steps[index]; }

  int index = 0;
};

inline Recorded record(Step::Kind kind, std::initializer_list<Recorded> operands,
                       std::size_t detail = 0) {
  std::vector<Step>& steps = Recorded::listing->loops.back().steps;
  Step step = {.kind = kind, .detail = static_cast<std::uint32_t>(detail)};
  for (const Recorded operand : operands) step.in[step.arity++] = operand.index;
  steps.push_back(step);
  return Recorded::at(static_cast<int>(steps.size()) - 1);
}

/// Each has one step in a loop, so that it can stay in one register.
inline Recorded record_invariant(Step::Kind kind, std::size_t detail) {
  Loop& loop = Recorded::listing->loops.back();
  const auto [known, added] = loop.invariants.try_emplace(2 * detail + kind, loop.steps.size());
  if (added) record(kind, {}, detail);
  return Recorded::at(known->second);
}

/// The vector whose lanes are `numbers`, or all the one number.
inline Recorded record_constant(std::span<const double> numbers) {
  Listing& listing = *Recorded::listing;
  const auto bits = [](double number) { return std::bit_cast<std::uint64_t>(number); };
  const auto lies_at = [&](std::size_t first) {
    return bits(listing.constants[first]) == bits(numbers.front()) &&
           bits(listing.constants[first + listing.lanes - 1]) == bits(numbers.back());
  };
  std::size_t first = 0;
  while (first < listing.constants.size() && !lies_at(first)) first += listing.lanes;
  while (listing.constants.size() < first + listing.lanes)
    listing.constants.push_back(numbers[listing.constants.size() % numbers.size()]);
  return record_invariant(Step::constant, first / listing.lanes);
}

inline Recorded::Recorded(double value) : Recorded(record_constant({&value, 1})) {}

struct Comparison {
  /// The processor's numbers for these, each false where an operand is NaN.
  enum Predicate : std::uint8_t { equal = 0, less = 17, at_most = 18 };

  Predicate predicate;
  Recorded a;
  Recorded b;
};

inline Recorded operator+(Recorded a, Recorded b) { return record(Step::add, {a, b}); }
inline Recorded operator-(Recorded a, Recorded b) { return record(Step::subtract, {a, b}); }
inline Recorded operator*(Recorded a, Recorded b) { return record(Step::multiply, {a, b}); }
inline Recorded operator/(Recorded a, Recorded b) { return record(Step::divide, {a, b}); }
/// The detail marks it for `fma`.
inline Recorded operator-(Recorded a) { return record(Step::bitwise_xor, {a, Recorded(-0.0)}, 1); }
inline Comparison operator<(Recorded a, Recorded b) { return {Comparison::less, a, b}; }
inline Comparison operator>(Recorded a, Recorded b) { return b < a; }
inline Comparison operator<=(Recorded a, Recorded b) { return {Comparison::at_most, a, b}; }
inline Comparison operator==(Recorded a, Recorded b) { return {Comparison::equal, a, b}; }

inline Recorded where(Comparison test, Recorded yes, Recorded no) {
  return record(Step::select, {test.a, test.b, yes, no}, test.predicate);
}
inline Comparison operator&&(Comparison first, Comparison second) {
  return where(first, where(second, Recorded(1), Recorded(0)), Recorded(0)) == Recorded(1);
}
inline Comparison operator||(Comparison first, Comparison second) {
  return where(first, Recorded(1), where(second, Recorded(1), Recorded(0))) == Recorded(1);
}

inline Recorded with_bits(std::uint64_t bits) { return Recorded(std::bit_cast<double>(bits)); }
inline Recorded abs(Recorded a) { return record(Step::bitwise_and, {a, with_bits(~0ULL >> 1)}); }
inline Recorded sqrt(Recorded a) { return record(Step::sqrt, {a}); }
inline Recorded floor(Recorded a) { return record(Step::floor, {a}); }

inline Recorded fma(Recorded a, Recorded b, Recorded c) {
  const auto is_negation = [](Recorded value) {
    return value.step().kind == Step::bitwise_xor && value.step().detail != 0;
  };
  const auto negated = [](Recorded value) { return Recorded::at(value.step().in[0]); };
  if (is_negation(a)) return record(Step::subtract_product, {negated(a), b, c});
  if (is_negation(c)) return record(Step::multiply_subtract, {a, b, negated(c)});
  return record(Step::multiply_add, {a, b, c});
}

// The words of eval/elementary.hpp.
inline Recorded clamped(Recorded x, Recorded lower, Recorded upper) {
  return record(Step::min, {upper, record(Step::max, {lower, x})});
}
inline Recorded entry_at_last_bits(std::span<const double, 16> table, Recorded index) {
  return record(Step::look_up,
                {index, record_constant(table.first(8)), record_constant(table.last(8))});
}
inline Recorded times_two_to_floor(Recorded a, Recorded exponent) {
  return record(Step::scale, {a, exponent});
}
inline Recorded bits_and(Recorded a, Recorded b) { return record(Step::bitwise_and, {a, b}); }
inline Recorded bits_xor(Recorded a, Recorded b) { return record(Step::bitwise_xor, {a, b}); }
inline Recorded bits_shifted_left(Recorded a, int count) {
  return record(Step::shift_left, {a}, count);
}
inline Recorded bits_shifted_right(Recorded a, int count) {
  return record(Step::shift_right, {a}, count);
}
inline Recorded bits_subtracted(Recorded a, Recorded b) {
  return record(Step::subtract_bits, {a, b});
}
inline Recorded exp(Recorded x) {
  return Recorded::listing->has_avx512() ? elementary::exp_by_table(x)
                                         : elementary::exp_by_series(x);
}
inline Recorded expm1(Recorded x) { return elementary::expm1_of(x); }
inline Recorded tanh(Recorded x) { return elementary::tanh_of(x); }
inline Recorded log(Recorded x) { return elementary::log_plus(x, Recorded(0)); }
inline Recorded log1p(Recorded x) { return elementary::log1p_of(x); }
inline Recorded atan(Recorded x) { return elementary::atan_of(x); }

}  // namespace talweg::native
