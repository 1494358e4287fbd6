add_executable(service_job job.c)
target_link_libraries(service_job PRIVATE test_support hywait)
add_dependencies(service_job hywait_cli layer_plugin)

find_package(Python3 3.10 COMPONENTS Interpreter)
if(Python3_FOUND)
  hywait_add_test(service ${Python3_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/service.py
    $<TARGET_FILE:hywait_cli> $<TARGET_FILE:hywait_layer> $<TARGET_FILE:service_job>)
endif()
