/* Numbers as people read them. Use a result in place: printf("%s", format_duration(ns).text). */
#ifndef HYWAIT_TOOLS_COMMON_FORMAT_H
#define HYWAIT_TOOLS_COMMON_FORMAT_H

struct formatted {
    char text[32];
};

/* Each keeps about three significant digits, and shows NaN as "-". */
struct formatted format_duration(double ns);   /* "12.3 us" */
struct formatted format_percent(double share); /* 0.062 is "6.20%" */
struct formatted format_ratio(double ratio);   /* "1.52x" */
struct formatted format_number(double number); /* "3.14", and "12" for a whole number */

/* The ending of a regular noun that follows this count. */
static inline const char *format_plural(double count)
{
    return count == 1 ? "" : "s";
}

#endif
