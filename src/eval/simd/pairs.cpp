// Arithmetic on unevaluated sums of two doubles, which hold about 31 digits (Dekker, 1971).
#include "eval/precise.hpp"
#include "eval/simd/lanes.hpp"
#include "kernel/number.hpp"

namespace talweg::TALWEG_TARGET {
namespace {

struct Pair {
  Lanes high;
  Lanes low;
};

HWY_INLINE Pair load_pair(PairedMemory memory, std::size_t place) {
  return {Lanes::load(memory.high + place * lane_count),
          Lanes::load(memory.low + place * lane_count)};
}

HWY_INLINE void store_pair(Pair value, PairedMemory memory, std::size_t place) {
  value.high.store(memory.high + place * lane_count);
  value.low.store(memory.low + place * lane_count);
}

// The correction to an infinite value is NaN, and is dropped.
HWY_INLINE Pair corrected(Lanes value, Lanes correction) {
  const Mask usable = is_finite(correction);
  const Lanes high = where(usable, value + correction, value);
  return {high, where(usable, correction - (high - value), Lanes(0))};
}

// Exactly what rounding took from a·b.
HWY_INLINE Lanes product_error(Lanes a, Lanes b) {
#if defined(__FMA__) || defined(__aarch64__)
  return fma(a, b, -(a * b));
#else
  return each([](double x, double y) { return ::fma(x, y, -(x * y)); }, a, b);
#endif
}

HWY_INLINE Pair operator-(Pair a) { return {-a.high, -a.low}; }

HWY_INLINE Pair operator+(Pair a, Pair b) {
  const Lanes sum = a.high + b.high;
  const Lanes from_b = sum - a.high;
  return corrected(sum, ((a.high - (sum - from_b)) + (b.high - from_b)) + (a.low + b.low));
}

HWY_INLINE Pair operator-(Pair a, Pair b) { return a + -b; }

HWY_INLINE Pair operator*(Pair a, Pair b) {
  const Lanes product = a.high * b.high;
  return corrected(product, fma(a.high, b.low, fma(a.low, b.high, product_error(a.high, b.high))));
}

HWY_INLINE Pair operator/(Pair a, Pair b) {
  const Lanes quotient = a.high / b.high;
  return corrected(quotient, (a - b * Pair{quotient, Lanes(0)}).high / b.high);
}

HWY_INLINE Pair fma(Pair a, Pair b, Pair c) { return a * b + c; }

// A lane at a time. A uniform value's lanes are all alike, and are computed once.
HWY_NOINLINE Pair apply(Op op, Pair a, Pair b, Pair c) {
  HWY_ALIGN double high[3 * lane_count];
  HWY_ALIGN double low[3 * lane_count];
  store_pair(a, {high, low}, 0);
  store_pair(b, {high, low}, 1);
  store_pair(c, {high, low}, 2);
  long double operands[3] = {};
  long double value = 0;
  for (std::size_t lane = 0; lane < lane_count; ++lane) {
    bool changed = lane == 0;
    for (std::size_t k = 0; k < 3; ++k) {
      const long double operand =
          static_cast<long double>(high[k * lane_count + lane]) + low[k * lane_count + lane];
      changed = changed || operand != operands[k];
      operands[k] = operand;
    }
    if (changed) value = extended_value_of(op, operands[0], operands[1], operands[2]);
    high[lane] = static_cast<double>(value);
    low[lane] = static_cast<double>(value - high[lane]);
  }
  return corrected(Lanes::load(high), Lanes::load(low));
}

HWY_INLINE Pair exp(Pair a) { return apply(Op::exp, a, a, a); }

HWY_INLINE Pair compute_pair(Opcode opcode, Pair a, Pair b, Pair c) {
  switch (opcode) {
    case Opcode::add:
      return a + b;
    case Opcode::subtract:
      return a - b;
    case Opcode::multiply:
      return a * b;
    case Opcode::divide:
      return a / b;
    case Opcode::negate:
      return -a;
    case Opcode::square:
      return a * a;
#define TALWEG_CASE(name, arity, value) \
  case Opcode::name:                    \
    return value;
      TALWEG_FUSED_OPERATIONS(TALWEG_CASE)
#undef TALWEG_CASE
    default:
      return apply(static_cast<Op>(opcode), a, b, c);
  }
}

void run_pairs(const Instruction* instructions, std::size_t count, PairedMemory memory,
               std::size_t vectors) {
  for (const Instruction* next = instructions; next != instructions + count; ++next) {
    const int fixed = next->uniform_operands | (7 << arity_of(next->opcode));
    for (std::size_t vector = 0; vector < vectors; ++vector) {
      const auto operand = [&](int k) {
        return load_pair(memory, next->in[k] + ((fixed >> k & 1) != 0 ? 0 : vector));
      };
      store_pair(compute_pair(next->opcode, operand(0), operand(1), operand(2)), memory,
                 next->out + vector);
    }
  }
}

void add_products(PairedMemory memory, Place a, Place b, std::size_t rows, Place total) {
  Pair sum = load_pair(memory, total);
  for (std::size_t vector = 0; vector * lane_count < rows; ++vector) {
    const Pair product = load_pair(memory, a + vector) * load_pair(memory, b + vector);
    const Mask wanted = Mask::first(rows - vector * lane_count);
    sum = sum + Pair{where(wanted, product.high, Lanes(0)), where(wanted, product.low, Lanes(0))};
  }
  store_pair(sum, memory, total);
}

}  // namespace

const PairKernels& pair_kernels() {
  static constexpr PairKernels table = {run_pairs, add_products};
  return table;
}

}  // namespace talweg::TALWEG_TARGET
