#include <criterion/criterion.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tools/common/labels.h"
#include "tools/common/plot.h"

#define LABELS 20

TestSuite(plot, .timeout = 120);

Test(plot, labels_stay_apart_and_inside_however_the_points_crowd)
{
    const struct box frame = {0, 0, 780, 420};
    for (unsigned trial = 0, seed = 1; trial < 8; trial++) {
        struct label labels[LABELS];
        int spread = 50 + 50 * (int)trial;
        for (size_t i = 0; i < LABELS; i++)
            labels[i] = (struct label){200 + rand_r(&seed) % spread, 10 + rand_r(&seed) % spread,
                                       30 + rand_r(&seed) % 60, .height = 15};
        labels_place(labels, LABELS, frame);
        for (size_t i = 0; i < LABELS; i++) {
            cr_assert(box_overlap(labels[i].box, frame) >
                      0.99 * labels[i].width * labels[i].height);
            for (size_t other = 0; other < i; other++)
                cr_assert(box_overlap(labels[i].box, labels[other].box) < 5, "trial %u", trial);
        }
    }
}

Test(plot, odd_text_and_numbers_still_make_a_picture)
{
    const struct plot_point points[] = {{"<script>", -5, 0, PLOT_CURVE},
                                        {"b", NAN, INFINITY, PLOT_OTHER}};
    struct plot plot = {"a & b", "", NULL, NULL, points, 2};
    char *svg = NULL;
    size_t size;
    FILE *out = open_memstream(&svg, &size);
    cr_assert_eq(plot_write_svg(&plot, out), 0);
    plot.count = 0;
    cr_assert_eq(plot_write_svg(&plot, out), -EINVAL);
    fclose(out);
    cr_assert(strstr(svg, "&#60;script&#62;") && strstr(svg, "a &#38; b"));
    cr_assert(!strstr(svg, "nan") && !strstr(svg, "inf"));
    free(svg);
}
