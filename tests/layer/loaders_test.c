/* Getting into the path under each kind of loader, without changing what the program sees. */

#include <stdlib.h>

#include "tests/layer/shell.h"

static void set_up(void)
{
    shell_set_up();
    /* PoCL leaks, and so does a loader that is closed; a preloaded library comes before ASan's. */
    setenv("ASAN_OPTIONS", "detect_leaks=0:verify_asan_link_order=0", 1);
}

TestSuite(loaders, .init = set_up, .fini = shell_tear_down, .timeout = SHELL_TIMEOUT_S);

/* PoCL is named in a variable that only the mock reads, and comes first though it is no GPU. */
#define TWO_DRIVERS                                                \
    "mkdir -p vendors; echo \"$SIMGPU\" >vendors/sim.icd; export " \
    "OCL_ICD_VENDORS=\"$DIR/vendors/\" "                           \
    "OCL_ICD_FILENAMES=$(cat /etc/OpenCL/vendors/pocl.icd); "
#define MOCK_FIRST TWO_DRIVERS "export LD_LIBRARY_PATH=\"$BIN/mock\"; "

static const struct outcome *run_beside_stock(const char *set_up, const char *program)
{
    return assert_exit(shell("%s %s >stock && run %s >ours && diff stock ours && cat ours", set_up,
                             program, program),
                       0);
}

static const struct outcome *assert_handled(const char *set_up, const char *program, int waits)
{
    const struct outcome *outcome = assert_silent(run_beside_stock(set_up, program));
    cr_assert_eq(reported_number("waits"), waits, "%s", program);
    return outcome;
}

Test(loaders, linked_and_opened_under_either_name)
{
    assert_handled("", "\"$BIN/layer_linked\"", 3);
    assert_handled("", "\"$BIN/layer_opener\" libOpenCL.so", 3);
    assert_handled("", "\"$BIN/layer_opener\" libOpenCL.so.1", 3);
}

Test(loaders, closed_and_opened_again_beside_a_bundled_copy)
{
    assert_handled("cp " SYSTEM_LOADER " bundled.so;",
                   "\"$BIN/layer_opener\" ./bundled.so libOpenCL.so.1 libOpenCL.so.1", 9);
}

Test(loaders, a_layer_that_is_preloaded_or_listed_twice_handles_each_wait_once)
{
    assert_handled("", "env LD_PRELOAD=\"$LAYER\" \"$BIN/layer_linked\"", 3);
    assert_handled("cp \"$LAYER\" copy.so; export OPENCL_LAYERS=\"$DIR/copy.so\";",
                   "\"$BIN/layer_linked\"", 3);
    assert_handled("", "\"$HYWAIT\" run \"$BIN/layer_linked\"", 3);
}

Test(loaders, a_layerless_loader_is_displaced_and_the_platforms_keep_their_order)
{
    const char *seen = assert_handled(MOCK_FIRST, "\"$BIN/layer_linked\"", 3)->out;
    assert_contains(seen, "Portable Computing Language\nhywait simulated GPU\n");
    assert_handled(MOCK_FIRST, "\"$BIN/layer_opener\" libOpenCL.so.1", 3);
    assert_handled(MOCK_FIRST, "\"$HYWAIT\" run sh -c '\"$BIN/layer_linked\"'", 3);
}

Test(loaders, a_program_that_never_used_the_layerless_loader_keeps_its_own_list)
{
    const char *seen = assert_handled(MOCK_FIRST, "\"$BIN/layer_opener\" libOpenCL.so", 3)->out;
    cr_assert(!strstr(seen, "Portable"));
}

Test(loaders, a_child_may_choose_other_drivers)
{
    const char *seen =
        assert_handled(MOCK_FIRST, "env -u OCL_ICD_FILENAMES \"$BIN/layer_linked\"", 3)->out;
    cr_assert(!strstr(seen, "Portable"));
}

Test(loaders, a_layerless_loader_in_the_programs_own_folder_is_displaced)
{
    assert_handled(TWO_DRIVERS, "\"$BIN/layer_bundling\"", 3);
}

Test(loaders, nothing_is_swapped_when_the_lists_would_differ)
{
    const struct outcome *outcome =
        run_beside_stock(MOCK_FIRST "export MOCK_LOADER_REVERSES=1;", "\"$BIN/layer_linked\"");
    assert_contains(outcome->err, "not in the path");
    assert_contains(outcome->err, "To mend it");
    cr_assert_eq(reported_number("waits"), 0);
}

Test(loaders, the_report_says_when_no_process_loaded_the_layer)
{
    const struct outcome *outcome =
        run_beside_stock(TWO_DRIVERS, "\"$BIN/layer_opener\" \"$BIN/mock/libOpenCL.so.1\"");
    assert_contains(outcome->err, "no wait was handled");
}
