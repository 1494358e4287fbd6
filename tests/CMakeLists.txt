pkg_check_modules(CRITERION REQUIRED IMPORTED_TARGET criterion)
include_directories(${PROJECT_SOURCE_DIR})
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

# Slow tests that check no more here than they do under ASan, so that CI runs them only there.
set(same_under_asan "^(faults_.*|library|safety_simulated)$")
# The slowest start first, so that no core is left idle at the end.
set(slowest "^(faults_library_.*|faults_mailbox|layer|library|safety|safety_simulated|safety_search)$")
# These measure shares of a core in real time, so no other test runs beside them.
set(run_alone "^(cuda_spins|hazards)$")

# Registers a test command. Without abort_on_error, Criterion lets a leak pass. A test that names no
# driver gets PoCL, whatever else is installed.
function(hywait_add_test name)
  set(tsan_options halt_on_error=1:die_after_fork=0)
  add_test(NAME ${name} COMMAND ${ARGN})
  set(no_rules HYWAIT_CONFIG=/dev/null)
  set_tests_properties(${name} PROPERTIES TIMEOUT 900 ENVIRONMENT
    "ASAN_OPTIONS=abort_on_error=1;TSAN_OPTIONS=${tsan_options};OCL_ICD_VENDORS=pocl.icd;${no_rules}")
  if(name MATCHES "${same_under_asan}")
    set_tests_properties(${name} PROPERTIES LABELS same_under_asan)
  endif()
  if(name MATCHES "${run_alone}")
    set_tests_properties(${name} PROPERTIES RUN_SERIAL ON)
  endif()
  if(name MATCHES "${slowest}")
    set_tests_properties(${name} PROPERTIES COST 100)
  endif()
endfunction()

# Under ThreadSanitizer, where Criterion cannot start, support/runner stands in for it. These suites
# are left out there, as they have one thread or run on PoCL:
set(suites_without_tsan cli estimator mailbox safety_simulated)
# And these tests: those of the first two lines have one thread, and the rest see the sanitizer's own.
string(JOIN | tests_without_tsan
  arguments/* backlog/* budgets/* busy_host/* grammar/* learning/* policies/* properties/*
  schedules/* stats/* durations/* reader/* timing/* tune/*
  launcher/signal_dispositions_* port/nothing_wakes_*)

# hywait_add_suite(NAME SOURCES ... LIBRARIES ...): a Criterion suite.
function(hywait_add_suite name)
  cmake_parse_arguments(suite "" "" "SOURCES;LIBRARIES" ${ARGN})
  add_executable(test_${name} ${suite_SOURCES})
  if(NOT HYWAIT_SANITIZE MATCHES thread)
    target_link_libraries(test_${name} PRIVATE PkgConfig::CRITERION ${suite_LIBRARIES})
    hywait_add_test(${name} test_${name})
    return()
  endif()
  target_link_libraries(test_${name} PRIVATE test_runner ${suite_LIBRARIES})
  if(name IN_LIST suites_without_tsan)
    set_target_properties(test_${name} PROPERTIES EXCLUDE_FROM_ALL ON)
  else()
    hywait_add_test(${name} test_${name} "!(${tests_without_tsan})")
  endif()
endfunction()

file(GLOB parts CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(part ${parts})
  cmake_path(GET part PARENT_PATH directory)
  add_subdirectory(${directory})
endforeach()
