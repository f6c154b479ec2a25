// Dividing a pass into loops, and deciding which values must be written to their slots.
#include "eval/native/listing.hpp"

#include <algorithm>
#include <optional>

#include "eval/native/recorded.hpp"
#include "kernel/triangle.hpp"

namespace talweg::native {
namespace {

// Longer loops would not stay in the processor's cache of decoded instructions.
constexpr std::size_t most_loop_instructions = 256;
// The registers that accumulators must leave to a loop that computes, and to one that only folds.
constexpr int computing_registers = 6;
constexpr int folding_registers = 4;

// Whether `Recorded` has the words of an operation's value.
constexpr bool is_recordable(Opcode opcode) {
  using enum Opcode;
  constexpr Opcode listed[] = {add,     subtract, multiply, divide, negate, square, less,
                               at_most, equal,    unequal,  both,   either, where,  min,
                               max,     abs,      sign,     floor,  sqrt,   norm,   exp,
                               expm1,   log,      log1p,    atan,   tanh};
  return opcode >= copy || std::ranges::count(listed, opcode) > 0;
}

// Such a function is a long chain of steps that wait for one another. A processor overlaps the
// chains of several vectors only if it can see them at once, so the loop ends there.
constexpr bool is_long(Opcode opcode) {
  return (opcode >= Opcode::exp && opcode < Opcode::copy) || opcode == Opcode::exp_of_product;
}

template <class N>
N recorded_value(Opcode opcode, N a, N b, N c) {
#define TALWEG_CASE(name, arity, symbol, value, ...) \
  if constexpr (is_recordable(Opcode::name)) {       \
    if (opcode == Opcode::name) return value;        \
  }
#define TALWEG_FUSED_CASE(name, arity, value) TALWEG_CASE(name, arity, , value, )
  TALWEG_OPERATIONS(TALWEG_CASE)  // NOLINT(misc-redundant-expression)
  TALWEG_FUSED_OPERATIONS(TALWEG_FUSED_CASE)
#undef TALWEG_CASE
#undef TALWEG_FUSED_CASE
  return a;
}

// A slot, or the product of two, that is added up over the block.
struct Accumulation {
  Place total;
  Place first;
  std::optional<Place> second;
};

// Neighbours in this order share their columns, so a few loads serve the products of a loop.
void add_products(const Program& program, Products products, std::size_t band,
                  std::vector<Accumulation>& sums) {
  const std::size_t columns = program.fold_factors.size();
  const Place totals = program.slot(program.slots);
  const auto add = [&](std::size_t entry, std::size_t i, std::size_t j) {
    sums.push_back({static_cast<Place>(totals + entry), program.slot(i), program.slot(j)});
  };
  for (std::size_t j = 0; products == Products::edges && j < columns; ++j) {
    add(2 * j, j, j);
    if (j + 1 < columns) add(2 * j + 1, j, columns - 1);
  }
  for (std::size_t top = 0; products == Products::all && top < columns; top += band) {
    for (std::size_t j = top; j < columns; ++j) {
      for (std::size_t i = top; i < top + band && i <= j; ++i) add(packed(i, j), i, j);
    }
  }
}

class Lister {
 public:
  Lister(std::span<const Transfer> loads, std::span<const Instruction> instructions,
         std::size_t lanes)
      : loads_(loads), instructions_(instructions), listing_{.lanes = lanes} {
    for (const Transfer& load : loads) note_write(load.place);
    for (std::size_t at = 0; at < instructions.size(); ++at) {
      const Instruction& instruction = instructions[at];
      for (int k = 0; k < arity_of(instruction.opcode); ++k) note_read(instruction.in[k], at);
      note_write(instruction.out);
    }
  }

  /// Says that the last value of a place must be left there.
  void keep(Place place) { note_read(place, instructions_.size() + 1); }
  /// Says that it is to be zero in the rows that are absent.
  void mask(Place place) { writes_[last_write_.at(place)].is_masked = true; }

  Listing list(std::span<const Accumulation> sums) {
    const bool fuses = std::ssize(sums) <= listing_.registers() - computing_registers;
    for (const Accumulation& sum : sums) {
      for (const Place place : {sum.first, sum.second.value_or(sum.first)})
        note_read(place, instructions_.size() + (fuses ? 0 : 1));
    }
    Recorded::listing = &listing_;
    list_instructions();
    const std::size_t most = listing_.registers() - folding_registers;
    const std::size_t loops = (sums.size() + most - 1) / most;
    for (std::size_t k = 0; k < loops; ++k) {
      if (!fuses) begin_loop({});
      for (std::size_t at = sums.size() * k / loops; at < sums.size() * (k + 1) / loops; ++at)
        accumulate(sums[at]);
    }
    Recorded::listing = nullptr;
    return std::move(listing_);
  }

