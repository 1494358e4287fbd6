/* Reading traces that are cut, saved again, or not traces at all. */
#include "tests/trace/fixture.h"

#include <stdio.h>

#include "tools/tune/reader.h"

TRACE_SUITE(reader);

static void check_refused(const char *preparation, const char *message)
{
    CHECK_EQUAL(shell(preparation), 0);
    CHECK_EQUAL(shell("$0 tune bad"), 1);
    CHECK_SAID(message);
}

Test(reader, takes_a_file_that_is_cut_anywhere_as_far_as_it_goes)
{
    static char text[1 << 16];
    record_steady(2, "caf\xc3\xa9 \xf0\x9f\x90\x88");
    CHECK_EQUAL(shell("grep -v '\"probe\"\\|\"sleep\"\\|\"spin\"' " TRACE " > short"), 0);
    FILE *file = fopen("short", "r");
    size_t size = fread(text, 1, sizeof text - 1, file), waits = 0;
    fclose(file);
    for (size_t kept = (size_t)(strchr(text, '[') - text); kept < size; kept++) {
        struct recording recording;
        struct complaint complaint;
        cr_assert(read_trace_text(text, kept, &recording, &complaint), "at %zu: %s", kept,
                  complaint.text);
        cr_assert_eq(recording.cut_line == 0, kept == size - 1, "at %zu", kept);
        size_t found = recording.queues ? COUNT(recording.queues->waits) : 0;
        CHECK_BETWEEN(found, waits, waits + 1);
        waits = found;
        recording_free(&recording);
    }
    CHECK_EQUAL(waits, 2);
}

Test(reader, says_where_a_file_is_cut)
{
    record_steady(100, "step");
    CHECK_EQUAL(shell("head -n 400 " TRACE " > cut; $0 tune cut"), 0);
    CHECK_SAID("cut short at line 400");
    CHECK_SAID("Use: --policy ");
}

Test(reader, passes_over_unknown_events_and_says_so)
{
    record_steady(9, "step");
    CHECK_EQUAL(shell("sed 's/\"estimate\"/\"guess\"/' " TRACE " > other; $0 tune other"), 0);
    CHECK_SAID("9 events of unknown kinds");
}

Test(reader, gives_one_result_however_the_file_was_saved)
{
    record_steady(40, "step");
    REQUIRE_OK(json_dump_file(load(TRACE), "pretty", JSON_INDENT(2) | JSON_SORT_KEYS));
    CHECK_EQUAL(shell("$0 tune " TRACE " > expected && $0 tune pretty | cmp expected && "
                      "(printf '\\357\\273\\277'; sed 's/$/\\r/' " TRACE ") | "
                      "$0 tune /dev/stdin | cmp expected"),
                0);
}

/* Each letter is a verdict on the driver, which ten waits then follow: sPins, sLeeps or Untried. */
static struct recorded_queue read_verdicts(const char *letters)
{
    struct recording recording;
    recording_init(&recording);
    json_t *wait = json_pack("{ss si si s{si si sb sb}}", "name", "wait", "ts", 1, "dur", 1, "args",
                             "queue", 0, "command", 0, "notified", false, "whole_queue", false);
    for (; *letters; letters++) {
        bool sleeps = *letters == 'L';
        json_t *facts = json_pack("{ss s{si ss sb ss sb sb si}}", "name", "queue", "args", "queue",
                                  0, "policy", "balanced", "in_order", true, "driver_wait",
                                  sleeps            ? "sleeps"
                                  : *letters == 'P' ? "spins"
                                                    : "untried",
                                  "prompt_callbacks", sleeps, "pollable", !sleeps, "marker_ns", 0);
        cr_assert_null(recording_add(&recording, facts));
        json_decref(facts);
        for (int i = 0; i < 10; i++)
            cr_assert_null(recording_add(&recording, wait));
    }
    struct recorded_queue queue = *recording.queues;
    json_decref(wait);
    recording_free(&recording);
    return queue;
}

Test(reader, judges_the_driver_by_the_whole_trace)
{
    struct recorded_queue spins = read_verdicts("UPPUL"), sleeps = read_verdicts("LLLLP");
    cr_assert(!spins.driver_sleeps && !spins.prompt_callbacks && spins.pollable);
    cr_assert(sleeps.driver_sleeps && sleeps.prompt_callbacks && !sleeps.pollable);
    cr_assert(read_verdicts("UUULU").driver_sleeps);
}

Test(reader, names_what_is_wrong_with_a_file)
{
    record_steady(5, "step");
    check_refused("true", "No such file");
    check_refused(": > bad", "is empty");
    check_refused("echo '{\"traceEvents\":[]}' > bad", "not a hywait trace");
    check_refused("cp /bin/sh bad", "not a hywait trace");
    check_refused("iconv -t UTF-16 " TRACE " > bad", "UTF-16");
    check_refused("sed '1s/\"version\":1/\"version\":2/' " TRACE " > bad", "format version 2");
    check_refused("sed '9s/:/;/' " TRACE " > bad", "damaged at line 9");
    check_refused("sed '9s/\"ts\":/\"ts\":-1/' " TRACE " > bad", "wrong \"ts\" at line 9");
    check_refused("cat " TRACE " " TRACE " > bad", "more follows");
    check_refused("grep -v '\"wait\"' " TRACE " | head -n 50 > bad", "no finished wait");
    check_refused("cp " TRACE " bad; truncate -s 1T bad", "at most 256 MiB");
    check_refused("rm bad; mkdir bad", "Is a directory");
}
