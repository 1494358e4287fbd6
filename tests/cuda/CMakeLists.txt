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
  ${CMAKE_CURRENT_SOURCE_DIR}/check-spins $<TARGET_FILE:hywait_cli> $<TARGET_FILE:cuda_spinner>
  ${HYWAIT_SANITIZE})

set(fixture ${PROJECT_SOURCE_DIR}/tests/simgpu/cuda/fixture.c)
hywait_add_suite(cuda_library SOURCES library_test.c warm_up_test.c ${fixture}
  LIBRARIES hywait_static simcuda test_support)

# The whole suite runs under the drop-in, from the environment alone, as a service does.
hywait_add_suite(cuda_drop_in LIBRARIES simcuda test_support ${CMAKE_DL_LIBS}
  SOURCES capture_test.c host_bound_test.c meetings_test.c sleeps_test.c threads_test.c waiter.c
  routes.c ${fixture})
target_compile_definitions(test_cuda_drop_in PRIVATE LINKS_CUDA)
add_dependencies(test_cuda_drop_in hywait_cuda_front hywait_layer)
set_property(TEST cuda_drop_in APPEND PROPERTY ENVIRONMENT LD_PRELOAD=$<TARGET_FILE:hywait_preload>)

add_executable(cuda_subject subject.c routes.c)
target_link_libraries(cuda_subject PRIVATE test_support hywait ${CMAKE_DL_LIBS})
add_executable(cuda_opener opener.c)
target_link_libraries(cuda_opener PRIVATE ${CMAKE_DL_LIBS})
target_link_options(cuda_opener PRIVATE LINKER:--enable-new-dtags)
set_target_properties(cuda_opener PROPERTIES INSTALL_RPATH $ORIGIN/own BUILD_WITH_INSTALL_RPATH ON)
file(GENERATE OUTPUT empty.c CONTENT "")
add_library(cuda_bystander MODULE ${CMAKE_CURRENT_BINARY_DIR}/empty.c)
target_link_options(cuda_bystander PRIVATE LINKER:-soname,libcuda.so.1)
set_target_properties(cuda_bystander PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})

add_library(cuda_namesake SHARED namesake.c)
add_library(cuda_namesake_lazy MODULE namesake_user.c)
add_library(cuda_namesake_eager MODULE namesake_user.c)
add_executable(cuda_namesake_user namesake_user.c)
target_link_options(cuda_namesake_lazy PRIVATE LINKER:-z,lazy)
target_link_options(cuda_namesake_eager PRIVATE LINKER:-z,now)
foreach(user cuda_namesake_lazy cuda_namesake_eager cuda_namesake_user)
  target_link_libraries(${user} PRIVATE cuda_namesake)
endforeach()
# Plug-ins in which a name means something to one library only because of the others.
add_library(cuda_namesake_embedder SHARED namesake.c namesake_user.c)
add_library(cuda_namesake_orphan SHARED namesake_user.c)
add_library(cuda_namesake_twice MODULE namesake.c)
add_library(cuda_namesake_siblings MODULE ${CMAKE_CURRENT_BINARY_DIR}/empty.c)
add_library(cuda_namesake_in_front MODULE namesake_user.c)
target_link_libraries(cuda_namesake_twice PRIVATE cuda_namesake_embedder)
target_link_libraries(cuda_namesake_siblings PRIVATE cuda_namesake_orphan cuda_namesake simcuda)
target_link_libraries(cuda_namesake_in_front PRIVATE cuda_namesake simcuda)
set(families cuda_namesake_twice cuda_namesake_siblings cuda_namesake_in_front)
set_property(TARGET ${families} APPEND PROPERTY LINK_OPTIONS LINKER:--no-as-needed)
add_library(cuda_early_caller MODULE early_caller.c)
target_link_libraries(cuda_early_caller PRIVATE simcuda Threads::Threads)
set_target_properties(cuda_namesake_lazy cuda_namesake_eager cuda_early_caller ${families}
  PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})

hywait_add_suite(cuda_process LIBRARIES PkgConfig::JANSSON
  SOURCES process_test.c ${PROJECT_SOURCE_DIR}/tests/layer/shell.c)
target_compile_definitions(test_cuda_process PRIVATE HYWAIT_PATH="$<TARGET_FILE:hywait_cli>"
  LAYER_PATH="$<TARGET_FILE:hywait_layer>" SIMGPU_PATH="$<TARGET_FILE:simgpu>"
  PROGRAMS_PATH="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}" PRELOAD_PATH="$<TARGET_FILE:hywait_preload>"
  SIMCUDA_FOLDER="$<TARGET_FILE_DIR:simcuda>")
add_dependencies(test_cuda_process hywait_cli simcuda cuda_subject cuda_opener cuda_bystander
  cuda_namesake_lazy cuda_namesake_eager cuda_namesake_user cuda_early_caller ${families})

hywait_add_suite(cuda_late_calls SOURCES late_calls_test.c unfollowed_test.c ${fixture}
  $<TARGET_OBJECTS:hywait_layer>
  LIBRARIES hywait_engine hywait_common simcuda test_support ${CMAKE_DL_LIBS})
