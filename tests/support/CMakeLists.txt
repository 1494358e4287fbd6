add_library(test_support STATIC descriptors.c rig.c)
target_compile_definitions(test_support PUBLIC SIMGPU_PATH="$<TARGET_FILE:simgpu>"
  PRIVATE POCL_CACHE="${PROJECT_BINARY_DIR}/tests/pocl-cache")
target_include_directories(test_support PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(test_support PUBLIC OpenCL::OpenCL Threads::Threads)
add_dependencies(test_support simgpu)

add_library(test_runner STATIC EXCLUDE_FROM_ALL runner/runner.c)
target_include_directories(test_runner SYSTEM PUBLIC runner)
target_link_libraries(test_runner PUBLIC Threads::Threads m)
add_executable(runner_planted EXCLUDE_FROM_ALL runner/planted.c)
target_link_libraries(runner_planted PRIVATE test_runner)
if(HYWAIT_SANITIZE MATCHES thread)
  set_target_properties(runner_planted PROPERTIES EXCLUDE_FROM_ALL OFF)
  hywait_add_test(runner_planted runner_planted)
  set_tests_properties(runner_planted PROPERTIES
    PASS_REGULAR_EXPRESSION "\n1 passed, 1 skipped, 5 failed")
endif()
