// When a list of instructions is worth compiling, and keeping its code.
#include <array>
#include <atomic>
#include <cstdlib>
#include <string_view>

#include "core/fail.hpp"
#include "eval/native/assembler.hpp"

namespace talweg {

struct NativeCache {
  struct Entry {
    std::atomic<NativeCode> code = nullptr;
    /// In vectors.
    std::atomic<std::size_t> interpreted = 0;
    /// One thread compiles, and the others interpret meanwhile.
    std::atomic<bool> claimed = false;
    std::unique_ptr<native::Assembled> owner;
  };

  /// By instruction set, by whether it is masked, and by its products.
  std::array<std::array<std::array<Entry, 3>, 2>, 2> entries;
};

namespace {

NativePolicy requested_policy() {
  const char* variable = std::getenv("TALWEG_NATIVE");
  const std::string_view name = variable != nullptr ? variable : "";
  if (name == "never") return NativePolicy::never;
  if (name == "always") return NativePolicy::always;
  if (!name.empty()) fail("TALWEG_NATIVE is '{}'; it must be never or always", name);
  return NativePolicy::when_repaid;
}

std::atomic<NativePolicy>& chosen_policy() {
  static std::atomic<NativePolicy> policy = requested_policy();
  return policy;
}

// The unit is what native code saves on one instruction and one vector: about 0.15 ns.
bool is_repaid(std::size_t instructions, std::size_t vectors) {
  constexpr std::size_t cost_of_pages = 200'000;
  constexpr std::size_t cost_of_instruction = 4'000;
  return instructions * vectors > cost_of_pages + instructions * cost_of_instruction;
}

// `size` counts instructions, and `extent` the vectors of the machine's memory.
template <class List>
NativeCode cached_code(NativeCache& cache, NativeForm form, std::size_t lanes, std::size_t vectors,
                       std::size_t size, std::size_t extent, const List& list) {
  // Longer code is fetched from memory no faster than the interpreter runs.
  constexpr std::size_t most_instructions = 20'000;
  // An instruction's address is an offset of 31 bits.
  constexpr std::size_t most_vectors = 1 << 24;
  // What it costs the interpreter to begin an instruction.
  constexpr std::size_t vectors_in_dispatch = 8;
  constexpr auto relaxed = std::memory_order_relaxed;
  const NativePolicy policy = chosen_policy().load(relaxed);
  if (lanes < 4 || policy == NativePolicy::never) return nullptr;
  NativeCache::Entry& entry =
      cache.entries[lanes / 8][form.masked ? 1 : 0][static_cast<int>(form.products)];
  if (entry.claimed.load(relaxed)) return entry.code.load(std::memory_order_acquire);
  // A count that two threads spoil only puts off the compilation.
  const std::size_t interpreted = entry.interpreted.load(relaxed) + vectors + vectors_in_dispatch;
  entry.interpreted.store(interpreted, relaxed);
  if (policy == NativePolicy::when_repaid && !is_repaid(size, interpreted)) return nullptr;
  if (entry.claimed.exchange(true) || size > most_instructions || extent > most_vectors)
    return nullptr;
  entry.owner = native::assemble(list());
  if (entry.owner) entry.code.store(entry.owner->entry, std::memory_order_release);
  return entry.code;
}

}  // namespace

std::shared_ptr<NativeCache> make_native_cache() { return std::make_shared<NativeCache>(); }

NativeCode native_code(const Program& program, const Pass& pass, NativeForm form, std::size_t lanes,
                       std::size_t vectors) {
  const std::size_t size = pass.loads.size() + pass.instructions.size() + pass.sums.size() +
                           (pass.folds ? program.fold_factors.size() : 0);
  return cached_code(*pass.native, form, lanes, vectors, size, program.slot(program.slots),
                     [&] { return native::list_pass(program, pass, form, lanes); });
}

NativeCode native_code(const Program& program, const Stage& stage, std::size_t lanes) {
  return cached_code(*stage.native, {}, lanes, 1, stage.uniform.size(), program.first_slot,
                     [&] { return native::list_uniform(stage, lanes); });
}

void use_native_policy(NativePolicy policy) { chosen_policy() = policy; }

}  // namespace talweg
