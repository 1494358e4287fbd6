hywait_add_suite(cli SOURCES text.c child.c plot.c job.c bound.c plan.c score.c command.c
  LIBRARIES hywait_bench_parts)
target_compile_definitions(test_cli PRIVATE HYWAIT_COMMAND="$<TARGET_FILE:hywait_cli>")
add_dependencies(test_cli hywait_cli)
