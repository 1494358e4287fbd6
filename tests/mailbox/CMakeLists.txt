hywait_add_suite(mailbox SOURCES exchange_test.c life_test.c host_buffer_test.c server.c
  LIBRARIES hywait_static test_support)

set(example ${PROJECT_SOURCE_DIR}/docs/examples/low-latency)
add_executable(example_ticks ${example}/ticks.c ${example}/market.c)
target_link_libraries(example_ticks PRIVATE hywait Threads::Threads)
hywait_add_test(example_ticks example_ticks 500)
