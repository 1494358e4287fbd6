hywait_add_suite(library
  SOURCES fixture.c matrix.c waits.c arguments.c cancel.c policies.c grammar.c stats.c host.c
          learning.c budgets.c backlog.c properties.c schedules.c busy_host.c
  LIBRARIES test_support hywait_static m)

add_executable(library_stress stress.c)
target_link_libraries(library_stress PRIVATE test_support hywait_static)
hywait_add_test(library_stress_polling library_stress batch)
hywait_add_test(library_stress_callbacks library_stress prompt-callbacks,sleep-wait ,callbacks=prompt)
hywait_add_test(library_stress_helpers library_stress status-in-wait,sleep-wait)
