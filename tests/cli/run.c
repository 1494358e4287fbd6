#include "tests/cli/run.h"

#include "engine/os/os.h"
#include "tools/common/child.h"

char output[1 << 16];

int hywait(const char *arguments)
{
    char line[512];
    snprintf(line, sizeof line, "exec \"$0\" %s 2>&1", arguments);
    const char *const argv[] = {"/bin/sh", "-c", line, HYWAIT_COMMAND, NULL};
    return child_capture(argv, NULL, output, sizeof output, 100 * HYWAIT__SECOND);
}

size_t lines_of_output(void)
{
    size_t lines = 0;
    for (const char *at = output; *at; at++)
        lines += *at == '\n';
    return lines;
}
