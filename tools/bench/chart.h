/* A report's picture: CPU against lateness, with hywait's curve among the peers. */
#ifndef HYWAIT_TOOLS_BENCH_CHART_H
#define HYWAIT_TOOLS_BENCH_CHART_H

#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>

bool bench_can_chart(const json_t *report);
bool bench_write_chart(const json_t *report, FILE *out);

#endif
