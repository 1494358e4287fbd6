hywait_add_suite(simgpu SOURCES quirks.c simulated_time.c calls.c data.c LIBRARIES test_support)

add_executable(simgpu_threads threads.c)
target_link_libraries(simgpu_threads PRIVATE test_support)
hywait_add_test(simgpu_threads simgpu_threads)
