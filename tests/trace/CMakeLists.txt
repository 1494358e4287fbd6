add_executable(trace_program program.c)
target_link_libraries(trace_program PRIVATE test_support)

hywait_add_suite(trace SOURCES fixture.c recording.c processes.c reader.c durations.c tune.c
  LIBRARIES hywait_tune_parts test_support)
target_compile_definitions(test_trace PRIVATE HYWAIT_COMMAND="$<TARGET_FILE:hywait_cli>"
  TRACE_PROGRAM="$<TARGET_FILE:trace_program>" PLUGIN="$<TARGET_FILE:example_most>")
add_dependencies(test_trace hywait_cli trace_program example_most)

add_executable(trace_threads threads.c)
target_link_libraries(trace_threads PRIVATE hywait_tune_parts test_support)
hywait_add_test(trace_threads trace_threads)
