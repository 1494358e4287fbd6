#include "tools/dropin/settings.h"

#include <hywait/queue.h>

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "engine/internal.h"
#include "tools/common/plugin.h"
#include "tools/dropin/own_waits.h"
#include "tools/dropin/rules.h"
#include "tools/dropin/write_signals.h"

#define MAX_NOTICES 20

static int load_plugin(const char *path)
{
    return plugin_load(path) ? 0 : -EINVAL;
}

static int check_readable(const char *path)
{
    int cause = access(path, R_OK) == 0 ? 0 : errno;
    return cause ? hywait__fail(cause, "cannot read '%.200s': %s", path, strerror(cause)) : 0;
}

const struct setting settings[SETTING_COUNT] = {
    [SETTING_PLUGIN] = {"plugin", "HYWAIT_PLUGIN", "FILE", "Load a policy from a shared object",
                        load_plugin, .is_path = true},
    [SETTING_POLICY] = {"policy", "HYWAIT_POLICY", "SPEC",
                        "The policy of every queue, such as balanced,max-late=50us",
                        .accept = hywait_check_policy},
    [SETTING_QUEUE] = {"queue", "HYWAIT_QUEUE", "SELECTOR=SPEC",
                       "The policy for index:N, device:NAME, kernel:NAME or program:NAME; may be "
                       "repeated",
                       rules_load, .repeats = true},
    [SETTING_CONFIG] = {"config", HYWAIT__CONFIG_VARIABLE, "FILE",
                        "Read rules from FILE, and not from /etc/hywait.conf and the user's own",
                        check_readable, .is_path = true},
    [SETTING_REPORT] = {"report", "HYWAIT_REPORT", "FILE",
                        "Report at exit: to stderr, or as JSON to FILE",
                        .implied = REPORT_TO_STDERR, .is_path = true},
    [SETTING_TRACE] = {"trace", HYWAIT__TRACE_VARIABLE, "FILE",
                       "Record the waits, for Perfetto and hywait tune", .is_path = true},
    [SETTING_POLL_WAIT] = {"poll-wait", "HYWAIT_POLL_WAIT", "TIME",
                           "Let a status query in a tight loop wait, for at most TIME (10ms)",
                           own_waits_set_limit, .implied = "on"},
};

static char *values[SETTING_COUNT];

int setting_set(enum setting_id id, const char *value)
{
    char *copy = strdup(value);
    if (!copy)
        return hywait__fail(ENOMEM, "out of memory");
    const char *start = hywait__trim(copy);
    memmove(copy, start, strlen(start) + 1);
    int error = settings[id].accept ? settings[id].accept(copy) : 0;
    if (!error && !*copy)
        error = hywait__fail(EINVAL, "expected %s", settings[id].argument);
    free(error ? copy : values[id]);
    if (!error)
        values[id] = copy;
    return error;
}

void setting_read_variable(enum setting_id id)
{
    /* A privileged process must not load code or write files at its caller's word. */
    const char *value = secure_getenv(settings[id].variable);
    if (!value || !value[strspn(value, " \t\r\n")] || setting_set(id, value) == 0)
        return;
    hywait__notice("ignoring %s: %s", settings[id].variable, hywait_last_error());
    unsetenv(settings[id].variable);
}

const char *setting_value(enum setting_id id)
{
    return values[id];
}

const char *setting_report_target(void)
{
    const char *value = values[SETTING_REPORT];
    if (!value || hywait__is_switch(value, false))
        return NULL;
    return hywait__is_switch(value, true) ? REPORT_TO_STDERR : value;
}

static void print_notice(const char *message, void *data)
{
    /* The engine gives one notice at a time, perhaps in a signal's handler. */
    static unsigned printed;
    static char line[1024];
    (void)data;
    if (printed == MAX_NOTICES)
        return;
    printed++;
    IGNORE_WRITE_SIGNALS;
    snprintf(line, sizeof line, "hywait: %s%s\n", message,
             printed == MAX_NOTICES ? " (no more warnings will be shown)" : "");
    (void)TEMP_FAILURE_RETRY(write(STDERR_FILENO, line, strlen(line)));
}

void print_notices(void)
{
    hywait_set_notice_handler(print_notice, NULL);
}
