talweg_find(GTest libgtest-dev gtest CONFIG)
talweg_find(rapidcheck librapidcheck-dev rapidcheck CONFIG)
include(GoogleTest)

# One program for each folder, so that work on one layer builds only that layer's tests.
add_custom_target(tests)
file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *_test.cpp)
foreach(source IN LISTS test_sources)
  cmake_path(GET source PARENT_PATH folder)
  string(REPLACE "/" "_" program "test_${folder}")
  if(NOT TARGET ${program})
    add_executable(${program})
    add_dependencies(tests ${program})
    target_include_directories(${program} PRIVATE .)
    target_compile_options(${program} PRIVATE -O0)
    target_link_libraries(${program} PRIVATE talweg talweg_internal GTest::gtest_main rapidcheck)
    gtest_discover_tests(${program} DISCOVERY_MODE PRE_TEST)
  endif()
  target_sources(${program} PRIVATE ${source})
endforeach()

add_test(NAME Package.BuildsAndRunsTheExampleFromAnInstalledCopy
  COMMAND ${CMAKE_COMMAND} -DBUILD=${PROJECT_BINARY_DIR} -DEXAMPLE=${PROJECT_SOURCE_DIR}/examples/cmake
    -DCOMPILER=${CMAKE_CXX_COMPILER} -P ${CMAKE_CURRENT_SOURCE_DIR}/installed_package.cmake)
add_test(NAME Simd.WideCodeIsNotSharedWithOtherFiles
  COMMAND ${PROJECT_SOURCE_DIR}/tools/check-simd ${PROJECT_BINARY_DIR})
