/* Reading and writing the tools' JSON reports. Inline, so that only its users need jansson. */
#ifndef HYWAIT_TOOLS_COMMON_JSON_H
#define HYWAIT_TOOLS_COMMON_JSON_H

#include <jansson.h>
#include <math.h>
#include <stdbool.h>

/* These take any JSON at all, and give "", NaN or false for what is not there. */
static inline const char *field_text(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static inline double field_number(const json_t *object, const char *key)
{
    const json_t *number = json_object_get(object, key);
    return json_is_number(number) ? json_number_value(number) : NAN;
}

static inline bool field_is_true(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

/* JSON's null if the value is not finite. */
static inline json_t *json_finite(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

static inline bool json_write_report(const json_t *report, FILE *out)
{
    return json_dumpf(report, out, JSON_INDENT(1) | JSON_REAL_PRECISION(7)) == 0 &&
           fputc('\n', out) != EOF;
}

#endif
