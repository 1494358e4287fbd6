/* Whole programs under the drop-in: how it gets in, what it reports, and what it leaves alone. */
#include "tests/layer/shell.h"

#define WAITS 4 /* In each of the subject's loops. */
#define SUBJECT "\"$BIN\"/cuda_subject "

static void set_up(void)
{
    shell_set_up();
    unsetenv("LD_PRELOAD");
    setenv("LD_LIBRARY_PATH", SIMCUDA_FOLDER, 1);
    setenv("DRIVER", SIMCUDA_FOLDER "/libcuda.so.1", 1);
    setenv("PRELOAD", PRELOAD_PATH, 1);
}

static void set_up_hook(void)
{
    set_up();
#if defined __SANITIZE_ADDRESS__ || defined __SANITIZE_THREAD__
    cr_skip_test("a sanitizer's own dlopen hides the caller, and the hook is built without one");
#endif
}

TestSuite(process, .init = set_up, .fini = shell_tear_down, .timeout = SHELL_TIMEOUT_S);
TestSuite(hook, .init = set_up_hook, .fini = shell_tear_down, .timeout = SHELL_TIMEOUT_S);

Test(process, the_report_names_the_device_and_the_kernel)
{
    assert_silent(shell("run --policy futex -- " SUBJECT "one"));
    cr_assert_eq(reported_number("waits"), WAITS);
    cr_assert_str_eq(reported_text("queues.0.device"), "Simulated GPU 0");
    cr_assert_str_eq(reported_text("queues.0.kernels.0.name"), "busy");
    cr_assert_gt(reported_number("queues.0.slept_ns"), 0);
    cr_assert(json_is_true(reported("queues.0.driver_wait_spins")));
}

Test(process, the_environment_alone_is_enough)
{
    assert_silent(
        shell("LD_PRELOAD=$PRELOAD HYWAIT_POLICY=power HYWAIT_REPORT=report.json " SUBJECT "one"));
    cr_assert_eq(reported_number("queues.0.waits"), WAITS);
    cr_assert_str_eq(reported_text("queues.0.policy"), "power");
}

Test(process, children_are_covered)
{
    assert_silent(shell("run -- sh -c '" SUBJECT "one; " SUBJECT "one'"));
    cr_assert_eq(reported_number("processes"), 2);
    cr_assert_eq(reported_number("waits"), 2LL * WAITS);
}

Test(process, cuda_is_never_initialised_and_forks_go_as_before)
{
    assert_silent(shell(SUBJECT "forks"));
    assert_silent(shell("run -- " SUBJECT "forks"));
    cr_assert_eq(reported_number("waits"), WAITS + 1);
}

Test(process, rules_choose_by_stream_device_and_kernel)
{
    assert_silent(shell("run --queue device:Simulated=spin --queue index:1=power "
                        "--queue kernel:busy_b=native -- " SUBJECT "two"));
    cr_assert_str_eq(reported_text("queues.0.policy"), "spin");
    cr_assert_eq(reported_number("queues.0.kernels.0.chosen.native"), 0);
    cr_assert_str_eq(reported_text("queues.0.kernels.1.policy"), "native");
    cr_assert_eq(reported_number("queues.0.kernels.1.waits"), WAITS);
    cr_assert_eq(reported_number("queues.0.kernels.1.wakeups"), 0);
    cr_assert_str_eq(reported_text("queues.1.policy"), "power");
}

Test(process, one_report_has_both_apis)
{
    assert_silent(shell("run -- " SUBJECT "both"));
    cr_assert_eq(reported_number("processes"), 1);
    cr_assert_eq(reported_number("queues.0.waits"), 1);
    cr_assert_eq(reported_number("queues.1.waits"), WAITS);
}

Test(process, the_librarys_waits_stay_its_own)
{
    assert_silent(shell("run -- " SUBJECT "library"));
    cr_assert(json_is_true(reported("queues.0.library")));
    cr_assert_eq(reported_number("queues.0.waits"), WAITS);
    cr_assert_eq(reported_number("queues.1.waits"), 1);
}

Test(process, the_librarys_polls_are_not_the_programs_loop)
{
    assert_silent(shell("run --poll-wait -- " SUBJECT "library-polls"));
    cr_assert(json_is_false(reported("queues.0.library")));
    cr_assert_eq(reported_number("queues.0.waits"), 0);
    cr_assert_eq(reported_number("queues.0.poll_loop_ns"), 0);
}

Test(process, the_users_own_preload_stays_in_front)
{
    const struct outcome *outcome = shell(
        "LD_PRELOAD=libm.so.6 ASAN_OPTIONS=verify_asan_link_order=0 run -- printenv LD_PRELOAD");
    cr_assert_str_eq(outcome->out, "libm.so.6:" PRELOAD_PATH "\n");
}

