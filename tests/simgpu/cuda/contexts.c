/* Initialisation, lookups by name, contexts and their sticky errors. */
#include "tests/simgpu/cuda/fixture.h"

#include <criterion/redirect.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

TestSuite(process, .timeout = 120);
TestSuite(contexts, .init = open_simulated, .fini = close_fixture, .timeout = 120);

static int init_in_a_child(void)
{
    int status = 0;
    pid_t child = fork();
    if (child == 0)
        _exit((int)cuInit(0));
    cr_assert(waitpid(child, &status, 0) == child && WIFEXITED(status));
    return WEXITSTATUS(status);
}

Test(process, calls_need_init_which_a_fork_spoils)
{
    int number = 0;
    simcuda_control();
    CHECK_EQUAL(cuDeviceGetCount(&number), CUDA_ERROR_NOT_INITIALIZED);
    CHECK_EQUAL(cuStreamSynchronize(NULL), CUDA_ERROR_NOT_INITIALIZED);
    OK(cuDriverGetVersion(&number));
    CHECK_EQUAL(number, 13000);
    OK(init_in_a_child());
    OK(cuInit(0));
    CHECK_EQUAL(cuStreamSynchronize(NULL), CUDA_ERROR_INVALID_CONTEXT);
    CHECK_EQUAL(init_in_a_child(), CUDA_ERROR_NOT_INITIALIZED);
}

Test(process, the_environment_gives_devices_but_no_quirk_of_opencl)
{
    int count = 0, threads = 0;
    char name[32];
    setenv(SIMGPU_VARIABLE, "devices=2,lazy", 1);
    open_simulated();
    OK(cuDeviceGetCount(&count));
    CHECK_EQUAL(count, 2);
    OK(cuDeviceGetName(name, sizeof name, 1));
    cr_assert_str_eq(name, "Simulated GPU 1");
    OK(cuDeviceGetAttribute(&threads, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1));
    CHECK_EQUAL(threads, 1024);
    CHECK_EQUAL(cuDeviceGet(&count, 2), CUDA_ERROR_INVALID_DEVICE);
    OK(busy(NULL, MS));
    sleep_for(2 * MS);
    OK(cuStreamQuery(NULL));
}

Test(process, a_bad_environment_hides_the_devices, .init = cr_redirect_stderr)
{
    setenv(SIMGPU_VARIABLE, "lazzy", 1);
    CHECK_EQUAL(cuInit(0), CUDA_ERROR_NO_DEVICE);
}

static void *look_up(const char *name, int version, uint64_t flags)
{
    void *address = NULL;
    OK(cuGetProcAddress_v2(name, &address, version, flags, NULL));
    return address;
}

Test(process, lookups_choose_by_version_and_flags)
{
    const uint64_t own = CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
    cr_assert_eq(look_up("cuCtxSynchronize", 12090, own), (void *)cuCtxSynchronize);
    cr_assert_eq(look_up("cuCtxSynchronize", 13000, 0), (void *)cuCtxSynchronize_v2);
    cr_assert_eq(look_up("cuGetProcAddress", 11030, 0), (void *)cuGetProcAddress);
    cr_assert_eq(look_up("cuGetProcAddress", 12000, 0), (void *)cuGetProcAddress_v2);
    cr_assert_eq(look_up("cuStreamQuery", 7000, own), (void *)cuStreamQuery_ptsz);
    cr_assert_eq(look_up("cuStreamQuery", 6050, own), (void *)cuStreamQuery);
    cr_assert_eq(look_up("cuMemcpyDtoH", 12000, own), (void *)cuMemcpyDtoH_v2_ptds);
    cr_assert_null(look_up("cuMemcpyDtoH_v2", 12000, 0));

    void *address = NULL;
    CUdriverProcAddressQueryResult status = 0;
    OK(cuGetProcAddress_v2("cuCtxGetId", &address, 11000, 0, &status));
    CHECK_EQUAL(status, CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT);
    CHECK_EQUAL(cuGetProcAddress("cuNothing", &address, 11030, 0), CUDA_ERROR_NOT_FOUND);
    CHECK_EQUAL(cuGetProcAddress("cuInit", &address, 99000, 0), CUDA_ERROR_INVALID_VALUE);

    const char *name = NULL;
    OK(cuGetErrorName(CUDA_ERROR_NOT_READY, &name));
    cr_assert_str_eq(name, "CUDA_ERROR_NOT_READY");
}

Test(process, a_stream_that_ended_with_its_context_aborts, .signal = SIGABRT)
{
    open_simulated();
    cr_redirect_stderr();
    OK(cuDevicePrimaryCtxReset_v2(0));
    cuStreamQuery(the.apart);
}

