// The block interpreter: one tight loop for each operation and each pattern of uniform operands.
#include <utility>

#include "eval/executor.hpp"
#include "eval/kernels.hpp"
#include "eval/simd/lanes.hpp"
#include "expr/operations.hpp"

namespace talweg::TALWEG_TARGET {
namespace {

template <Opcode opcode>
HWY_INLINE Lanes compute(Lanes a, Lanes b, Lanes c) {
#define TALWEG_CASE(name, arity, symbol, value, ...) \
  if constexpr (opcode == Opcode::name) return value;
#define TALWEG_FUSED_CASE(name, arity, value) TALWEG_CASE(name, arity, , value, )
  using N = Lanes;
  TALWEG_OPERATIONS(TALWEG_CASE)  // NOLINT(misc-redundant-expression)
  TALWEG_FUSED_OPERATIONS(TALWEG_FUSED_CASE)
#undef TALWEG_CASE
#undef TALWEG_FUSED_CASE
}

// Cheap operations get a loop for each pattern. The others share one, which steps by 0 or 1 vector.
constexpr bool is_cheap(Opcode opcode) {
  return opcode <= Opcode::square || opcode >= Opcode::copy;
}

template <Opcode opcode, int pattern>
void loop(const Instruction& instruction, double* memory, std::size_t vectors) {
  const int uniform = is_cheap(opcode) ? pattern : instruction.uniform_operands;
  const double* a = memory + instruction.in[0] * lane_count;
  const double* b = memory + instruction.in[1] * lane_count;
  const double* c = memory + instruction.in[2] * lane_count;
  double* out = memory + instruction.out * lane_count;
  const Lanes first_a = Lanes::load(a);
  const Lanes first_b = Lanes::load(b);
  const Lanes first_c = Lanes::load(c);
  const auto step = [&](std::size_t at) {
    compute<opcode>((uniform & 1) != 0 ? first_a : Lanes::load(a + at),
                    (uniform & 2) != 0 || arity_of(opcode) < 2 ? first_b : Lanes::load(b + at),
                    (uniform & 4) != 0 || arity_of(opcode) < 3 ? first_c : Lanes::load(c + at))
        .store(out + at);
  };
  std::size_t at = 0;
  do {
    step(at);
    at += lane_count;
  } while (at < vectors * lane_count);
}

using Loop = void (*)(const Instruction&, double*, std::size_t);
constexpr int patterns = 8;

template <int entry>
constexpr Loop loop_at() {
  constexpr auto opcode = static_cast<Opcode>(entry / patterns);
  return loop < opcode, is_cheap(opcode) ? entry % (1 << arity_of(opcode)) : 0 > ;
}

template <int... entries>
struct LoopTable {
  static constexpr Loop loops[] = {loop_at<entries>()...};
};
template <int... entries>
LoopTable<entries...> table_of(std::integer_sequence<int, entries...>);
using Loops = decltype(table_of(
    std::make_integer_sequence<int, static_cast<int>(Opcode::count) * patterns>()));

HWY_INLINE Lanes product_or_zero(Lanes a, Lanes b) {
  return where(a == Lanes(0) || b == Lanes(0), Lanes(0), a * b);
}

// Returns false for an instruction that has no product or quotient in it.
bool run_where_zero_wins(const Instruction& instruction, double* memory, std::size_t vectors) {
  for (std::size_t vector = 0; vector < vectors; ++vector) {
    const auto operand = [&](int k) {
      const bool fixed =
          (instruction.uniform_operands >> k & 1) != 0 || k >= arity_of(instruction.opcode);
      return Lanes::load(memory + (instruction.in[k] + (fixed ? 0 : vector)) * lane_count);
    };
    const Lanes a = operand(0);
    const Lanes b = operand(1);
    const Lanes c = operand(2);
    Lanes result = product_or_zero(a, b);
    switch (instruction.opcode) {
      case Opcode::multiply:
        break;
      case Opcode::divide:
        result = where(a == Lanes(0), a, a / b);
        break;
      case Opcode::multiply_add:
        result = result + c;
        break;
      case Opcode::multiply_subtract:
        result = result - c;
        break;
      case Opcode::subtract_product:
        result = c - result;
        break;
      case Opcode::multiply_twice:
        result = product_or_zero(result, c);
        break;
      case Opcode::scaled_difference:
        result = product_or_zero(a - b, c);
        break;
      default:
        return false;
    }
    result.store(memory + (instruction.out + vector) * lane_count);
  }
  return true;
}

class Interpreter final : public Executor {
 public:
  constexpr Interpreter() : Executor(lane_count) {}

  void run(const Instruction* instructions, std::size_t count, double* memory, std::size_t vectors,
           bool zero_wins) const override {
    for (const Instruction* next = instructions; next != instructions + count; ++next) {
      if (zero_wins && run_where_zero_wins(*next, memory, vectors)) continue;
      const int entry = static_cast<int>(next->opcode) * patterns + next->uniform_operands;
      Loops::loops[entry](*next, memory, vectors);
    }
  }
};

void load(double* slot, const double* source, std::ptrdiff_t stride, std::size_t count) {
  std::size_t row = 0;
  if (stride == 1) {
    for (; row + lane_count <= count; row += lane_count)
      Lanes::load_unaligned(source + row).store(slot + row);
#if defined(__AVX2__)
    if (row == count) return;
    const Mask inside = Mask::first(count - row);
    where(inside, hn::MaskedLoad(inside.raw, tag, source + row), Lanes(source[count - 1]))
        .store(slot + row);
    return;
#endif
  }
  for (; row < count; ++row) slot[row] = source[static_cast<std::ptrdiff_t>(row) * stride];
  for (; row % lane_count != 0; ++row) slot[row] = slot[count - 1];
}

void scatter(const double* slot, double* target, std::ptrdiff_t stride, std::size_t count) {
  std::size_t row = 0;
  if (stride == 1) {
    for (; row + lane_count <= count; row += lane_count)
      (Lanes::load_unaligned(target + row) + Lanes::load(slot + row)).store_unaligned(target + row);
  }
  for (; row < count; ++row) target[static_cast<std::ptrdiff_t>(row) * stride] += slot[row];
}

void broadcast(double* vector, double value) { Lanes(value).store(vector); }

}  // namespace

const Executor& interpreter() {
  static constexpr Interpreter executor;
  return executor;
}

const Transfers& transfers() {
  static constexpr Transfers table = {load, scatter, broadcast};
  return table;
}

}  // namespace talweg::TALWEG_TARGET
