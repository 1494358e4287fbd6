pkg_check_modules(CRITERION REQUIRED IMPORTED_TARGET criterion)
include_directories(${PROJECT_SOURCE_DIR})
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

# Registers a test command. Without abort_on_error, Criterion lets a leak pass.
function(hywait_add_test name)
  add_test(NAME ${name} COMMAND ${ARGN})
  set_tests_properties(${name} PROPERTIES TIMEOUT 300 ENVIRONMENT
    "ASAN_OPTIONS=abort_on_error=1;TSAN_OPTIONS=halt_on_error=1")
endfunction()

# hywait_add_suite(NAME SOURCES ... LIBRARIES ...): a Criterion suite. Criterion cannot start under
# ThreadSanitizer, so there the suite is declared but neither built nor run.
function(hywait_add_suite name)
  cmake_parse_arguments(suite "" "" "SOURCES;LIBRARIES" ${ARGN})
  add_executable(test_${name} ${suite_SOURCES})
  target_link_libraries(test_${name} PRIVATE PkgConfig::CRITERION ${suite_LIBRARIES})
  if(HYWAIT_SANITIZE MATCHES thread)
    set_target_properties(test_${name} PROPERTIES EXCLUDE_FROM_ALL ON)
  else()
    hywait_add_test(${name} test_${name})
  endif()
endfunction()

file(GLOB parts CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(part ${parts})
  cmake_path(GET part PARENT_PATH directory)
  add_subdirectory(${directory})
endforeach()
