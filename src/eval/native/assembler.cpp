// Giving the steps of each loop their registers, and writing their instructions with Xbyak.
#include "eval/native/assembler.hpp"

#if defined(__x86_64__)
#define XBYAK_NO_OP_NAMES
#include <xbyak/xbyak.h>

#include <algorithm>
#include <cassert>
#include <cstddef>
#include <limits>
#include <optional>
#include <utility>

#include "eval/executor.hpp"
#include "eval/vectors.hpp"

namespace talweg::native {
namespace {

using Xbyak::Operand;
using Xbyak::Xmm;

// The general registers. Only the first lasts through a call.
constexpr Xbyak::Reg64 the_block(Operand::RBX);
constexpr Xbyak::Reg64 memory_start(Operand::RSI);
constexpr Xbyak::Reg64 constants_start(Operand::R8);
// In bytes: the vector in hand, and the end of the block. `memory_row` is `memory_start + row`.
constexpr Xbyak::Reg64 row_offset(Operand::RCX);
constexpr Xbyak::Reg64 end_offset(Operand::RDX);
constexpr Xbyak::Reg64 memory_row(Operand::RDI);
constexpr Xbyak::Reg64 source_list(Operand::R9);

// One loop. Accumulators and the most used invariants keep their registers throughout. Of the
// other values, the one whose next use is furthest gives way (Belady, 1966).
class LoopWriter {
 public:
  LoopWriter(Xbyak::CodeGenerator& code, const Listing& listing, const Loop& loop)
      : code_(code),
        listing_(listing),
        steps_(loop.steps),
        accumulators_(static_cast<int>(std::ranges::count_if(steps_, &Step::accumulates))),
        values_(steps_.size()),
        next_uses_(steps_.size()) {
    int live = 0;
    for (auto index = static_cast<int>(steps_.size()); index-- > 0;) {
      if (!is_written(index)) continue;
      const Step& step = steps_[index];
      live -= step.has_value() ? 1 : 0;
      for (int k = 0; k < step.arity; ++k) next_uses_[index][k] = values_[step.in[k]].next_use;
      for (const int operand : step.operands()) {
        Value& value = values_[operand];
        live += value.uses++ == 0 && !steps_[operand].is_in_memory() ? 1 : 0;
        value.next_use = index;
      }
      most_live_ = std::max(most_live_, live);
    }
  }

  /// In vectors, for the values that have to leave their registers.
  [[nodiscard]] int stack_room() const { return most_live_ + 1; }

  void write() {
    if (std::ranges::all_of(steps_, &Step::has_value)) return;
    pin_registers();
    code_.mov(memory_row, memory_start);
    code_.xor_(row_offset.cvt32(), row_offset.cvt32());
    const void* const again = code_.getCurr();
    for (int index = 0; index < std::ssize(steps_); ++index) {
      if (is_written(index)) write_step(index);
    }
    code_.add(memory_row, vector_bytes());
    code_.add(row_offset, vector_bytes());
    code_.cmp(row_offset, end_offset);
    code_.jb(again);
    for (int index = 0; index < std::ssize(steps_); ++index) {
      if (!steps_[index].accumulates()) continue;
      const Xmm sum = vector(values_[index].in_register);
      const Xbyak::Address total = vector_at(memory_start, steps_[index].detail);
      code_.vaddpd(sum, sum, total);
      code_.vmovapd(total, sum);
    }
  }

 private:
  static constexpr int none = -1;
  static constexpr int no_use = std::numeric_limits<int>::max();
  // Room for a result, and for operands that come from memory.
  static constexpr int operand_registers = 5;

  struct Value {
    int uses = 0;
    int next_use = no_use;
    int in_register = none;
    // Where a computed value has a copy.
    int on_stack = none;
    std::optional<Place> in_slot;
  };

  struct Register {
    int value = none;
    bool is_pinned = false;
    // By the step in hand.
    bool is_needed = false;
  };

  [[nodiscard]] std::uint32_t vector_bytes() const { return listing_.lanes * sizeof(double); }
  [[nodiscard]] Xmm vector(int number) const {
    return {listing_.has_avx512() ? Operand::ZMM : Operand::YMM, number};
  }
  [[nodiscard]] Xbyak::Address vector_at(const Xbyak::Reg64& start, std::size_t index) const {
    return code_.ptr[start + index * vector_bytes()];
  }
  [[nodiscard]] bool is_written(int index) const {
    return !steps_[index].is_in_memory() && (values_[index].uses > 0 || !steps_[index].has_value());
  }
  [[nodiscard]] bool is_held(int value) const { return values_[value].in_register != none; }
  [[nodiscard]] bool is_spent(int value) const {
    return is_held(value) && values_[value].next_use == no_use &&
           !registers_[values_[value].in_register].is_pinned;
  }

