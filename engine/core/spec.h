/* The one grammar for a policy and its settings: name[,key=value]... */
#ifndef HYWAIT_ENGINE_CORE_SPEC_H
#define HYWAIT_ENGINE_CORE_SPEC_H

#include <hywait/policy.h>

#define HYWAIT__MAX_SPEC_BYTES 1023

enum hywait__choice {
    HYWAIT__AUTO,
    HYWAIT__YES,
    HYWAIT__NO
};

/* A number that is 0 was not set. */
struct hywait__spec {
    const struct hywait_policy *policy;
    double price;
    double max_late_ns;
    double max_slowdown;
    double max_cpu;
    double max_sleep_ns;
    double watchdog_ns;
    int64_t max_gap_ns; /* The policy's limit on the time between polls. */
    double max_gap_share;
    enum hywait__choice io_uring;
    enum hywait__choice prompt_callbacks;
    enum hywait__choice driver_spins;
    enum hywait__choice polling_works;
    char text[128]; /* As it was given, to show; perhaps cut short. */
    _Alignas(max_align_t) unsigned char state[HYWAIT_POLICY_STATE_BYTES];
};

/* A time as the settings take it. The key names it in the error. */
int hywait__parse_duration(const char *key, const char *text, int64_t *duration_ns);

int hywait__spec_parse(const char *text, struct hywait__spec *spec);

/* HYWAIT_POLICY, or else balanced and false. A wrong value raises one notice. */
bool hywait__spec_default(struct hywait__spec *spec);

#endif
