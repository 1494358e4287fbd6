/* Which copies and frees wait, and the bytes that they move. */
#include "tests/simgpu/cuda/fixture.h"

#define LARGE ((size_t)2 << 20)

TestSuite(memory, .init = open_simulated, .fini = close_fixture, .timeout = 120);

/* Behind a kernel of 5 ms on the legacy stream. */
#define SPINS_MS(call, ms)         \
    do {                           \
        OK(busy(NULL, 5 * MS));    \
        CHECK_TAKES(call, ms, ms); \
        OK(cuCtxSynchronize());    \
    } while (0)

Test(memory, copies_that_wait)
{
    static char pageable[LARGE];
    CUdeviceptr large = 0;
    OK(cuMemAlloc_v2(&large, LARGE));
    SPINS_MS(cuMemcpyDtoH_v2(the.pinned, the.data, 4), 5);
    SPINS_MS(cuMemcpyHtoD_v2(the.data, pageable, 4), 5);
    SPINS_MS(cuMemcpy((uintptr_t)pageable, the.data, 4), 5);
    SPINS_MS(cuMemcpyDtoHAsync_v2(pageable, the.data, 4, NULL), 5);
    SPINS_MS(cuMemcpyAsync((uintptr_t)pageable, the.data, 4, the.blocking), 5);
    SPINS_MS(cuMemcpyHtoDAsync_v2(large, pageable, LARGE, NULL), 5);
    SPINS_MS(cuMemcpyHtoDAsync_v2(large, pageable, LARGE / 2, NULL), 0);
    SPINS_MS(cuMemcpyDtoHAsync_v2(pageable, the.data, 4, the.apart), 0);
    SPINS_MS(cuMemcpyDtoHAsync_v2(the.pinned, the.data, 4, NULL), 0);
    SPINS_MS(cuMemcpyDtoD_v2(large, the.data, 4), 0);
    SPINS_MS(cuMemsetD8_v2(large, 1, 4), 0);
}

Test(memory, frees_wait_for_the_whole_context)
{
    static char registered[64];
    CUdeviceptr more = 0;
    SPINS_MS(cuMemAlloc_v2(&more, 64), 0);
    SPINS_MS(cuMemHostRegister_v2(registered, sizeof registered, 0), 0);
    SPINS_MS(cuMemcpyDtoHAsync_v2(registered, the.data, 4, NULL), 0);
    SPINS_MS(cuMemHostUnregister(registered), 5);
    SPINS_MS(cuMemFreeHost(the.pinned), 5);
    SPINS_MS(cuMemFree_v2(0), 0);
    OK(busy(the.apart, 5 * MS));
    CHECK_TAKES(cuMemFree_v2(more), 5, 5);
}

Test(memory, pageable_bytes_are_taken_at_once_and_pinned_ones_in_turn)
{
    uint32_t pageable = 1, words[WORDS];
    OK(append(NULL, 0));
    OK(cuMemsetD32_v2(the.data, 9, WORDS));
    OK(cuMemsetD8_v2(the.data + 12, 1, 4));
    OK(cuMemcpyHtoDAsync_v2(the.data, &pageable, 4, NULL));
    OK(cuMemcpyHtoDAsync_v2(the.data + 4, the.pinned, 4, NULL));
    OK(cuMemcpyDtoDAsync_v2(the.data + 8, the.data, 4, NULL));
    pageable = *the.pinned = 2;
    OK(cuMemcpyDtoH_v2(words, the.data, BYTES));
    cr_assert_arr_eq(words, ((uint32_t[]){1, 2, 1, 0x01010101, 9, 9, 9, 9}), BYTES);
}

Test(memory, pointers_have_types_and_bounds)
{
    unsigned type = 0;
    CUpointer_attribute attribute = CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
    OK(cuPointerGetAttribute(&type, attribute, the.data + 4));
    CHECK_EQUAL(type, CU_MEMORYTYPE_DEVICE);
    OK(cuPointerGetAttribute(&type, attribute, (uintptr_t)the.pinned));
    CHECK_EQUAL(type, CU_MEMORYTYPE_HOST);
    CHECK_EQUAL(cuPointerGetAttribute(&type, attribute, (uintptr_t)&type),
                CUDA_ERROR_INVALID_VALUE);
    OK(cuPointerGetAttributes(1, &attribute, (void *[]){&type}, (uintptr_t)&type));
    CHECK_EQUAL(type, 0);
    CHECK_EQUAL(cuMemcpyDtoH_v2(the.pinned, the.data + 4, BYTES), CUDA_ERROR_INVALID_VALUE);
    CHECK_EQUAL(cuMemsetD32_v2(the.data + 1, 0, 1), CUDA_ERROR_INVALID_VALUE);
    CHECK_EQUAL(cuMemFree_v2(the.data + 4), CUDA_ERROR_INVALID_VALUE);
    CHECK_EQUAL(cuMemHostUnregister(&type), CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED);
    CHECK_EQUAL(cuMemHostRegister_v2(the.pinned, 4, 0), CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
}
