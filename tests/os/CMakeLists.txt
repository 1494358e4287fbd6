hywait_add_suite(os SOURCES lock.c map.c LIBRARIES hywait_static test_support)
