#include "tests/trace/fixture.h"

#include <stdlib.h>
#include <unistd.h>

#include "tools/common/child.h"
#include "tools/common/json.h"

static char folder[] = P_tmpdir "/hywait-test-XXXXXX";
static char output[1 << 16];
static json_t *loaded;

void enter_folder(void)
{
    REQUIRE(mkdtemp(folder) && chdir(folder) == 0);
}

void remove_folder(void)
{
    const char *const argv[] = {"/bin/rm", "-r", folder, NULL};
    json_decref(loaded);
    REQUIRE_OK(child_capture(argv, NULL, output, sizeof output, 100 * SECOND));
}

int shell(const char *line)
{
    char script[1024];
    snprintf(script, sizeof script, "(%s) 2>&1; echo \"~$?\"", line);
    const char *const argv[] = {"/bin/sh", "-c", script, HYWAIT_COMMAND, TRACE_PROGRAM, NULL};
    const char *const settings[] = {"OCL_ICD_VENDORS=" SIMGPU_PATH, NULL};
    REQUIRE_OK(child_capture(argv, settings, output, sizeof output, 100 * SECOND));
    return (int)strtol(strrchr(output, '~') + 1, NULL, 10);
}

const char *shell_output(void)
{
    return output;
}

const json_t *load(const char *path)
{
    json_error_t error;
    json_decref(loaded);
    loaded = json_load_file(path, JSON_REJECT_DUPLICATES, &error);
    cr_assert_not_null(loaded, "%s, line %d: %s", path, error.line, error.text);
    return loaded;
}

size_t count_events(const json_t *trace, const char *name)
{
    const json_t *events = json_object_get(trace, "traceEvents");
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(events); i++)
        count += strcmp(field_text(json_array_get(events, i), "name"), name) == 0;
    return count;
}

const json_t *last_event(const json_t *trace, const char *name)
{
    const json_t *events = json_object_get(trace, "traceEvents");
    size_t i = json_array_size(events);
    while (i > 0 && strcmp(field_text(json_array_get(events, i - 1), "name"), name) != 0)
        i--;
    cr_assert_gt(i, 0, "there is no %s", name);
    return json_array_get(events, i - 1);
}

const json_t *member(const json_t *object, const char *key, const char *inner_key)
{
    return json_object_get(json_object_get(object, key), inner_key);
}

struct lane open_lane(const struct rig *rig, cl_command_queue_properties properties,
                      const char *policy)
{
    struct lane lane = {rig_queue(rig, properties), NULL};
    REQUIRE_OK(hywait_attach(lane.handle, policy, &lane.queue));
    return lane;
}

void close_lane(struct lane *lane)
{
    hywait_detach(lane->queue);
    clReleaseCommandQueue(lane->handle);
}

cl_event launch(const struct rig *rig, const struct lane *lane, const char *name,
                int64_t duration_ns)
{
    cl_event event = rig_run(rig, lane->handle, duration_ns);
    REQUIRE_OK(hywait_name_work(lane->queue, event, name, 0));
    return event;
}

void await(cl_event event)
{
    REQUIRE_OK(hywait_wait(event, HYWAIT_FOREVER, NULL, NULL));
    clReleaseEvent(event);
}

void record_steady(size_t waits, const char *name)
{
    struct rig rig = rig_open_simulated("", 1);
    struct lane lane = open_lane(&rig, 0, "balanced");
    REQUIRE_OK(hywait_trace_start(TRACE));
    for (size_t i = 0; i < waits; i++)
        await(launch(&rig, &lane, name, 1 * MS));
    REQUIRE_OK(hywait_trace_stop(NULL));
    close_lane(&lane);
    rig_close(&rig);
}
