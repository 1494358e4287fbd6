add_library(notify_loop STATIC loop.c)
target_link_libraries(notify_loop PUBLIC hywait_static test_support)

hywait_add_suite(notify
  SOURCES callback_test.c feed_test.c port_test.c timing_test.c uring_test.c
  LIBRARIES notify_loop PkgConfig::URING)

add_executable(notify_stress stress.c)
target_link_libraries(notify_stress PRIVATE notify_loop)
hywait_add_test(notify_stress notify_stress)

add_executable(notify_unmodified unmodified.c)
target_link_libraries(notify_unmodified PRIVATE test_support)
hywait_add_test(notify_drop_in hywait_cli run --policy callbacks=late -- $<TARGET_FILE:notify_unmodified>)

set(examples ${PROJECT_SOURCE_DIR}/docs/examples/event-loops)
add_library(example_job STATIC ${examples}/job.c)
target_link_libraries(example_job PUBLIC hywait::hywait)
foreach(example devices epoll uring)
  add_executable(example_${example} ${examples}/${example}.c)
  target_link_libraries(example_${example} PRIVATE example_job)
endforeach()
target_link_libraries(example_uring PRIVATE PkgConfig::URING)

# The examples check their results, so they need PoCL, which is not clean under the sanitizers.
if(NOT HYWAIT_SANITIZE)
  foreach(example devices epoll uring)
    hywait_add_test(example_${example} example_${example})
  endforeach()
  set_property(TEST example_devices APPEND PROPERTY ENVIRONMENT "POCL_DEVICES=pthread pthread")
  set_tests_properties(example_uring PROPERTIES SKIP_RETURN_CODE 77)
endif()
