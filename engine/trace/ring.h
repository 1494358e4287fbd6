/* The records of a trace, on their way from any thread to the one that writes them. */
#ifndef HYWAIT_ENGINE_TRACE_RING_H
#define HYWAIT_ENGINE_TRACE_RING_H

#include "engine/model/work.h"

#include <hywait/policy.h>

#define HYWAIT__TRACE_RECORDS 32768
#define HYWAIT__UNATTACHED (-1) /* The number of the queue that stands for all unattached ones. */

enum hywait__record_kind {
    HYWAIT__RECORD_ENQUEUE,
    HYWAIT__RECORD_ESTIMATE,
    HYWAIT__RECORD_SLEEP,
    HYWAIT__RECORD_PROBE, /* A sleep of the writer's own. */
    HYWAIT__RECORD_SPIN,
    HYWAIT__RECORD_WARM_UP,
    HYWAIT__RECORD_WAIT
};

struct hywait__queue_facts {
    const char *policy;
    int32_t marker_ns;
    uint8_t driver_wait;
    bool in_order;
    bool prompt_callbacks;
    bool pollable;
};

struct hywait__wait_record {
    const char *name;
    uint64_t command;
    int64_t pending_ns, final_ns, closed_ns, native_ns, cpu_ns;
    int32_t status;
    uint32_t wakeups;
    bool whole_queue, notified;
    struct hywait__queue_facts queue;
};

struct hywait__record {
    enum hywait__record_kind kind;
    int32_t queue;
    int32_t thread;
    int64_t from_ns, to_ns;
    union {
        struct {
            struct hywait__work work;
            uint64_t command;
            bool has_event;
        } enqueue;
        struct {
            const char *name;
            int64_t began_ns, expected_ns;
            float early_ns, late_ns, surprise;
        } estimate;
        struct {
            enum hywait_mechanism mechanism;
            int64_t asked_ns, previous_ns, cpu_ns;
        } sleep;
        int64_t cold_ns; /* Of a warm-up. */
        struct hywait__wait_record wait;
    };
};

/* Lock-free. If the ring is full, the record is dropped and counted. */
void hywait__records_put(const struct hywait__record *record);

/* How many are in the ring. */
int64_t hywait__records_waiting(void);

/* The rest are for one thread at a time. */
bool hywait__records_take(struct hywait__record *record);
uint64_t hywait__records_take_dropped(void);

/* Empties the ring, and touches its pages so that no wait has to. */
void hywait__records_prepare(void);

/* In a forked child: gives up on the records that the parent's threads were writing. */
void hywait__records_abandon(void);

#endif
