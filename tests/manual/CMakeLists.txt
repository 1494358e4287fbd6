hywait_add_test(manual python3 ${CMAKE_CURRENT_SOURCE_DIR}/check.py $<TARGET_FILE:hywait_cli>)
