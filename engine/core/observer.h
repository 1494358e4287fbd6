/*
 * How the drop-in's report hears of each wait. The library and the drop-in are two copies of the
 * engine, perhaps of two releases, so only public types pass between them.
 */
#ifndef HYWAIT_ENGINE_CORE_OBSERVER_H
#define HYWAIT_ENGINE_CORE_OBSERVER_H

#include <hywait/stats.h>

#include <stdbool.h>

/* The drop-in exports its observer under this name. A change to the table needs a new one. */
#define HYWAIT__OBSERVER_SYMBOL "hywait_observer_1"

/* It is set while a report is being kept. */
#define HYWAIT__REPORT_BUFFER_VARIABLE "HYWAIT_REPORT_BUFFER"

struct account;

/* The calls for one queue never overlap. */
struct hywait__observer {
    /* Gives NULL if it does not follow the queue. */
    struct account *(*open)(unsigned index, const char *device, bool of_library);
    void (*set_policy)(struct account *account, const char *policy, bool driver_spins);
    /* On the waiter's thread. The kernel is an index for hywait_kernel_stats. */
    void (*add_wait)(struct account *account, size_t kernel, const struct hywait_stats *wait);
    void (*close)(struct account *account);
};

/* Makes this copy of the engine the drop-in's. Call it before any queue is attached. */
void hywait__become_drop_in(const struct hywait__observer *observer);
bool hywait__is_drop_in(void);

/* This copy's own, or that of a drop-in in this process; or NULL. */
const struct hywait__observer *hywait__find_observer(void);

#endif
