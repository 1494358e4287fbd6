# Programs that know nothing of the drop-in. They take whichever libcuda.so.1 is on the path.
foreach(program cuda_random cuda_random_unlinked)
  add_executable(${program} random_program.c routes.c)
  target_link_libraries(${program} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
  set_target_properties(${program} PROPERTIES SKIP_BUILD_RPATH ON)
  add_dependencies(${program} simcuda)
endforeach()
target_link_libraries(cuda_random PRIVATE simcuda)
target_compile_definitions(cuda_random PRIVATE LINKS_CUDA)

set(compare_random ${CMAKE_COMMAND} -E env LD_LIBRARY_PATH=$<TARGET_FILE_DIR:simcuda>
  ${PROJECT_SOURCE_DIR}/tests/layer/compare-random $<TARGET_FILE:hywait_cli>)
hywait_add_test(cuda_random ${compare_random} $<TARGET_FILE:cuda_random> 200 1 link)
hywait_add_test(cuda_random_unlinked ${compare_random} $<TARGET_FILE:cuda_random_unlinked> 400 1001
  dlsym proc-address)

add_executable(cuda_spinner spinner.c routes.c)
target_link_libraries(cuda_spinner PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(cuda_spinner PROPERTIES SKIP_BUILD_RPATH ON)
add_dependencies(cuda_spinner simcuda)
hywait_add_test(cuda_spins ${CMAKE_COMMAND} -E env LD_LIBRARY_PATH=$<TARGET_FILE_DIR:simcuda>
  ${CMAKE_CURRENT_SOURCE_DIR}/check-spins $<TARGET_FILE:hywait_cli> $<TARGET_FILE:cuda_spinner>)
