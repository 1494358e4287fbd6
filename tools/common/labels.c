/* Each label in turn takes its least crowded place, in passes that let early ones move aside. */
#include "tools/common/labels.h"

#include <math.h>

#define PASSES 4
#define DIRECTIONS 16
#define RINGS 12
#define FIRST_RING 9.0
#define RING_GAP 13.0
#define MARKER_RADIUS 7.0
#define LINE_SAMPLES 48

/* What a fault costs, as the distance in pixels that a label would move to avoid it. */
#define COST_PER_OVERLAP_AREA 50.0
#define COST_PER_LINE_SAMPLE 12.0
#define COST_OF_DOUBT 40.0

struct scene {
    const struct label *labels;
    size_t count;
    struct box frame;
};

double box_overlap(struct box a, struct box b)
{
    return fmax(fmin(a.right, b.right) - fmax(a.left, b.left), 0) *
           fmax(fmin(a.bottom, b.bottom) - fmax(a.top, b.top), 0);
}

void label_anchor(const struct label *label, double *x, double *y)
{
    *x = fmin(fmax(label->x, label->box.left), label->box.right);
    *y = fmin(fmax(label->y, label->box.top), label->box.bottom);
}

static struct box around(double x, double y, double radius)
{
    return (struct box){x - radius, y - radius, x + radius, y + radius};
}

static double line_cost(const struct label *from, double x, double y, struct box box)
{
    double cost = 0;
    for (int i = 1; i < LINE_SAMPLES; i++) {
        double along = (double)i / LINE_SAMPLES;
        struct box dot =
            around(from->x + along * (x - from->x), from->y + along * (y - from->y), 1);
        cost += box_overlap(dot, box) > 0 ? COST_PER_LINE_SAMPLE : 0;
    }
    return cost;
}

static double leader_cost(const struct label *label, struct box box)
{
    double x, y;
    label_anchor(label, &x, &y);
    return label->far ? line_cost(label, x, y, box) : 0;
}

/* A label with no leader line must be plainly nearer to its own point than to another. */
static double doubt_cost(const struct label *label, const struct label *other)
{
    double x, y;
    label_anchor(&(struct label){other->x, other->y, .box = label->box}, &x, &y);
    bool close = hypot(x - other->x, y - other->y) < FIRST_RING + MARKER_RADIUS / 2;
    return close && !label->far ? COST_OF_DOUBT : 0;
}

static double crowding(const struct scene *scene, size_t index, const struct label *trial)
{
    double area = trial->width * trial->height - box_overlap(trial->box, scene->frame), lines = 0;
    for (size_t i = 0; i < scene->count; i++) {
        const struct label *other = &scene->labels[i], *next = other->joined_to;
        lines += next ? line_cost(other, next->x, next->y, trial->box) : 0;
        if (i == index)
            continue;
        area += box_overlap(trial->box, other->box) +
                box_overlap(trial->box, around(other->x, other->y, MARKER_RADIUS));
        lines += leader_cost(other, trial->box) + leader_cost(trial, other->box) +
                 doubt_cost(trial, other);
    }
    return COST_PER_OVERLAP_AREA * area + lines;
}

/* The label moved so that its nearest side or corner lies in a direction from the point. */
static struct label moved(struct label label, int ring, int direction)
{
    double angle = -2 * M_PI * direction / DIRECTIONS, distance = FIRST_RING + ring * RING_GAP;
    double across = fmin(fmax(3 * cos(angle), -1), 1), down = fmin(fmax(1.5 * sin(angle), -1), 1);
    double left = label.x + distance * cos(angle) + (across - 1) * label.width / 2;
    double top = label.y + distance * sin(angle) + (down - 1) * label.height / 2;
    label.box = (struct box){left, top, left + label.width, top + label.height};
    label.far = ring > 0;
    return label;
}

static struct label best_place(const struct scene *scene, size_t index)
{
    struct label best = scene->labels[index];
    double least = INFINITY;
    for (int ring = 0; ring < RINGS && ring * RING_GAP < least; ring++) {
        for (int direction = 0; direction < DIRECTIONS; direction++) {
            struct label trial = moved(scene->labels[index], ring, direction);
            double cost = ring * RING_GAP + 0.1 * direction + crowding(scene, index, &trial);
            if (cost < least) {
                least = cost;
                best = trial;
            }
        }
    }
    return best;
}

void labels_place(struct label *labels, size_t count, struct box frame)
{
    const struct scene scene = {labels, count, frame};
    for (int pass = 0; pass < PASSES; pass++)
        for (size_t i = 0; i < count; i++)
            labels[i] = best_place(&scene, i);
}
