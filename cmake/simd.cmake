# Compiles each file of a `simd` folder once for each instruction set, with TALWEG_TARGET naming the
# namespace that its code goes in. src/core/simd_target.hpp chooses among them at run time.

set(talweg_flags_portable "")
if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  # Highway declares its NEON code for this extension, though Talweg uses none of its instructions.
  set(talweg_flags_portable -march=armv8-a+crypto)
  # Its NEON vectors have an empty constructor, before which GCC would drop the zeros of `= {}`.
  list(APPEND talweg_flags_portable $<$<CXX_COMPILER_ID:GNU>:-flifetime-dse=1>)
endif()
set(talweg_flags_avx2 -mavx2 -mfma -mbmi -mbmi2 -mf16c -mpclmul -maes)
set(talweg_flags_avx512 ${talweg_flags_avx2} -mavx512f -mavx512cd -mavx512vl -mavx512dq -mavx512bw)

function(talweg_add_simd_sources library)
  set(targets portable)
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    list(APPEND targets avx2 avx512)
  endif()
  foreach(target IN LISTS targets)
    add_library(talweg_${target} OBJECT ${ARGN})
    set_target_properties(talweg_${target} PROPERTIES UNITY_BUILD OFF)
    target_compile_definitions(talweg_${target} PRIVATE
      TALWEG_TARGET=${target} HWY_COMPILE_ONLY_STATIC)
    target_compile_options(talweg_${target} PRIVATE ${talweg_flags_${target}})
    target_link_libraries(talweg_${target} PRIVATE talweg_internal)
    target_sources(${library} PRIVATE $<TARGET_OBJECTS:talweg_${target}>)
  endforeach()
endfunction()
