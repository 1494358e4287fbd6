hywait_add_suite(simgpu SOURCES quirks.c simulated_time.c calls.c data.c LIBRARIES test_support)

add_executable(simgpu_threads threads.c)
target_link_libraries(simgpu_threads PRIVATE test_support)
hywait_add_test(simgpu_threads simgpu_threads)

hywait_add_suite(simcuda LIBRARIES simcuda test_support
  SOURCES cuda/fixture.c cuda/capture.c cuda/contexts.c cuda/memory.c cuda/streams.c)
hywait_add_test(simcuda_toolkit ${CMAKE_CURRENT_SOURCE_DIR}/cuda/check-toolkit ${CMAKE_C_COMPILER})
set_tests_properties(simcuda_toolkit PROPERTIES SKIP_RETURN_CODE 77)
