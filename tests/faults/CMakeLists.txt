# Every call that system_calls.c wraps is sent there by the linker.
set(wrappers ${CMAKE_CURRENT_SOURCE_DIR}/system_calls.c)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${wrappers})
file(READ ${wrappers} text)
string(REGEX MATCHALL "\nWRAP\\([^,]+, [a-z_]+" calls "${text}")
list(TRANSFORM calls REPLACE ".*, " "")
list(APPEND calls asprintf syscall)
list(TRANSFORM calls PREPEND LINKER:--wrap=)

add_library(fault_injection OBJECT fault.c driver_calls.c system_calls.c)
target_link_libraries(fault_injection PUBLIC test_support PkgConfig::URING)
target_link_options(fault_injection INTERFACE ${calls}
  $<$<NOT:$<BOOL:$<1:${HYWAIT_SANITIZE}>>>:-fsanitize=leak>)

add_executable(faults_library library.c notify.c)
add_executable(faults_mailbox mailbox.c)
add_executable(faults_planted planted.c)
foreach(program faults_library faults_mailbox faults_planted)
  target_link_libraries(${program} PRIVATE fault_injection hywait_static)
endforeach()
add_executable(faults_drop_in drop_in.c $<TARGET_OBJECTS:hywait_layer>)
target_link_libraries(faults_drop_in PRIVATE fault_injection hywait_engine hywait_common
  ${CMAKE_DL_LIBS})
add_executable(faults_cuda cuda.c $<TARGET_OBJECTS:hywait_layer>)
target_link_libraries(faults_cuda PRIVATE fault_injection hywait_engine hywait_common
  ${CMAKE_DL_LIBS})
target_compile_definitions(faults_cuda PRIVATE SIMCUDA_PATH="$<TARGET_FILE:simcuda>")
add_dependencies(faults_cuda simcuda)

function(add_fault_tests name quirks policy)
  foreach(part library drop_in)
    hywait_add_test(faults_${part}_${name} ${CMAKE_COMMAND} -E env HYWAIT_SIMGPU=${quirks}
      HYWAIT_POLICY=${policy} $<TARGET_FILE:faults_${part}>)
  endforeach()
endfunction()
add_fault_tests(polling sleep-wait,lazy,publish-in-wait uring)
add_fault_tests(callbacks sleep-wait,prompt-callbacks futex,callbacks=prompt,io-uring=off)
add_fault_tests(helpers sleep-wait,status-in-wait backoff,polling=broken,io-uring=off)
hywait_add_test(faults_cuda faults_cuda)
hywait_add_test(faults_planted faults_planted)
if(NOT HYWAIT_SANITIZE MATCHES thread)
  hywait_add_test(faults_mailbox faults_mailbox)
endif()
