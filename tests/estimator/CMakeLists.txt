hywait_add_suite(estimator SOURCES estimator.c LIBRARIES hywait_static test_support m)
