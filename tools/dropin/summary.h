/* The report: what a buffer adds up to, for the terminal or as JSON. */
#ifndef HYWAIT_TOOLS_DROPIN_SUMMARY_H
#define HYWAIT_TOOLS_DROPIN_SUMMARY_H

#include <stdio.h>

#include "tools/dropin/report_buffer.h"

struct summary_row {
    int64_t figures[FIGURE_COUNT];
    char name[sizeof((struct report_row *)0)->name];
    char policy[sizeof((struct report_row *)0)->policy];
    int64_t estimate_ns;
    struct summary_row *next; /* Among a queue's kernels. */
};

struct summary_queue {
    const struct report_queue *source;
    bool is_other; /* It stands for all the queues that have no row. */
    struct summary_row row;
    struct summary_row *kernels, other_kernels; /* The list sums to the row. */
};

/* One reading of the buffer, which may still be changing, so that all its figures agree. */
struct summary {
    const struct report_buffer *buffer;
    int64_t elapsed_ns, processes;
    int64_t totals[FIGURE_COUNT]; /* The sum of the queues' rows. */
    int64_t process_cpu_ns, waiting_cpu_ns;
    int64_t other_cpu_ns; /* Of threads that were not waiting, while some thread was. */
    bool others_busy;
    uint32_t rows_dropped;
    uint32_t queue_count, unmatched_count;
    struct report_rule unmatched[REPORT_MAX_RULES];
    struct summary_queue queues[REPORT_MAX_QUEUES + 1];
    struct summary_row kernels[REPORT_MAX_KERNELS];
};

/* The option that sets the budget with this bit number in enum hywait_budget, or NULL. */
const char *summary_budget_name(unsigned bit);

void summary_write_text(const struct summary *summary, FILE *out);
void summary_write_json(const struct summary *summary, FILE *out);

/* Allocates now what writing needs, as it may be done in a signal's handler, from inside malloc. */
void summary_prepare(void);

/* Writes the report to a file or to REPORT_TO_STDERR. A failure gives a notice. */
void summary_write(struct report_buffer *buffer, const char *target);

#endif
