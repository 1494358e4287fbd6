#include "engine/notify/parking.h"

static void put(struct hywait__tracker *tracker, size_t index, struct hywait__lane *lane)
{
    tracker->parked[index] = lane;
    lane->place = index + 1;
}

static void sift_up(struct hywait__tracker *tracker, size_t index, struct hywait__lane *lane)
{
    for (; index > 0 && lane->turn_ns < tracker->parked[(index - 1) / 2]->turn_ns;
         index = (index - 1) / 2)
        put(tracker, index, tracker->parked[(index - 1) / 2]);
    put(tracker, index, lane);
}

void hywait__park(struct hywait__tracker *tracker, struct hywait__lane *lane, int64_t due_ns)
{
    lane->turn_ns = hywait__min(lane->turn_ns, due_ns);
    sift_up(tracker, tracker->parked_count++, lane);
}

void hywait__hasten(struct hywait__tracker *tracker, struct hywait__lane *lane, int64_t by_ns)
{
    lane->turn_ns = hywait__min(lane->turn_ns, by_ns);
    if (lane->place)
        sift_up(tracker, lane->place - 1, lane);
}

int64_t hywait__first_parked_ns(const struct hywait__tracker *tracker)
{
    return tracker->parked_count ? tracker->parked[0]->turn_ns : HYWAIT_FOREVER;
}

struct hywait__lane *hywait__unpark_first(struct hywait__tracker *tracker)
{
    struct hywait__lane **heap = tracker->parked, *first = heap[0];
    size_t count = --tracker->parked_count, hole = 0;
    for (size_t child = 1; child < count; hole = child, child = 2 * child + 1) {
        child += child + 1 < count && heap[child + 1]->turn_ns < heap[child]->turn_ns;
        if (heap[child]->turn_ns >= heap[count]->turn_ns)
            break;
        put(tracker, hole, heap[child]);
    }
    put(tracker, hole, heap[count]);
    first->place = 0;
    return first;
}
