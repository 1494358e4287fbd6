/* Forecasts from a trace, beside runs of the same program in simulated time. */
#include "tests/trace/fixture.h"

#include <math.h>

#include "engine/opencl/forget.h"
#include "tools/common/json.h"

#define TURNS 400
#define SEEDS 4
/* Where two plans cost nearly the same, a small error tips the policy from warm to cold. */
#define TIPPED_NS 10e3

TRACE_SUITE(tune);

struct program {
    cl_command_queue_properties properties;
    int64_t least_ns, most_ns;
    int chain;        /* Kernels before each wait. */
    bool works_ahead; /* It enqueues the next kernel before it waits. */
    int64_t host_ns;
    double late_leeway; /* A share of the lateness, on top of the usual tolerance. */
};

struct usage {
    double period_ns, cpu_ns;
};

static struct usage run(const struct rig *rig, const struct program *program, const char *policy,
                        uint64_t seed)
{
    const struct hywait__simulated_clock *clock = rig_simulate(rig, seed);
    hywait__forget();
    struct lane lane = open_lane(rig, program->properties, policy);
    uint64_t durations = 7;
    cl_event ahead = program->works_ahead ? launch(rig, &lane, "step", program->least_ns) : NULL;
    int64_t start_ns = clock->now_ns(), start_cpu_ns = clock->cpu_ns();
    for (int turn = 0; turn < TURNS; turn++) {
        for (int i = 1; i < program->chain; i++)
            clReleaseEvent(launch(rig, &lane, "lead", program->least_ns));
        cl_event event =
            launch(rig, &lane, "step",
                   rig_random_between(&durations, program->least_ns, program->most_ns));
        await(ahead ? ahead : event);
        ahead = ahead ? event : NULL;
        rig->sim->work(program->host_ns);
    }
    if (ahead)
        await(ahead);
    struct usage usage = {(double)(clock->now_ns() - start_ns) / TURNS,
                          (double)(clock->cpu_ns() - start_cpu_ns) / TURNS -
                              (double)program->host_ns};
    close_lane(&lane);
    return usage;
}

static const json_t *queue_of(const json_t *report, size_t index)
{
    return json_array_get(json_object_get(report, "queues"), index);
}

static const json_t *setting_of(const json_t *queue, const char *policy)
{
    const json_t *settings = json_object_get(queue, "settings");
    for (size_t i = 0; i < json_array_size(settings); i++)
        if (strcmp(field_text(json_array_get(settings, i), "policy"), policy) == 0)
            return json_array_get(settings, i);
    cr_assert_fail("%s was not tried", policy);
    return NULL;
}

static void check_forecast(const struct rig *rig, const struct program *program,
                           const json_t *setting)
{
    double driver_ns = run(rig, program, "native", 0).period_ns, late_ns = 0, cpu_ns = 0;
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        struct usage real = run(rig, program, field_text(setting, "policy"), seed);
        late_ns += (real.period_ns - driver_ns) / SEEDS;
        cpu_ns += real.cpu_ns / SEEDS;
    }
    cr_expect_leq(fabs(field_number(setting, "cpu_ns") - cpu_ns), 0.25 * cpu_ns,
                  "%s: %.0f ns of CPU, not %.0f", field_text(setting, "policy"),
                  field_number(setting, "cpu_ns"), cpu_ns);
    cr_expect_leq(fabs(field_number(setting, "late_ns") - late_ns),
                  (0.25 + program->late_leeway) * late_ns + TIPPED_NS, "%s: %.0f ns late, not %.0f",
                  field_text(setting, "policy"), field_number(setting, "late_ns"), late_ns);
}

static void check_program(struct program program, const char *traced_policy, int64_t host_factor)
{
    static const char *const policies[] = {"balanced", "power", "backoff"};
    struct rig rig = rig_open_simulated("", 1);
    for (size_t i = 0; i < SIMGPU_CURVE_POINTS; i++) {
        rig.sim->host->cpu.points[i].value_ns *= host_factor;
        rig.sim->host->overshoot.points[i].value_ns *= host_factor;
        rig.sim->host->cold.points[i].value_ns *= host_factor;
    }
    REQUIRE_OK(hywait_trace_start(TRACE));
    run(&rig, &program, traced_policy, 9);
    REQUIRE_OK(hywait_trace_stop(NULL));
    CHECK_EQUAL(
        shell("$0 tune " TRACE
              " --warm-up 0 --json report --policy balanced --policy power --policy backoff"),
        0);
    const json_t *queue = queue_of(load("report"), 0);
    for (size_t i = 0; i < COUNT_OF(policies); i++)
        check_forecast(&rig, &program, setting_of(queue, policies[i]));
    rig_close(&rig);
}

Test(tune, foretells_jittery_work)
{
    check_program((struct program){0, 2 * MS, 4 * MS, .chain = 1}, "balanced", 1);
}

/* Only the probes tell of this host, and nothing in the trace shows how cold it gets. */
Test(tune, foretells_from_a_trace_that_never_slept_on_a_slow_host)
{
    check_program((struct program){0, 2 * MS, 4 * MS, .chain = 1, .late_leeway = 0.25}, "spin", 3);
}

Test(tune, foretells_steady_work_from_a_trace_that_polled_seldom)
{
    check_program((struct program){0, 1 * MS, 1 * MS, .chain = 1}, "backoff", 1);
}

Test(tune, foretells_chains_with_host_work_between)
{
    check_program((struct program){0, 500 * US, 1500 * US, .chain = 3, .host_ns = 700 * US},
                  "balanced", 1);
}

