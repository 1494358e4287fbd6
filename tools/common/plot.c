#include "tools/common/plot.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "tools/common/format.h"
#include "tools/common/labels.h"
#include "tools/common/text.h"

#define WIDTH 880
#define HEIGHT 560
#define LABEL_HEIGHT 15.0
#define CHARACTER_WIDTH 7.4 /* A generous mean for 12-pixel sans-serif text. */
#define CURVE_COLOUR "#0b62c4"
#define OTHER_COLOUR "#b5530a"
#define QUIET_COLOUR "#555"

static const struct box frame = {76, 76, WIDTH - 24, HEIGHT - 58};

/* Values are held as their base-10 logarithms. */
struct axis {
    double least, most;
    double from_pixel, to_pixel;
};

struct layout {
    struct axis x, y;
    size_t count;
    struct plot_point points[PLOT_MAX_POINTS];
    struct label labels[PLOT_MAX_POINTS];
};

static double pixel(const struct axis *axis, double value)
{
    double along = (log10(value) - axis->least) / (axis->most - axis->least);
    return axis->from_pixel + along * (axis->to_pixel - axis->from_pixel);
}

static void include(struct axis *axis, double value, double margin)
{
    axis->least = fmin(axis->least, log10(value) - margin);
    axis->most = fmax(axis->most, log10(value) + margin);
}

static int by_cpu(const void *left, const void *right)
{
    const struct plot_point *a = left, *b = right;
    return (a->cpu_share > b->cpu_share) - (a->cpu_share < b->cpu_share);
}

static void fit_points(struct layout *layout, const struct plot *plot)
{
    layout->x = (struct axis){INFINITY, -INFINITY, frame.left, frame.right};
    layout->y = (struct axis){INFINITY, -INFINITY, frame.bottom, frame.top};
    layout->count = plot->count;
    for (size_t i = 0; i < plot->count; i++) {
        struct plot_point *point = &layout->points[i];
        *point = plot->points[i];
        point->late_ns = fmin(fmax(point->late_ns, 1e3), 1e12);
        point->cpu_share = fmin(fmax(point->cpu_share, 1e-4), 1e3);
        include(&layout->x, point->late_ns, 0.5);
        include(&layout->y, point->cpu_share, 0.2);
    }
    qsort(layout->points, layout->count, sizeof *layout->points, by_cpu);
}

static void place_labels(struct layout *layout)
{
    const struct label *on_curve = NULL;
    for (size_t i = 0; i < layout->count; i++) {
        const struct plot_point *point = &layout->points[i];
        double weight = point->mark == PLOT_CHOSEN ? 1.1 : 1;
        layout->labels[i] = (struct label){
            .x = pixel(&layout->x, point->late_ns),
            .y = pixel(&layout->y, point->cpu_share),
            .width = weight * CHARACTER_WIDTH * (double)text_length(point->label),
            .height = LABEL_HEIGHT,
            .joined_to = point->mark == PLOT_OTHER ? NULL : on_curve,
        };
        on_curve = point->mark == PLOT_OTHER ? on_curve : &layout->labels[i];
    }
    labels_place(layout->labels, layout->count, frame);
}

static void write_text(FILE *out, double x, double y, const char *colour, const char *attributes,
                       const char *text)
{
    fprintf(out, "<text x=\"%.1f\" y=\"%.1f\" fill=\"%s\" %s>", x, y, colour, attributes);
    text_write_xml(out, text);
    fputs("</text>\n", out);
}

static void write_line(FILE *out, struct box ends, const char *colour, double width)
{
    fprintf(out, "<path d=\"M%.1f %.1fL%.1f %.1f\" stroke=\"%s\" stroke-width=\"%g\"/>\n",
            ends.left, ends.top, ends.right, ends.bottom, colour, width);
}

static const char *colour_of(enum plot_mark mark)
{
    return mark == PLOT_OTHER ? OTHER_COLOUR : CURVE_COLOUR;
}

static void write_marker(FILE *out, double x, double y, enum plot_mark mark)
{
    if (mark == PLOT_OTHER)
        fprintf(out, "<path d=\"M%.1f %.1fl6 6-6 6-6-6z\"", x, y - 6);
    else
        fprintf(out, "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"%g\"", x, y,
                mark == PLOT_CHOSEN ? 7 : 4.5);
    fprintf(out, " fill=\"%s\" stroke=\"white\"/>\n", colour_of(mark));
}

static void write_lateness_tick(FILE *out, double x, double late_ns)
{
    char *unit, text[32];
    struct formatted duration = format_duration(late_ns);
    double number = strtod(duration.text, &unit);
    snprintf(text, sizeof text, "%g%s", number, unit);
    write_line(out, (struct box){x, frame.top, x, frame.bottom}, "#e4e4e4", 1);
    write_text(out, x, frame.bottom + 18, QUIET_COLOUR, "text-anchor=\"middle\"", text);
}

