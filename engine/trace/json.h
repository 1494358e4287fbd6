/* The text of a trace, as docs/tracing.md describes it. The caller selects the C locale. */
#ifndef HYWAIT_ENGINE_TRACE_JSON_H
#define HYWAIT_ENGINE_TRACE_JSON_H

#include "engine/trace/ring.h"

#include <stdio.h>

#define HYWAIT__TRACE_FORMAT "hywait-trace"
#define HYWAIT__LONGEST_RECORD_BYTES 8192 /* Of text; also of the head, and of the foot. */
#define HYWAIT__DESCRIBED_QUEUES 64

struct hywait__json {
    FILE *out;
    int process;
    int64_t origin_ns;
    /* A queue is described before its first wait, and again now and then, as its facts change. */
    struct {
        int32_t queue;
        int64_t until_ns;
    } described[HYWAIT__DESCRIBED_QUEUES];
};

/* A head, any number of records and a foot make a JSON document. */
void hywait__json_head(struct hywait__json *json);
void hywait__json_record(struct hywait__json *json, const struct hywait__record *record);
void hywait__json_foot(struct hywait__json *json, uint64_t dropped, bool complete);

#endif
