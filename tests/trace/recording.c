/* What a trace holds, in simulated time. */
#include "tests/trace/fixture.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tools/common/json.h"

TRACE_SUITE(recording);

static double total_ns(const json_t *trace, const char *name)
{
    const json_t *events = json_object_get(trace, "traceEvents");
    double total_us = 0;
    for (size_t i = 0; i < json_array_size(events); i++)
        if (strcmp(field_text(json_array_get(events, i), "name"), name) == 0)
            total_us += field_number(json_array_get(events, i), "dur");
    return 1e3 * total_us;
}

Test(recording, agrees_with_the_statistics)
{
    struct rig rig = rig_open_simulated("", 1);
    struct lane lane = open_lane(&rig, 0, "latency");
    struct hywait_stats stats = {.size = sizeof stats};
    uint64_t seed = 1, dropped = 1;
    REQUIRE_OK(hywait_trace_start(TRACE));
    for (int i = 0; i < 60; i++)
        await(launch(&rig, &lane, "step", rig_random_between(&seed, 4 * MS, 6 * MS)));
    REQUIRE_OK(hywait_trace_stop(&dropped));
    REQUIRE_OK(hywait_queue_stats(lane.queue, &stats));
    await(launch(&rig, &lane, "unrecorded", 1 * MS));

    const json_t *trace = load(TRACE);
    CHECK_EQUAL(dropped, 0);
    CHECK_EQUAL(json_integer_value(member(trace, "otherData", "version")), HYWAIT_TRACE_VERSION);
    cr_assert(json_is_true(member(trace, "metadata", "complete")));
    static const char *const once_a_wait[] = {"enqueue", "estimate", "completion", "wait"};
    for (size_t i = 0; i < COUNT_OF(once_a_wait); i++)
        CHECK_EQUAL(count_events(trace, once_a_wait[i]), 60);
    CHECK_EQUAL(count_events(trace, "sleep"), stats.wakeups);
    CHECK_BETWEEN(total_ns(trace, "sleep"), stats.slept_ns - 1, stats.slept_ns + 1);
    CHECK_BETWEEN(total_ns(trace, "hand-over"), stats.native_ns - 1, stats.native_ns + 1);
    CHECK_BETWEEN(total_ns(trace, "spin"), 0.95 * (double)stats.spun_ns, stats.spun_ns);
    close_lane(&lane);
    rig_close(&rig);
}

Test(recording, keeps_a_name_as_text)
{
    record_steady(2, "a\"b\\c\n\x1b[2J\xff\xc3\xa9\"}]");
    const json_t *work = member(last_event(load(TRACE), "wait"), "args", "work");
    cr_assert_str_eq(json_string_value(work), "a\"b\\c\n\x1b[2J?\xc3\xa9\"}]");
    CHECK_EQUAL(shell("$0 tune " TRACE), 0);
    CHECK_SAID("a\"b\\c??[2J?\xc3\xa9\"}]");
}

Test(recording, has_room_for_the_longest_names)
{
    char name[1000] = "";
    memset(name, '\x01', sizeof name - 1);
    record_steady(200, name);
    CHECK_EQUAL(count_events(load(TRACE), "wait"), 200);
}

Test(recording, stays_whole_and_counts_what_does_not_fit)
{
    struct rlimit limit = {200000, RLIM_INFINITY};
    struct stat status;
    REQUIRE_OK(setrlimit(RLIMIT_FSIZE, &limit));
    record_steady(1000, "step");
    REQUIRE_OK(stat(TRACE, &status));
    CHECK_BETWEEN(status.st_size, 150000, 200000);
    const json_t *trace = load(TRACE);
    size_t missing = 1000 - count_events(trace, "wait");
    CHECK_BETWEEN(json_integer_value(member(trace, "metadata", "dropped")), 3 * missing,
                  30 * missing);
    CHECK_EQUAL(shell("$0 tune " TRACE), 0);
    CHECK_SAID("dropped");
}

Test(recording, replaces_a_longer_file)
{
    record_steady(100, "step");
    record_steady(3, "step");
    CHECK_EQUAL(count_events(load(TRACE), "wait"), 3);
}

Test(recording, refuses_what_it_cannot_do)
{
    REQUIRE_OK(mkfifo("pipe", 0600));
    CHECK_EQUAL(hywait_trace_start(NULL), -EINVAL);
    CHECK_EQUAL(hywait_trace_start("."), -EISDIR);
    CHECK_EQUAL(hywait_trace_start("pipe"), -ENXIO);
    CHECK_EQUAL(hywait_trace_start("no/such/folder"), -ENOENT);
    cr_assert(strstr(hywait_last_error(), "no/such/folder"));
    CHECK_EQUAL(hywait_trace_stop(NULL), -ENOENT);
    REQUIRE_OK(hywait_trace_start(TRACE));
    CHECK_EQUAL(hywait_trace_start("other.json"), -EALREADY);
    REQUIRE_OK(hywait_trace_stop(NULL));
}

Test(recording, never_writes_to_a_descriptor_that_the_program_has_taken_over)
{
    struct rig rig = rig_open_simulated("", 1);
    struct stat status;
    int own = open("own", O_WRONLY | O_CREAT, 0600), next = dup(own);
    close(next);
    REQUIRE_OK(hywait_trace_start(TRACE));
    REQUIRE(dup2(own, next) == next);
    CHECK_EQUAL(hywait_trace_stop(NULL), -EBADF);
    REQUIRE_OK(fstat(next, &status));
    CHECK_EQUAL(status.st_size, 0);
    rig_close(&rig);
}
