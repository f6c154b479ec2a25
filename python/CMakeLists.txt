# The extension module. In a build tree, the package imports with PYTHONPATH=<build>/python.

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

set(package ${CMAKE_CURRENT_BINARY_DIR}/talweg)
file(GLOB binding_sources CONFIGURE_DEPENDS src/*.cpp)
nanobind_add_module(talweg_python NB_SUPPRESS_WARNINGS NOMINSIZE NOSTRIP ${binding_sources})
set_target_properties(talweg_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})
target_link_libraries(talweg_python PRIVATE talweg talweg_internal)

if(SKBUILD)
  set_target_properties(talweg_python talweg_command PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS talweg_python LIBRARY DESTINATION talweg)
  install(TARGETS talweg_command RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR})
else()
  # Links, so that an edit to the sources needs no build.
  file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/talweg talweg/*)
  list(REMOVE_ITEM modules __pycache__)
  file(MAKE_DIRECTORY ${package})
  foreach(module IN LISTS modules)
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/talweg/${module} ${package}/${module} SYMBOLIC)
  endforeach()
endif()
