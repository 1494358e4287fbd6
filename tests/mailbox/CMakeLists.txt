hywait_add_suite(mailbox SOURCES exchange_test.c life_test.c pipeline_test.c
  host_buffer_test.c server.c LIBRARIES hywait_static test_support)
hywait_add_suite(mailbox_simulated SOURCES simulated_test.c LIBRARIES hywait_static test_support)

set(example ${PROJECT_SOURCE_DIR}/docs/examples/low-latency)
add_executable(example_ticks ${example}/ticks.c ${example}/market.c)
target_link_libraries(example_ticks PRIVATE hywait Threads::Threads)
hywait_add_test(example_ticks example_ticks 500)

add_executable(example_service ${example}/service.c ${example}/client.c)
target_link_libraries(example_service PRIVATE hywait)
hywait_add_test(example_service_simulated ${CMAKE_COMMAND} -E env
  OCL_ICD_VENDORS=$<TARGET_FILE:simgpu> $<TARGET_FILE:example_service>)
# PoCL is not clean under the sanitizers.
if(NOT HYWAIT_SANITIZE)
  hywait_add_test(example_service example_service)
endif()

# CI has no NVIDIA compiler, but clang can check that branch of the kernel's header.
find_program(CLANG clang)
if(CLANG)
  hywait_add_test(mailbox_for_nvidia ${CLANG} -target nvptx64-nvidia-nvcl -cl-std=CL1.2 -Wall -Werror
    -Wno-unused-function -fsyntax-only ${PROJECT_SOURCE_DIR}/include/hywait/mailbox.cl)
endif()
