set(programs ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${programs})
include_directories(${PROJECT_SOURCE_DIR}/include ${OpenCL_INCLUDE_DIRS})

# Programs that know nothing of the drop-in.
add_executable(layer_subject subject.c subject_life.c subject_order.c subject_releases.c
  subject_waits.c)
add_executable(layer_random random_program.c)
add_executable(layer_with_library with_library.c)
target_link_libraries(layer_subject PRIVATE test_support)
target_link_libraries(layer_random PRIVATE test_support)
target_link_libraries(layer_with_library PRIVATE test_support hywait)
add_library(layer_plugin MODULE plugin.c)
add_library(layer_old_plugin MODULE old_plugin.c)

# The mock forwards the few calls that the opener makes. The rest need only exist.
file(READ ${OpenCL_INCLUDE_DIRS}/CL/cl.h header)
string(REGEX MATCHALL "\ncl[A-Z][A-Za-z0-9]+" calls "${header}")
list(TRANSFORM calls REPLACE "\n(.+)"
  "__attribute__((weak, visibility(\"default\"))) void \\1(void) {}\n")
string(JOIN "" stubs ${calls})
file(GENERATE OUTPUT stubs.c CONTENT "${stubs}")
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/stubs.c PROPERTIES COMPILE_OPTIONS -w)
add_library(layer_mock_loader SHARED mock_loader.c ${CMAKE_CURRENT_BINARY_DIR}/stubs.c)
target_link_options(layer_mock_loader PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/mock_loader.map)
set_target_properties(layer_mock_loader PROPERTIES OUTPUT_NAME OpenCL SUFFIX .so.1
  LIBRARY_OUTPUT_DIRECTORY ${programs}/mock)

# One program that opens a loader, links the system's, or links its own through DT_RPATH.
foreach(program layer_opener layer_linked layer_bundling)
  add_executable(${program} opener.c)
  target_link_options(${program} PRIVATE LINKER:--no-as-needed LINKER:--disable-new-dtags)
endforeach()
target_link_libraries(layer_linked PRIVATE OpenCL::OpenCL)
target_link_libraries(layer_bundling PRIVATE layer_mock_loader)

hywait_add_suite(layer LIBRARIES PkgConfig::JANSSON
  SOURCES shell.c launcher_test.c learning_test.c loaders_test.c settings_test.c waits_test.c
          ${PROJECT_SOURCE_DIR}/tools/dropin/arguments.c ${PROJECT_SOURCE_DIR}/tools/dropin/opencl/splitting.c)
target_compile_definitions(test_layer PRIVATE HYWAIT_PATH="$<TARGET_FILE:hywait_cli>"
  LAYER_PATH="$<TARGET_FILE:hywait_layer>" SIMGPU_PATH="$<TARGET_FILE:simgpu>"
  PROGRAMS_PATH="${programs}" SYSTEM_LOADER="${OpenCL_LIBRARY}")
add_dependencies(test_layer hywait_cli layer_subject layer_with_library layer_plugin layer_opener
  layer_linked layer_bundling layer_old_plugin)

add_executable(layer_release_after_failure release_after_failure.c)
target_link_libraries(layer_release_after_failure PRIVATE test_support)
hywait_add_test(layer_release_after_failure $<TARGET_FILE:hywait_cli> run --
  $<TARGET_FILE:layer_release_after_failure>)

set(compare_random ${CMAKE_CURRENT_SOURCE_DIR}/compare-random $<TARGET_FILE:hywait_cli>
  $<TARGET_FILE:layer_random>)
if(HYWAIT_SANITIZE)
  # PoCL, Python and FFmpeg are not built for a sanitizer.
  hywait_add_test(layer_random ${compare_random} 200 1 spin-wait lazy,batch prompt-callbacks)
  return()
endif()
hywait_add_test(layer_random ${compare_random})
foreach(program pyopencl ffmpeg)
  hywait_add_test(layer_${program} ${CMAKE_CURRENT_SOURCE_DIR}/compare-real
    $<TARGET_FILE:hywait_cli> ${program})
  set_tests_properties(layer_${program} PROPERTIES SKIP_RETURN_CODE 77)
endforeach()
