/* An SVG picture of CPU against lateness, on logarithmic axes, with a label at every point. */
#ifndef HYWAIT_TOOLS_COMMON_PLOT_H
#define HYWAIT_TOOLS_COMMON_PLOT_H

#include <stdio.h>

#define PLOT_MAX_POINTS 64

enum plot_mark {
    PLOT_OTHER,
    PLOT_CURVE, /* Joined to the others of the curve, in order of CPU. */
    PLOT_CHOSEN /* On the curve, and stressed. */
};

struct plot_point {
    const char *label;
    double late_ns;   /* Drawn as 1 us if it is less. */
    double cpu_share; /* Drawn as 0.01% if it is less. */
    enum plot_mark mark;
};

/* Any of the texts may hold any bytes. A NULL legend is left out. */
struct plot {
    const char *title, *subtitle;
    const char *curve_legend, *other_legend;
    const struct plot_point *points;
    size_t count;
};

/* Returns 0, -EINVAL for no points or too many, or -EIO. */
int plot_write_svg(const struct plot *plot, FILE *out);

#endif
