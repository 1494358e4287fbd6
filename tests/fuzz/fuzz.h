/* What libFuzzer calls. */
#ifndef HYWAIT_TESTS_FUZZ_FUZZ_H
#define HYWAIT_TESTS_FUZZ_FUZZ_H

#include <stdint.h>
#include <stdlib.h>

#define MUST(condition) ((condition) ? (void)0 : abort())

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#endif