Test(contexts, opencl_runs_beside_it_on_a_timeline_of_its_own)
{
    struct rig rig = rig_open("lazy");
    clReleaseEvent(rig_run(&rig, rig.queue, MS));
    OK(append(NULL, 7));
    CHECK_EQUAL(first_word(), 7);
    CHECK_EQUAL(rig.sim->counters().commands, 1);
    rig_close(&rig);
}

Test(contexts, each_thread_has_a_stack)
{
    CUcontext created = NULL, given = NULL;
    unsigned flags = 0;
    OK(cuCtxCreate_v2(&created, CU_CTX_SCHED_YIELD, 0));
    OK(cuCtxGetFlags(&flags));
    CHECK_EQUAL(flags, CU_CTX_SCHED_YIELD);
    OK(cuStreamGetCtx(NULL, &given));
    cr_assert_eq(given, created);
    CHECK_EQUAL(cuEventRecord(the.event, NULL), CUDA_ERROR_INVALID_HANDLE);
    OK(cuCtxPushCurrent_v2(the.context));
    OK(cuCtxPopCurrent_v2(&given));
    cr_assert_eq(given, the.context);
    OK(cuCtxDestroy_v2(created));
    OK(cuCtxGetCurrent(&given));
    cr_assert_eq(given, the.context);
    CHECK_EQUAL(cuCtxSynchronize_v2(created), CUDA_ERROR_CONTEXT_IS_DESTROYED);
    CHECK_EQUAL(cuCtxDestroy_v2(the.context), CUDA_ERROR_INVALID_CONTEXT);
}

Test(contexts, a_failure_ends_all_work_and_sticks_until_a_reset)
{
    unsigned long long ids[2];
    unsigned flags = 0;
    int active = 1;
    OK(cuCtxGetId(NULL, &ids[0]));
    OK(busy(the.apart, SECOND));
    OK(fail_after(the.blocking, MS));
    OK(cuMemsetD32Async((uintptr_t)the.pinned, 1, WORDS, the.blocking));
    int64_t start_ns = now_ns();
    CHECK_EQUAL(cuStreamSynchronize(the.apart), CUDA_ERROR_LAUNCH_FAILED);
    CHECK_BETWEEN(now_ns() - start_ns, MS - 10 * US, MS + 10 * US);
    CHECK_EQUAL(cuEventQuery(the.event), CUDA_ERROR_LAUNCH_FAILED);
    CHECK_EQUAL(cuMemFree_v2(the.data), CUDA_ERROR_LAUNCH_FAILED);
    sleep_for(MS);
    CHECK_EQUAL(the.pinned[0], 0);

    OK(cuDevicePrimaryCtxReset_v2(0));
    OK(cuDevicePrimaryCtxGetState(0, &flags, &active));
    CHECK_EQUAL(active, 0);
    CHECK_EQUAL(cuCtxSynchronize(), CUDA_ERROR_CONTEXT_IS_DESTROYED);
    OK(cuDevicePrimaryCtxRetain(&the.context, 0));
    OK(cuCtxSynchronize());
    OK(cuCtxGetId(the.context, &ids[1]));
    cr_assert_neq(ids[0], ids[1]);
    OK(cuDevicePrimaryCtxRelease_v2(0));
}

Test(contexts, a_stray_pointer_is_an_illegal_address)
{
    the.data = 64;
    OK(busy(NULL, MS));
    CHECK_EQUAL(cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
}

Test(contexts, kernels_tell_their_names_and_parameters)
{
    const char *name = NULL;
    size_t offset = 0, size = 0;
    OK(cuFuncGetName(&name, kernel("transform")));
    cr_assert_str_eq(name, "transform");
    OK(cuFuncGetParamInfo(kernel(name), 0, &offset, &size));
    cr_assert(offset == 0 && size == 8);
    OK(cuFuncGetParamInfo(kernel(name), 3, &offset, &size));
    cr_assert(offset == 16 && size == 4);
    CHECK_EQUAL(cuFuncGetParamInfo(kernel(name), 4, &offset, &size), CUDA_ERROR_INVALID_VALUE);
    OK(cuModuleUnload(the.module));
}

Test(contexts, a_launch_takes_packed_arguments)
{
    struct {
        CUdeviceptr out;
        unsigned ticks;
    } packed = {the.data, MS};
    void *extra[] = {(void *)1, &packed, (void *)2, &(size_t){sizeof packed}, NULL};
    CUlaunchConfig config = {3, 1, 1, 2, 1, 1, 0, the.apart, NULL, 0};
    OK(cuLaunchKernelEx(&config, kernel("busy_sized"), NULL, extra));
    CHECK_TAKES(cuCtxSynchronize(), 6, 6);
    CHECK_EQUAL(first_word(), MS);
    config.blockDimX = 2000;
    CHECK_EQUAL(cuLaunchKernelEx(&config, kernel("busy"), NULL, extra), CUDA_ERROR_INVALID_VALUE);
}