static void write_cpu_tick(FILE *out, double y, double share)
{
    char text[32];
    snprintf(text, sizeof text, "%g%%", 100 * share);
    write_line(out, (struct box){frame.left, y, frame.right, y}, "#e4e4e4", 1);
    write_text(out, frame.left - 8, y + 4, QUIET_COLOUR, "text-anchor=\"end\"", text);
}

/* At 1, 2 and 5 in each decade, or at 1 alone on a long axis. */
static void write_ticks(FILE *out, const struct axis *axis, void (*write)(FILE *, double, double))
{
    static const double steps[] = {1, 2, 5};
    size_t step_count = axis->most - axis->least > 3.5 ? 1 : 3;
    for (int decade = (int)floor(axis->least); decade <= axis->most; decade++) {
        for (size_t i = 0; i < step_count; i++) {
            double value = steps[i] * pow(10, decade);
            if (log10(value) >= axis->least && log10(value) <= axis->most)
                write(out, pixel(axis, value), value);
        }
    }
}

static void write_axes(FILE *out, const struct layout *layout)
{
    write_ticks(out, &layout->x, write_lateness_tick);
    write_ticks(out, &layout->y, write_cpu_tick);
    fprintf(out, "<path d=\"M%g %gV%gH%g\" fill=\"none\" stroke=\"#888\"/>\n", frame.left,
            frame.top, frame.bottom, frame.right);
    write_text(
        out, (frame.left + frame.right) / 2, HEIGHT - 16, "black", "text-anchor=\"middle\"",
        "Lateness of a wait (under 1 us is drawn as 1 us). Lower and further left is better.");
    write_text(out, -(frame.top + frame.bottom) / 2, 22, "black",
               "text-anchor=\"middle\" transform=\"rotate(-90)\"", "CPU, as a share of one core");
}

/* Ends at the given x, and returns where the next entry to its left may end. */
static double write_legend(FILE *out, double x, const char *text, enum plot_mark mark)
{
    if (!text)
        return x;
    x -= 0.9 * CHARACTER_WIDTH * (double)text_length(text);
    write_text(out, x, 56, colour_of(mark), "", text);
    write_marker(out, x - 11, 52, mark);
    return x - 36;
}

static void write_label(FILE *out, const struct label *label, const struct plot_point *point)
{
    const struct box *box = &label->box;
    double y = box->bottom - 3.5, middle = (box->left + box->right) / 2;
    const char *colour = colour_of(point->mark);
    fputs(point->mark == PLOT_CHOSEN ? "<g font-weight=\"bold\">" : "<g>", out);
    /* The box is wider than the text, so the text keeps to the side nearest the point. */
    if (box->left >= label->x)
        write_text(out, box->left, y, colour, "", point->label);
    else if (box->right <= label->x)
        write_text(out, box->right, y, colour, "text-anchor=\"end\"", point->label);
    else
        write_text(out, middle, y, colour, "text-anchor=\"middle\"", point->label);
    fputs("</g>\n", out);
}

static void write_points(FILE *out, const struct layout *layout)
{
    for (const struct label *label = layout->labels; label < layout->labels + layout->count;
         label++) {
        struct box line = {label->x, label->y, 0, 0};
        label_anchor(label, &line.right, &line.bottom);
        if (label->far)
            write_line(out, line, "#999", 0.75);
        if (label->joined_to)
            write_line(out,
                       (struct box){label->x, label->y, label->joined_to->x, label->joined_to->y},
                       CURVE_COLOUR, 2);
    }
    for (size_t i = 0; i < layout->count; i++) {
        write_marker(out, layout->labels[i].x, layout->labels[i].y, layout->points[i].mark);
        write_label(out, &layout->labels[i], &layout->points[i]);
    }
}

int plot_write_svg(const struct plot *plot, FILE *out)
{
    if (plot->count == 0 || plot->count > PLOT_MAX_POINTS)
        return -EINVAL;
    struct layout layout;
    fit_points(&layout, plot);
    place_labels(&layout);

    fprintf(out,
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" viewBox=\"0 0 %d "
            "%d\" "
            "font-family=\"sans-serif\" font-size=\"12\">\n"
            "<rect width=\"100%%\" height=\"100%%\" fill=\"white\"/>\n",
            WIDTH, HEIGHT, WIDTH, HEIGHT);
    write_text(out, frame.left, 32, "black", "font-size=\"17\" font-weight=\"bold\"", plot->title);
    write_text(out, frame.left, 56, QUIET_COLOUR, "", plot->subtitle);
    double legend_x = write_legend(out, frame.right, plot->other_legend, PLOT_OTHER);
    write_legend(out, legend_x, plot->curve_legend, PLOT_CURVE);
    write_axes(out, &layout);
    write_points(out, &layout);
    fputs("</svg>\n", out);
    return ferror(out) ? -EIO : 0;
}