 private:
  // Of each load, and then of each instruction.
  struct Write {
    // The number of an instruction. Past the last come the fused sums, and then all else.
    std::size_t last_reader = 0;
    bool is_masked = false;
  };

  void note_write(Place place) {
    last_write_[place] = writes_.size();
    writes_.emplace_back();
  }

  void note_read(Place place, std::size_t reader) {
    const auto found = last_write_.find(place);
    if (found == last_write_.end()) return;
    std::size_t& last = writes_[found->second].last_reader;
    last = std::max(last, reader);
  }

  // Runs of instructions that can be recorded, with those that cannot between them.
  void list_instructions() {
    const std::size_t count = instructions_.size();
    const auto end_of_run = [&](std::size_t at, bool recordable, std::size_t most) {
      while (at < most && is_recordable(instructions_[at].opcode) == recordable) ++at;
      return at;
    };
    for (std::size_t first = 0, begin = 0;; begin = end_of_run(first, false, count)) {
      std::size_t end = end_of_run(begin, true, std::min(count, begin + most_loop_instructions));
      for (std::size_t at = begin; at < end; ++at) {
        if (is_long(instructions_[at].opcode)) end = at + 1;
      }
      begin_loop(instructions_.subspan(first, begin - first));
      next_loops_reader_ = end < count ? end : count + 1;
      for (std::size_t k = 0; listing_.loops.size() == 1 && k < loads_.size(); ++k)
        define(k, loads_[k].place, record(Step::source, {}, k));
      for (std::size_t at = first; at < end; ++at) {
        const Instruction& instruction = instructions_[at];
        const std::size_t write = loads_.size() + at;
        if (at >= begin) {
          define(write, instruction.out, compute(instruction));
        } else if (writes_[write].is_masked) {
          define(write, instruction.out, value_in(instruction.out));
        }
      }
      if (end == count) return;
      first = end;
    }
  }

  void begin_loop(std::span<const Instruction> interpreted) {
    listing_.loops.push_back({.interpreted = interpreted});
    values_.clear();
    presence_.reset();
  }

  Recorded value_in(Place slot) {
    const auto [known, added] = values_.try_emplace(slot);
    if (added) known->second = record(Step::slot, {}, slot);
    return known->second;
  }

  Recorded compute(const Instruction& instruction) {
    std::array<Recorded, 3> in;
    for (int k = 0; k < arity_of(instruction.opcode); ++k) {
      in[k] = (instruction.uniform_operands >> k & 1) != 0
                  ? record_invariant(Step::uniform, instruction.in[k])
                  : value_in(instruction.in[k]);
    }
    return recorded_value(instruction.opcode, in[0], in[1], in[2]);
  }

  // What is computed from a masked value is wrong only in the absent rows.
  void define(std::size_t write, Place place, Recorded value) {
    if (writes_[write].is_masked) {
      if (!presence_)
        presence_ = where(record(Step::presence, {}) < Recorded(0), Recorded(0), with_bits(~0ULL));
      value = record(Step::bitwise_and, {value, *presence_});
    }
    values_[place] = value;
    if (writes_[write].last_reader >= next_loops_reader_) record(Step::store, {value}, place);
  }

  void accumulate(const Accumulation& sum) {
    if (sum.second) {
      record(Step::add_up_product, {value_in(sum.first), value_in(*sum.second)}, sum.total);
    } else {
      record(Step::add_up, {value_in(sum.first)}, sum.total);
    }
  }

  std::span<const Transfer> loads_;
  std::span<const Instruction> instructions_;
  Listing listing_;
  std::vector<Write> writes_;
  std::unordered_map<Place, std::size_t> last_write_;

  // Of the loop in hand.
  std::unordered_map<Place, Recorded> values_;
  std::optional<Recorded> presence_;
  std::size_t next_loops_reader_ = 0;
};

}  // namespace

Listing list_pass(const Program& program, const Pass& pass, NativeForm form, std::size_t lanes) {
  Lister lister(pass.loads, pass.instructions, lanes);
  for (const Transfer& store : pass.stores) lister.keep(store.place);
  std::vector<Accumulation> sums;
  for (const RowSum& sum : pass.sums) {
    sums.push_back({sum.total, sum.term});
    if (form.masked) lister.mask(sum.term);
  }
  const std::size_t columns = pass.folds ? program.fold_factors.size() : 0;
  for (std::size_t j = 0; j < columns; ++j) {
    if (form.products == Products::none || j + 1 == columns) lister.keep(program.slot(j));
    if (form.masked) lister.mask(program.slot(j));
  }
  add_products(program, form.products, lanes == 8 ? 4 : 3, sums);
  return lister.list(sums);
}

Listing list_uniform(const Stage& stage, std::size_t lanes) {
  Lister lister({}, stage.uniform, lanes);
  for (const Instruction& instruction : stage.uniform) lister.keep(instruction.out);
  return lister.list({});
}

}  // namespace talweg::native