  void pin_registers() {
    std::vector<int> invariants;
    for (int index = 0; index < std::ssize(steps_); ++index) {
      if (steps_[index].is_invariant() && values_[index].uses > 0) invariants.push_back(index);
      if (!steps_[index].accumulates()) continue;
      const Xmm sum = take_register(index);
      code_.vxorpd(sum, sum, sum);
    }
    std::ranges::stable_sort(invariants, std::greater(), [&](int k) { return values_[k].uses; });
    const int spare = listing_.registers() - accumulators_ - most_live_ - operand_registers;
    invariants.resize(std::clamp<std::ptrdiff_t>(spare, 0, std::ssize(invariants)));
    for (const int index : invariants) held(index);
    for (Register& each : registers_) each = {each.value, each.value != none};
  }

  // The value, wherever it lies. The reference lasts until the next call.
  const Operand& operand(int value) {
    if (is_held(value)) return register_operand_ = vector(values_[value].in_register);
    return memory_operand_.emplace(address_of(value));
  }

  Xbyak::Address address_of(int value) {
    const Step& step = steps_[value];
    const Xbyak::Reg64& start = code_.rax;
    switch (step.kind) {
      case Step::uniform:
        return vector_at(memory_start, step.detail);
      case Step::constant:
        return vector_at(constants_start, step.detail);
      case Step::slot:
        return vector_at(memory_row, step.detail);
      case Step::source:
        code_.mov(start, code_.ptr[source_list + step.detail * sizeof(double*)]);
        return code_.ptr[start + row_offset];
      case Step::presence:
        code_.mov(start, code_.ptr[the_block + offsetof(Block, presence)]);
        return code_.ptr[start + row_offset];
      default:
        const Value& copies = values_[value];
        assert(copies.in_slot || copies.on_stack != none);
        return copies.in_slot ? vector_at(memory_row, *copies.in_slot)
                              : vector_at(code_.rsp, copies.on_stack);
    }
  }

  Xmm give_register(int number, int value) {
    registers_[number] = {.value = value, .is_needed = true};
    values_[value].in_register = number;
    return vector(number);
  }

  // A register that the step in hand does not read.
  Xmm take_register(int value) {
    const auto wait = [&](const Register& each) {
      if (each.is_pinned || each.is_needed) return -1;
      return each.value == none ? no_use : values_[each.value].next_use;
    };
    const auto chosen = std::ranges::max_element(registers_, {}, wait);
    assert(wait(*chosen) >= 0);
    if (chosen->value != none) evict(chosen->value);
    return give_register(static_cast<int>(chosen - registers_.begin()), value);
  }

  void evict(int index) {
    Value& value = values_[index];
    if (!steps_[index].is_in_memory() && !value.in_slot && value.on_stack == none) {
      value.on_stack = static_cast<int>(std::ranges::find(stack_, 0) - stack_.begin());
      stack_.resize(std::max<std::size_t>(stack_.size(), value.on_stack + 1));
      stack_[value.on_stack] = 1;
      assert(value.on_stack < stack_room());
      code_.vmovapd(address_of(index), vector(value.in_register));
    }
    value.in_register = none;
  }

  Xmm held(int value) {
    if (is_held(value)) return vector(values_[value].in_register);
    const Xmm loaded = take_register(value);
    code_.vmovupd(loaded, address_of(value));
    return loaded;
  }

  // For the result of a step, from an instruction that reads all its operands before it writes.
  Xmm result_of(int index) {
    for (const int value : steps_[index].operands()) {
      if (is_spent(value)) return give_register(values_[value].in_register, index);
    }
    return take_register(index);
  }

  // The same, for an instruction that writes over the operand `value`.
  Xmm result_over(int index, int value) {
    if (is_spent(value)) return give_register(values_[value].in_register, index);
    const Xmm copy = take_register(index);
    code_.vmovupd(copy, operand(value));
    return copy;
  }

  void write_step(int index) {
    const Step& step = steps_[index];
    for (int k = 0; k < step.arity; ++k) {
      Value& value = values_[step.in[k]];
      value.next_use = next_uses_[index][k];
      if (value.in_register != none) registers_[value.in_register].is_needed = true;
    }
    for (const int value : step.operands()) {
      if (!steps_[value].is_invariant() && values_[value].next_use != no_use) held(value);
    }
    write_instructions(index);
    for (const int value : step.operands()) release(value);
    for (Register& each : registers_) each.is_needed = false;
  }

