#include "tools/common/format.h"

#include <math.h>
#include <stdio.h>

static int decimals_for(double value)
{
    return fabs(value) >= 99.95 ? 0 : fabs(value) >= 9.995 ? 1 : 2;
}

static struct formatted with_unit(double value, int decimals, const char *unit)
{
    struct formatted result = {"-"};
    if (fabs(value) >= 1e15)
        snprintf(result.text, sizeof result.text, "%.2e%s", value, unit);
    else if (!isnan(value))
        snprintf(result.text, sizeof result.text, "%.*f%s", decimals, value, unit);
    return result;
}

struct formatted format_duration(double ns)
{
    static const char *const units[] = {" ns", " us", " ms", " s"};
    size_t unit = 0;
    for (; unit + 1 < sizeof units / sizeof *units && fabs(ns) >= 999.5; unit++)
        ns /= 1000;
    return with_unit(ns, unit ? decimals_for(ns) : 0, units[unit]);
}

struct formatted format_percent(double share)
{
    return with_unit(100 * share, decimals_for(100 * share), "%");
}

struct formatted format_ratio(double ratio)
{
    return with_unit(ratio, decimals_for(ratio), "x");
}

struct formatted format_number(double number)
{
    return with_unit(number, number == floor(number) ? 0 : decimals_for(number), "");
}
