if(NOT TARGET hywait_python)
  return()
endif()

# The system's Python, as the distribution's pyopencl is installed for that one.
function(hywait_add_python_test name)
  hywait_add_test(${name} /usr/bin/python3 -B -X dev ${ARGN})
  set_property(TEST ${name} APPEND PROPERTY ENVIRONMENT PYOPENCL_NO_CACHE=1
    PYTHONPATH=$<TARGET_FILE_DIR:hywait_python>/.. LD_LIBRARY_PATH=$<TARGET_FILE_DIR:simcuda>
    SIMGPU_PATH=$<TARGET_FILE:simgpu>)
endfunction()

foreach(suite waits signals loops)
  hywait_add_python_test(python_${suite} ${CMAKE_CURRENT_SOURCE_DIR}/test_${suite}.py)
endforeach()
hywait_add_python_test(python_example ${PROJECT_SOURCE_DIR}/docs/examples/python/squares.py)
hywait_add_python_test(python_bench ${PROJECT_SOURCE_DIR}/tools/bench/python_waits.py pyopencl
  --rounds 1 --slice-ms 1)