Test(tune, foretells_an_out_of_order_queue)
{
    check_program(
        (struct program){CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, 1 * MS, 3 * MS, .chain = 1},
        "balanced", 1);
}

Test(tune, knows_that_lateness_is_free_with_work_queued_ahead)
{
    check_program((struct program){0, 3 * MS, 3 * MS, .chain = 1, .works_ahead = true}, "balanced",
                  1);
}

static const json_t *advised(const char *line)
{
    CHECK_EQUAL(shell(line), 0);
    const json_t *queue = queue_of(load("report"), 0);
    CHECK_SAID(field_text(queue, "policy"));
    REQUIRE_OK(hywait_check_policy(field_text(queue, "policy")));
    return setting_of(queue, field_text(queue, "policy"));
}

Test(tune, advises_within_the_budget)
{
    record_steady(200, "step");
    const json_t *prompt = advised("$0 tune " TRACE " --json report --max-late ' 2 US'");
    double prompt_cpu = field_number(prompt, "cpu_share");
    CHECK_BETWEEN(field_number(prompt, "late_ns"), 0, 2e3);
    const json_t *relaxed = advised("$0 tune " TRACE " --json report --max-slowdown 20%");
    CHECK_BETWEEN(field_number(relaxed, "cpu_share"), 0, 0.8 * prompt_cpu);
    const json_t *frugal = advised("$0 tune " TRACE " --json report --max-cpu 4%");
    CHECK_BETWEEN(field_number(frugal, "cpu_share"), 0, 0.04);
    advised("$0 tune " TRACE " --json report --max-cpu 0.1% --max-late 1us");
    CHECK_SAID("No setting meets max-cpu=0.1%,max-late=1us");
}

Test(tune, gives_each_queue_its_own_policy)
{
    struct rig rig = rig_open_simulated("", 1);
    struct lane quick = open_lane(&rig, 0, "balanced"), slow = open_lane(&rig, 0, "balanced");
    uint64_t seed = 1;
    REQUIRE_OK(hywait_trace_start(TRACE));
    for (int i = 0; i < 100; i++) {
        await(launch(&rig, &quick, "quick", rig_random_between(&seed, 1 * MS, 3 * MS)));
        await(launch(&rig, &slow, "slow", 4 * MS));
    }
    REQUIRE_OK(hywait_trace_stop(NULL));
    CHECK_EQUAL(shell("$0 tune " TRACE
                      " --policy spin --policy power,price=1 --max-late 110us --plot plot.svg "
                      "&& grep -q 'Queue 1' plot.svg"),
                0);
    CHECK_SAID("Use: --policy power,price=1 --queue index:0=spin\n");
    close_lane(&quick);
    close_lane(&slow);
    rig_close(&rig);
}

Test(tune, keeps_the_recorded_policy_against_one_that_is_no_better)
{
    struct rig rig = rig_open_simulated("", 1);
    REQUIRE_OK(hywait_trace_start(TRACE));
    run(&rig, &(struct program){0, 2 * MS, 4 * MS, .chain = 1}, "uring", 1);
    REQUIRE_OK(hywait_trace_stop(NULL));
    CHECK_EQUAL(shell("$0 tune " TRACE " --policy futex --policy futex,price=11 --policy uring"),
                0);
    CHECK_SAID("Keep uring:");
    CHECK_SAID("Use: --policy uring\n");
    rig_close(&rig);
}

Test(tune, replaces_a_policy_that_is_clearly_worse)
{
    struct rig rig = rig_open_simulated("", 1);
    REQUIRE_OK(hywait_trace_start(TRACE));
    run(&rig, &(struct program){0, 1 * MS, 1 * MS, .chain = 1}, "spin", 1);
    REQUIRE_OK(hywait_trace_stop(NULL));
    CHECK_EQUAL(shell("$0 tune " TRACE " --policy spin --policy balanced"), 0);
    CHECK_SAID("Use: --policy balanced\n");
    cr_assert_null(strstr(shell_output(), "Keep"));
    rig_close(&rig);
}

Test(tune, tries_a_plug_in_unasked_and_names_its_file_if_it_wins)
{
    record_steady(100, "step");
    CHECK_EQUAL(shell("$0 tune " TRACE " --plugin " PLUGIN " --policy spin"), 0);
    CHECK_SAID("Use: --policy most --plugin '" PLUGIN "'\n");
}

Test(tune, samples_a_long_trace)
{
    record_steady(9000, "step");
    CHECK_EQUAL(shell("$0 tune " TRACE " --policy power"), 0);
    CHECK_SAID("3000 of 9000 waits");
}

Test(tune, refuses_bad_options_and_spares_the_trace)
{
    record_steady(5, "step");
    CHECK_EQUAL(shell("$0 tune " TRACE " --max-late soon"), 2);
    CHECK_SAID("'soon'");
    CHECK_EQUAL(shell("$0 tune " TRACE " --policy fastest"), 2);
    CHECK_SAID("'fastest'");
    CHECK_EQUAL(shell("$0 tune " TRACE " --json ./" TRACE), 2);
    CHECK_EQUAL(shell("$0 tune " TRACE " --plot no/such.svg"), 1);
    CHECK_EQUAL(shell("HYWAIT_TRACE=" TRACE " $0 tune " TRACE), 0);
    CHECK_EQUAL(count_events(load(TRACE), "wait"), 5);
}