  void release(int index) {
    Value& value = values_[index];
    if (value.next_use != no_use) return;
    if (value.on_stack != none) stack_[std::exchange(value.on_stack, none)] = 0;
    if (!is_spent(index)) return;
    Register& last = registers_[std::exchange(value.in_register, none)];
    if (last.value == index) last.value = none;
  }

  void write_instructions(int index) {
    const Step& step = steps_[index];
    auto [a, b, c, d] = step.in;
    if (step.kind == Step::store) {
      code_.vmovapd(vector_at(memory_row, step.detail), held(a));
      values_[a].in_slot = step.detail;
    } else if (step.kind == Step::add_up) {
      const Xmm sum = held(index);
      code_.vaddpd(sum, sum, operand(a));
    } else if (step.kind == Step::add_up_product) {
      if (!is_held(a)) std::swap(a, b);
      const Xmm first = held(a);
      code_.vfmadd231pd(held(index), first, operand(b));
    } else if (step.kind == Step::select) {
      write_selection(index);
    } else if (step.kind == Step::look_up) {
      const Xmm low = held(b);
      const Xmm entry = result_over(index, a);
      code_.vpermi2pd(entry, low, operand(c));
    } else if (step.arity == 3) {
      write_fused(index);
    } else {
      if (step.kind >= Step::add && step.kind <= Step::bitwise_xor && !is_held(a)) std::swap(a, b);
      const Xmm first = held(a);
      const Xmm result = result_of(index);
      write_plain(step, result, first, step.arity == 2 ? operand(b) : first);
    }
  }

  void write_plain(const Step& step, const Xmm& result, const Xmm& a, const Operand& b) {
    constexpr int downward_in_silence = 9;
    switch (step.kind) {
      case Step::sqrt:
        return code_.vsqrtpd(result, a);
      case Step::floor:
        return listing_.has_avx512() ? code_.vrndscalepd(result, a, downward_in_silence)
                                     : code_.vroundpd(result, a, downward_in_silence);
      case Step::shift_left:
        return code_.vpsllq(result, a, step.detail);
      case Step::shift_right:
        return code_.vpsrlq(result, a, step.detail);
      case Step::add:
        return code_.vaddpd(result, a, b);
      case Step::multiply:
        return code_.vmulpd(result, a, b);
      case Step::bitwise_and:
        return code_.vandpd(result, a, b);
      case Step::bitwise_xor:
        return code_.vxorpd(result, a, b);
      case Step::subtract:
        return code_.vsubpd(result, a, b);
      case Step::divide:
        return code_.vdivpd(result, a, b);
      case Step::min:
        return code_.vminpd(result, a, b);
      case Step::max:
        return code_.vmaxpd(result, a, b);
      case Step::subtract_bits:
        return code_.vpsubq(result, a, b);
      default:
        assert(step.kind == Step::scale);
        return code_.vscalefpd(result, a, b);
    }
  }

  // The three forms of each instruction differ in which operand they write over, and which they can
  // take from memory.
  void write_fused(int index) {
    using Code = Xbyak::CodeGenerator;
    using Form = void (Code::*)(const Xmm&, const Xmm&, const Operand&);
    static constexpr Form forms[][3] = {
        {&Code::vfmadd132pd, &Code::vfmadd213pd, &Code::vfmadd231pd},
        {&Code::vfmsub132pd, &Code::vfmsub213pd, &Code::vfmsub231pd},
        {&Code::vfnmadd132pd, &Code::vfnmadd213pd, &Code::vfnmadd231pd}};
    const auto write = [&](int form, int overwritten, int in_register, int anywhere) {
      const Xmm second = held(in_register);
      const Xmm result = result_over(index, overwritten);
      (code_.*forms[steps_[index].kind - Step::multiply_add][form])(result, second,
                                                                    operand(anywhere));
    };
    auto [a, b, c, unused] = steps_[index].in;
    if (is_spent(b) || !is_held(a)) std::swap(a, b);
    if (is_spent(c) || !is_spent(a)) return write(2, c, a, b);
    return is_held(b) || !is_held(c) ? write(1, a, b, c) : write(0, a, c, b);
  }

  void write_selection(int index) {
    const Step& step = steps_[index];
    const auto [a, b, yes, no] = step.in;
    const Xmm left = held(a);
    const Xmm otherwise = held(no);
    const Xmm result = take_register(index);
    if (listing_.has_avx512()) {
      code_.vcmppd(code_.k1, left, operand(b), step.detail);
      code_.vblendmpd(result | code_.k1, otherwise, operand(yes));
    } else {
      code_.vcmppd(result, left, operand(b), step.detail);
      code_.vblendvpd(result, otherwise, operand(yes), result);
    }
  }

