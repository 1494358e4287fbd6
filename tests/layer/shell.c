#include "tests/layer/shell.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>

static char folder[] = "/tmp/hywait-test-XXXXXX";
static json_t *report;

static const char *in_folder(const char *name)
{
    static char path[256];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return path;
}

void shell_set_up(void)
{
    static const char *const unset[] = {"HYWAIT_POLICY",  "HYWAIT_QUEUE",  "HYWAIT_REPORT",
                                        "HYWAIT_SIMGPU",  "OPENCL_LAYERS", "OCL_ICD_FILENAMES",
                                        "XDG_RUNTIME_DIR"};
    for (size_t i = 0; i < sizeof unset / sizeof *unset; i++)
        unsetenv(unset[i]);
    cr_assert(mkdtemp(folder));
    setenv("DIR", folder, 1);
    setenv("TMPDIR", folder, 1);
    setenv("HYWAIT", HYWAIT_PATH, 1);
    setenv("LAYER", LAYER_PATH, 1);
    setenv("BIN", PROGRAMS_PATH, 1);
    setenv("SIMGPU", SIMGPU_PATH, 1);
    setenv("OCL_ICD_VENDORS", SIMGPU_PATH, 1);
}

void shell_tear_down(void)
{
    json_decref(report);
    cr_expect_eq(system("rm -rf \"$DIR\""), 0);
}

static void read_file(const char *name, char *text, size_t size)
{
    FILE *file = fopen(in_folder(name), "re");
    cr_assert(file);
    text[fread(text, 1, size - 1, file)] = '\0';
    fclose(file);
}

const struct outcome *shell(const char *format, ...)
{
    static struct outcome outcome;
    char line[4096], script[8192];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    snprintf(script, sizeof script,
             "cd \"$DIR\"; rm -f report.json; exec </dev/null >out 2>err\n"
             "run() { \"$HYWAIT\" run --report=\"$DIR/report.json\" \"$@\"; }\n%s",
             line);
    outcome.status = system(script);
    read_file("out", outcome.out, sizeof outcome.out);
    read_file("err", outcome.err, sizeof outcome.err);
    json_decref(report);
    report = json_load_file(in_folder("report.json"), 0, NULL);
    return &outcome;
}

const struct outcome *assert_exit(const struct outcome *outcome, int code)
{
    cr_assert(WIFEXITED(outcome->status) && WEXITSTATUS(outcome->status) == code,
              "wait status %#x, not exit %d:\n%s%s", outcome->status, code, outcome->out,
              outcome->err);
    return outcome;
}

const struct outcome *assert_silent(const struct outcome *outcome)
{
    cr_assert_str_empty(assert_exit(outcome, 0)->err, "it printed:\n%s", outcome->err);
    return outcome;
}

json_t *reported(const char *path)
{
    json_t *value = report;
    for (char *rest = strdupa(path); rest;) {
        const char *key = strsep(&rest, ".");
        value = json_is_array(value) ? json_array_get(value, strtoul(key, NULL, 10))
                                     : json_object_get(value, key);
    }
    cr_assert(value, "the report has no %s", path);
    return value;
}

long long reported_number(const char *path)
{
    cr_assert(json_is_integer(reported(path)));
    return json_integer_value(reported(path));
}

const char *reported_text(const char *path)
{
    cr_assert(json_is_string(reported(path)));
    return json_string_value(reported(path));
}