Test(process, a_preload_without_its_layer_says_so_once_and_does_no_harm)
{
    const struct outcome *outcome =
        assert_exit(shell("cp \"$PRELOAD\" \"${PRELOAD%%/*}/libhywait-cuda-front.so\" .\n"
                          "LD_PRELOAD=$DIR/${PRELOAD##*/} " SUBJECT "one"),
                    0);
    assert_contains(outcome->err, "CUDA is left to the driver");
    cr_assert_eq(strchr(outcome->err, '\n'), strrchr(outcome->err, '\n'));
}

/* Gives what the opener printed, which must be the same with the hook and without. */
static const char *compare_opener(const char *setting, const char *steps)
{
    return assert_exit(shell("mkdir -p own; cp \"$BIN/cuda_opener\" .; %s\n"
                             "./cuda_opener %s >stock\n"
                             "LD_PRELOAD=$PRELOAD timeout 60 ./cuda_opener %s >ours\n"
                             "diff stock ours && cat ours",
                             setting, steps, steps),
                       0)
        ->out;
}

Test(hook, other_libraries_are_found_by_the_callers_own_path)
{
    const char *seen = compare_opener("cp \"$BIN/libcuda_bystander.so\" own/",
                                      "open=libcuda_bystander.so open=libabsent.so "
                                      "'open=$ORIGIN/own/libcuda_bystander.so' open=");
    assert_contains(seen, "open libcuda_bystander.so: yes");
    assert_contains(seen, "open libabsent.so: no, libabsent.so: cannot open");
}

Test(hook, the_driver_is_found_by_the_callers_own_path)
{
    const char *seen = compare_opener("cp \"$DRIVER\" own/; unset LD_LIBRARY_PATH",
                                      "open=libcuda.so.1 home=cuInit");
    assert_contains(seen, "/own/libcuda.so.1\n");
    assert_contains(shell("unset LD_LIBRARY_PATH; LD_PRELOAD=$PRELOAD "
                          "./cuda_opener open=libcuda.so.1 home=cuStreamSynchronize")
                        ->out,
                    PRELOAD_PATH);
}

Test(hook, flags_and_errors_are_the_loaders_own)
{
    const char *seen = compare_opener(
        "", "peek=libcuda.so.1 open=/absent/libcuda.so.1 open=libcuda.so.absent open=libcuda.so.1 "
            "default=cuInit find=cuAbsent peek=libcuda.so.1 close global=libcuda.so.1 "
            "default=cuInit close open=\"$DRIVER\" find=cuLaunchKernel");
    assert_contains(seen, "peek libcuda.so.1: no, no error");
    assert_contains(seen, "default cuInit: no");
    assert_contains(seen, "default cuInit: yes, no error");
}

/* Numba, for one, takes the newest version of a call that it can find by name. */
Test(hook, an_older_driver_is_not_given_a_newer_ones_call)
{
    const char *seen =
        compare_opener("cp \"$BIN/libcuda_bystander.so\" own/libcuda.so.1; unset LD_LIBRARY_PATH",
                       "open=libcuda.so.1 find=cuCtxSynchronize_v2");
    assert_contains(seen, "find cuCtxSynchronize_v2: no");
}

#define OWN_RESULTS "function gives 4321, preset pointer 4321\ndriver gives 3\n"
#define OWN_NAMES "pointer unset, weak name unset\n" OWN_RESULTS
#define BESIDE_DRIVER "pointer unset, weak name set\n" OWN_RESULTS

Test(hook, a_library_keeps_its_own_names_though_the_driver_has_them_too)
{
    assert_contains(compare_opener("", "lazy=\"$BIN/libcuda_namesake_lazy.so\""), OWN_NAMES);
    assert_contains(compare_opener("", "open=\"$BIN/libcuda_namesake_eager.so\""), OWN_NAMES);
    assert_contains(compare_opener("", "global=\"$BIN/libcuda_namesake_eager.so\""), OWN_NAMES);
    assert_contains(assert_silent(shell("LD_PRELOAD=$PRELOAD \"$BIN/cuda_namesake_user\""))->out,
                    OWN_NAMES);
}

Test(hook, a_plug_in_shares_its_pointers_with_a_library_that_embeds_them_too)
{
    assert_contains(compare_opener("", "lazy=\"$BIN/libcuda_namesake_twice.so\""), OWN_NAMES);
}

Test(hook, a_library_finds_names_in_the_others_that_its_plug_in_needs)
{
    assert_contains(compare_opener("", "open=\"$BIN/libcuda_namesake_siblings.so\""),
                    BESIDE_DRIVER);
}

Test(hook, a_library_that_a_plug_in_links_in_front_of_the_driver_stays_in_front)
{
    assert_contains(compare_opener("", "lazy=\"$BIN/libcuda_namesake_in_front.so\""),
                    BESIDE_DRIVER);
}

Test(hook, a_constructor_may_wait_for_a_thread_that_calls_the_driver)
{
    assert_contains(compare_opener("", "open=\"$BIN/libcuda_early_caller.so\""), "thread gives 3");
}
