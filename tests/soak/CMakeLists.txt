add_executable(soak soak.c rounds.c)
target_link_libraries(soak PRIVATE test_support hywait_static)
target_compile_definitions(soak PRIVATE SANITIZED=$<BOOL:$<1:${HYWAIT_SANITIZE}>>)
if(NOT HYWAIT_SANITIZE MATCHES thread) # It has one thread.
  hywait_add_test(soak_simulated soak 300000)
endif()
# The loader's first GPU is here the simulated one, in real time, so the watcher takes part.
hywait_add_test(soak_real_time ${CMAKE_COMMAND} -E env OCL_ICD_VENDORS=$<TARGET_FILE:simgpu>
  $<TARGET_FILE:soak> --gpu 20000)
