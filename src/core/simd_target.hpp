// Choosing an instruction set at run time.
//
// A file in a `simd` folder is compiled once for each target, and puts its code in the namespace
// TALWEG_TARGET. It hands that code over as a table of function pointers:
//
//   TALWEG_DECLARE_SIMD(Kernels, kernels)             in a header
//   const Kernels& TALWEG_TARGET::kernels() { ... }   in the simd file
//   kernels().run(...)                                anywhere
//
// Such a file must define no inline function or template that other files share (std::vector's
// members, say), since the linker could hand its AVX-512 copy to everyone. tools/check-simd looks.
#pragma once

namespace talweg {

enum class SimdTarget { portable, avx2, avx512 };

/// The widest target that this processor runs.
[[nodiscard]] SimdTarget best_simd_target();

/// The target in use: the best, unless the variable TALWEG_SIMD or `use_simd_target` named another.
[[nodiscard]] SimdTarget simd_target();
void use_simd_target(SimdTarget target);

}  // namespace talweg

#if defined(__x86_64__)
#define TALWEG_DECLARE_SIMD(Table, name)                                           \
  namespace portable {                                                             \
  const Table& name();                                                             \
  }                                                                                \
  namespace avx2 {                                                                 \
  const Table& name();                                                             \
  }                                                                                \
  namespace avx512 {                                                               \
  const Table& name();                                                             \
  }                                                                                \
  inline const Table& name() {                                                     \
    const ::talweg::SimdTarget target = ::talweg::simd_target();                   \
    if (target == ::talweg::SimdTarget::avx512) return avx512::name();             \
    return target == ::talweg::SimdTarget::avx2 ? avx2::name() : portable::name(); \
  }
#else
#define TALWEG_DECLARE_SIMD(Table, name) \
  namespace portable {                   \
  const Table& name();                   \
  }                                      \
  inline const Table& name() { return portable::name(); }
#endif
