hywait_add_suite(cli
  SOURCES text.c child.c plot.c job.c bound.c plan.c score.c run.c command.c doctor.c
  LIBRARIES hywait_bench_parts hywait_doctor_parts)
target_compile_definitions(test_cli PRIVATE HYWAIT_COMMAND="$<TARGET_FILE:hywait_cli>"
  PLUGIN="$<TARGET_FILE:example_most>" SIMGPU_PATH="$<TARGET_FILE:simgpu>")
add_dependencies(test_cli hywait_cli example_most)

find_package(Python3 3.10 COMPONENTS Interpreter)
if(Python3_FOUND)
  hywait_add_test(cli_real_programs ${Python3_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/real_programs.py
    $<TARGET_FILE:hywait_cli>)
endif()
