set(examples ${PROJECT_SOURCE_DIR}/docs/examples)
add_executable(example_first_wait ${examples}/first-wait/first_wait.c)
add_executable(example_plain ${examples}/drop-in/plain.c)
add_library(example_most MODULE ${examples}/policy/most.c)
target_link_libraries(example_first_wait PRIVATE hywait::hywait)
target_link_libraries(example_plain PRIVATE OpenCL::OpenCL)
target_link_libraries(example_most PRIVATE hywait::hywait)

# These run on PoCL, which is not clean under the sanitizers.
if(NOT HYWAIT_SANITIZE)
  hywait_add_test(example_first_wait example_first_wait)
  hywait_add_test(example_plain hywait_cli run -- $<TARGET_FILE:example_plain>)
endif()

hywait_add_test(example_policy hywait_cli run --plugin $<TARGET_FILE:example_most>
  --policy most,share=0.8 --report -- $<TARGET_FILE:layer_subject> event)
set_tests_properties(example_policy PROPERTIES PASS_REGULAR_EXPRESSION "busy .* most")

add_executable(example_cuda ${examples}/cuda/steps.c)
target_link_libraries(example_cuda PRIVATE hywait::cuda simcuda)
hywait_add_test(example_cuda example_cuda)
set_tests_properties(example_cuda PROPERTIES PASS_REGULAR_EXPRESSION "^100 waits: [1-9].* asleep")

add_executable(example_cuda_plain ${examples}/cuda/plain.c)
target_link_libraries(example_cuda_plain PRIVATE simcuda)
hywait_add_test(example_cuda_plain ${CMAKE_COMMAND} -E env LD_LIBRARY_PATH=$<TARGET_FILE_DIR:simcuda>
  $<TARGET_FILE:hywait_cli> run --report -- $<TARGET_FILE:example_cuda_plain>)
set_tests_properties(example_cuda_plain PROPERTIES
  PASS_REGULAR_EXPRESSION "200 launches in .*hywait: 200 waits")
