/* The report: what a buffer adds up to, for the terminal or as JSON. */
#ifndef HYWAIT_TOOLS_DROPIN_SUMMARY_H
#define HYWAIT_TOOLS_DROPIN_SUMMARY_H

#include <stdio.h>

#include "tools/dropin/report_buffer.h"

struct summary {
    const struct report_buffer *buffer;
    uint32_t queue_count, kernel_count; /* The rows that are there. */
    uint32_t rows_dropped;
    int64_t other_cpu_ns; /* Of threads that were not waiting, while some thread was. */
    bool others_busy;
    int64_t saved_ns;
};

/* A row as it is shown. */
struct summary_row {
    struct report_row figures;
    int64_t saved_ns;
};

struct summary_row summary_queue(const struct summary *summary, uint32_t index);
struct summary_row summary_kernel(const struct summary *summary, uint32_t index);

/* The option that sets the budget with this bit number in enum hywait_budget, or NULL. */
const char *summary_budget_name(unsigned bit);

void summary_write_text(const struct summary *summary, FILE *out);
void summary_write_json(const struct summary *summary, FILE *out);

/* Allocates now what writing JSON needs, as a signal handler may call exit from inside malloc. */
void summary_prepare(void);

/* Writes the report to a file or to REPORT_TO_STDERR. A failure gives a notice. */
void summary_write(const struct report_buffer *buffer, const char *target);

#endif
