/* Placing labels beside their points, clear of each other, of the points and of the lines. */
#ifndef HYWAIT_TOOLS_COMMON_LABELS_H
#define HYWAIT_TOOLS_COMMON_LABELS_H

#include <stdbool.h>
#include <stddef.h>

struct box {
    double left, top, right, bottom;
};

struct label {
    double x, y; /* The point. */
    double width, height;
    const struct label *joined_to; /* A line runs from this point to that one, or NULL. */
    struct box box;                /* The result. */
    bool far;                      /* The result is so far off that it needs a leader line. */
};

void labels_place(struct label *labels, size_t count, struct box frame);

double box_overlap(struct box a, struct box b); /* An area. */

/* Where a leader line from the point meets its label. */
void label_anchor(const struct label *label, double *x, double *y);

#endif
