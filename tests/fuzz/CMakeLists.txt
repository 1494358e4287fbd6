# libFuzzer needs clang, and HYWAIT_SANITIZE=fuzzer-no-link: `tools/dev fuzz` sets that up. Any other
# build only compiles the targets, so that they keep up with the code.
add_custom_target(fuzzers)
foreach(name policy trace)
  add_library(fuzz_${name}_code OBJECT ${name}.c)
  target_link_libraries(fuzz_${name}_code PUBLIC hywait_tune_parts)
  if(HYWAIT_SANITIZE MATCHES fuzzer)
    add_executable(fuzz_${name})
    target_link_libraries(fuzz_${name} PRIVATE fuzz_${name}_code)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
    add_dependencies(fuzzers fuzz_${name})
  endif()
endforeach()
