/* The report: a JSON document from which the tables and the plot are made. */
#ifndef HYWAIT_TOOLS_BENCH_REPORT_H
#define HYWAIT_TOOLS_BENCH_REPORT_H

#include "tools/bench/rounds.h"

#define BENCH_REPORT_VERSION 1

/* Compares each sample with its baseline's, then summarises the rounds. */
json_t *bench_report(const struct bench_results *results, const struct bench_choice *choice);

/* These take any JSON at all, and give NULL or NaN for what is not there. */
json_t *bench_row(const json_t *report, const char *workload, const char *method);
double bench_median(const json_t *row, const char *metric);

/* Prints the rows that pass the filter, which may be NULL, under the suite's columns. */
void bench_print_rows(const struct bench_suite *suite, const json_t *report,
                      bool (*shown)(const json_t *report, const json_t *row));
void bench_print_goals(const json_t *report);

#endif
