/* Choosing methods and workloads. */
#include <criterion/criterion.h>
#include <criterion/redirect.h>

#include "tools/bench/plan.h"
#include "tools/bench/suites.h"

TestSuite(plan, .timeout = 120, .init = cr_redirect_stderr);

static struct bench_plan plan;

static bool make(const char *methods, const char *workloads)
{
    const struct bench_options options = {.methods = methods, .workloads = workloads, .scale = 1};
    return bench_make_plan(&plan, bench_suites[0], &options);
}

static bool has(const char *method)
{
    return bench_find_method(&plan, method) < plan.method_count;
}

Test(plan, a_method_brings_its_baseline_and_a_peer_both_slacks)
{
    cr_assert(make(" Balanced/Read , JOHN\r\n", NULL));
    cr_assert_eq(plan.method_count, 5);
    cr_assert(has("balanced/read") && has("driver/read") && has("john+1ns") && has("driver"));
}

Test(plan, settings_stay_with_their_policy)
{
    cr_assert(make("power,max-late=50us,max-sleep=2ms,spin,drop-in:latency", NULL));
    cr_assert(has("power,max-late=50us,max-sleep=2ms") && has("spin") && !has("power"));
    const struct bench_method *method = &plan.methods[bench_find_method(&plan, "drop-in:latency")];
    cr_assert(method->drop_in);
    cr_assert_str_eq(method->policy, "latency");
}

Test(plan, a_method_whose_partner_is_left_out_gets_its_own_process)
{
    cr_assert(make("john+1ns", NULL));
    cr_assert_not(plan.methods[bench_find_method(&plan, "john+1ns")].shares_process);
}

Test(plan, a_first_word_names_a_family_of_workloads)
{
    cr_assert(make(NULL, "steady,drift"));
    cr_assert_eq(plan.workload_count, 7);
}

Test(plan, wrong_lists_are_refused)
{
    cr_assert_not(make("balanced,colour=red", NULL));
    cr_assert_not(make(" , ", NULL));
    cr_assert_not(make(NULL, "stead"));
}

Test(plan, every_suite_plans_with_baselines_that_exist)
{
    for (const struct bench_suite *const *suite = bench_suites; *suite; suite++) {
        cr_assert(bench_make_plan(&plan, *suite, &(struct bench_options){.scale = 1}));
        for (size_t i = 0; i < plan.method_count; i++)
            cr_assert(!plan.methods[i].baseline || has(plan.methods[i].baseline));
    }
}
