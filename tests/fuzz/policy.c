/* Any text is a policy with sane settings, or gets an error that is safe to print. */
#include "tests/fuzz/fuzz.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "engine/core/spec.h"

static bool is_unset_or_within(double value, double least, double most)
{
    return value == 0 || (value >= least && value <= most);
}

static void check_settings(const struct hywait__spec *spec)
{
    MUST(spec->policy && spec->price >= 1e-3 && spec->price <= 1e6);
    MUST(is_unset_or_within(spec->max_late_ns, 1e3, 86400e9));
    MUST(is_unset_or_within(spec->max_sleep_ns, 1e3, 86400e9));
    MUST(is_unset_or_within(spec->watchdog_ns, 1e3, 86400e9));
    MUST(is_unset_or_within(spec->max_cpu, 1e-5, 1));
    MUST(is_unset_or_within(spec->max_slowdown, 1e-5, 1));
}

static void check_error(int error)
{
    MUST((error == -EINVAL || error == -E2BIG) && *hywait_last_error());
    for (const char *at = hywait_last_error(); *at; at++)
        MUST(!iscntrl((unsigned char)*at));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct hywait__spec spec, shouted;
    char *text = strndup((const char *)data, size);
    MUST(text);
    int error = hywait__spec_parse(text, &spec);
    if (error)
        check_error(error);
    else
        check_settings(&spec);

    for (char *at = text; *at; at++)
        *at = (char)toupper((unsigned char)*at);
    MUST(hywait__spec_parse(text, &shouted) == error);
    MUST(error || (shouted.policy == spec.policy && shouted.price == spec.price));
    free(text);
    return 0;
}
