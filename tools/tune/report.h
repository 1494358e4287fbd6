/* The findings: a JSON document, from which the tables and the plot are made. */
#ifndef HYWAIT_TOOLS_TUNE_REPORT_H
#define HYWAIT_TOOLS_TUNE_REPORT_H

#include <stdio.h>

#include "tools/tune/advice.h"

#define TUNE_REPORT_VERSION 1

/* Replays each queue that was waited on. Gives NULL if there is none. */
json_t *tune_report(const struct recording *recording, const struct wishes *wishes);

void tune_print(const json_t *report);

/* Draws the queue that was busiest. Returns whether it was written. */
bool tune_plot(const json_t *report, FILE *out);

#endif