  Xbyak::CodeGenerator& code_;
  const Listing& listing_;
  std::span<const Step> steps_;
  int accumulators_;
  std::vector<Value> values_;
  /// For each step, where each operand is used again.
  std::vector<std::array<int, 4>> next_uses_;
  int most_live_ = 0;
  std::vector<Register> registers_ = std::vector<Register>(listing_.registers());
  /// Whether each vector of the stack is in use.
  std::vector<char> stack_;
  Xmm register_operand_;
  std::optional<Xbyak::Address> memory_operand_;
};

struct Interpreted {
  const Executor* interpreter;
  std::vector<Instruction> instructions;
};

void interpret(const Block* block, const Interpreted* run) noexcept {
  run->interpreter->run(run->instructions.data(), run->instructions.size(), block->memory,
                        block->vectors, false);
}

std::size_t most_bytes(const Listing& listing) {
  // A step's loads, evictions and instructions; and the frame, or a call and a loop's control.
  constexpr std::size_t of_step = 160;
  constexpr std::size_t of_loop = 128;
  std::size_t bytes = of_loop;
  for (const Loop& loop : listing.loops) bytes += of_loop + of_step * loop.steps.size();
  return bytes;
}

// A function of the System V convention.
class Function final : public Assembled, Xbyak::CodeGenerator {
 public:
  explicit Function(const Listing& listing)
      : CodeGenerator(most_bytes(listing), Xbyak::DontSetProtectRWE),
        constants_(listing.constants.size()) {
    std::ranges::copy(listing.constants, constants_.data());
    std::vector<LoopWriter> writers;
    writers.reserve(listing.loops.size());
    interpreted_.reserve(listing.loops.size());
    for (const Loop& loop : listing.loops) {
      writers.emplace_back(static_cast<CodeGenerator&>(*this), listing, loop);
    }
    const auto vector_bytes = static_cast<int>(listing.lanes * sizeof(double));
    open_frame(vector_bytes *
               std::ranges::max_element(writers, {}, &LoopWriter::stack_room)->stack_room());
    for (std::size_t k = 0; k < writers.size(); ++k) {
      const std::span<const Instruction> costly = listing.loops[k].interpreted;
      if (!costly.empty()) call_interpreter(listing, costly);
      if (!costly.empty() || k == 0) read_block(vector_bytes);
      writers[k].write();
    }
    close_frame();
    if (setProtectModeRE(false)) entry = getCode<NativeCode>();
  }

 private:
  void open_frame(int bytes) {
    constexpr int alignment = 64;
    endbr64();
    push(rbp);
    mov(rbp, rsp);
    push(the_block);
    sub(rsp, bytes);
    and_(rsp, -alignment);
    mov(the_block, rdi);
  }

  void close_frame() {
    vzeroupper();
    mov(the_block, ptr[rbp - sizeof(void*)]);
    leave();
    ret();
  }

  void read_block(int vector_bytes) {
    mov(memory_start, ptr[the_block + offsetof(Block, memory)]);
    mov(source_list, ptr[the_block + offsetof(Block, sources)]);
    imul(end_offset, ptr[the_block + offsetof(Block, vectors)], vector_bytes);
    mov(constants_start, reinterpret_cast<std::uintptr_t>(constants_.data()));
  }

  void call_interpreter(const Listing& listing, std::span<const Instruction> instructions) {
    interpreted_.push_back({listing.has_avx512() ? &avx512::interpreter() : &avx2::interpreter(),
                            {instructions.begin(), instructions.end()}});
    vzeroupper();
    mov(rdi, the_block);
    mov(rsi, reinterpret_cast<std::uintptr_t>(&interpreted_.back()));
    mov(rax, reinterpret_cast<std::uintptr_t>(&interpret));
    call(rax);
  }

  AlignedDoubles constants_;
  std::vector<Interpreted> interpreted_;
};

}  // namespace

std::unique_ptr<Assembled> assemble(const Listing& listing) {
  try {
    std::unique_ptr<Assembled> function = std::make_unique<Function>(listing);
    return function->entry != nullptr ? std::move(function) : nullptr;
  } catch (const Xbyak::Error& error) {
    if (static_cast<int>(error) != Xbyak::ERR_CANT_ALLOC) throw;
    return nullptr;
  }
}

}  // namespace talweg::native

#else

std::unique_ptr<talweg::native::Assembled> talweg::native::assemble(const Listing& /*listing*/) {
  return nullptr;
}

#endif
