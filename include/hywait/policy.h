/* Writing a policy. A policy decides; the engine waits. The built-in ones use nothing but this. */
#ifndef HYWAIT_POLICY_H
#define HYWAIT_POLICY_H

#include <hywait/base.h>

#include <stdbool.h>

#define HYWAIT_MAX_QUANTILES 40
#define HYWAIT_MAX_POLICIES 32 /* Registered, beside the built-in ones. */
#define HYWAIT_POLICY_STATE_BYTES 128

/* When the awaited work will end. Times count from started_ns. */
struct hywait_forecast {
    int64_t started_ns;
    /* The chance that it has ended by each time, linear in between. A count of 0: nothing is known.
     */
    size_t count;
    float at_ns[HYWAIT_MAX_QUANTILES];
    float done[HYWAIT_MAX_QUANTILES]; /* From 0 to a little under 1: the work may be overdue. */
    float surprise;                   /* The chance that the quantiles are wrong altogether. */
    bool confirmed;   /* The last wait saw the work still pending just before its end. */
    float poll_at_ns; /* If not 0, the estimator needs a poll at about this time. */
};

HYWAIT_API double hywait_forecast_done(const struct hywait_forecast *forecast, double at_ns);
/* The inverse, held within the quantiles. */
HYWAIT_API double hywait_forecast_time(const struct hywait_forecast *forecast, double done);
/* The mean time that is left at at_ns, with work that has ended by then counted as 0. */
HYWAIT_API double hywait_forecast_left(const struct hywait_forecast *forecast, double at_ns);

/* What a sleep of some length has cost on this host. */
struct hywait_sleep_cost {
    double cpu_ns;
    double overshoot_ns; /* How late the timer is on average, */
    double spread_ns;    /* and how far it strays from that. */
    double cold_ns;      /* How much slower the driver's calls are after it. */
};

enum hywait_driver_wait {
    HYWAIT_DRIVER_UNTRIED,
    HYWAIT_DRIVER_SPINS,
    HYWAIT_DRIVER_SLEEPS /* Or it runs the work itself, as on a CPU device. */
};

/* All that the engine knows at a decision. Later releases add members at the end. */
struct hywait_situation {
    size_t size;
    int64_t now_ns;
    int64_t began_ns; /* When this wait began. */
    double price;     /* What 1 ns of lateness costs, in ns of CPU, once budgets have steered it. */
    const struct hywait_forecast *forecast;
    int64_t backlog_ns; /* Work queued behind the event: the device stays busy this much longer. */

    struct hywait_sleep_cost (*sleep_cost)(const struct hywait_situation *, double length_ns);
    int64_t shallow_ns;    /* Longer sleeps than this let the core go cold. */
    int64_t last_sleep_ns; /* 0 before the first of this wait. */
    /* The engine learns by trial how best to have the core warm at the end: */
    float tail_share; /* by taking this last share of the wait in shallow sleeps, */
    bool warm_up_due; /* or by a warm-up after the last deep sleep. */

    enum hywait_driver_wait driver_wait;
    int64_t marker_ns; /* The CPU time of a marker. About half as much is added to the wait. */
    int64_t
        final_call_ns; /* What the driver's call takes once the work has ended, as a read does. */
    /* A driver's wait that lasts this long shows that the work had not ended before it. */
    int64_t min_block_ns;

    bool may_hand_over; /* HYWAIT_NATIVE is open: the wait has no deadline, cancel or rival. */
    bool polling;       /* If not, polling takes a marker or a flush first. */
    bool pollable;    /* If not, the status takes a helper thread that sits in the driver's wait. */
    bool notified;    /* The end of the work will wake a futex or io_uring sleep. */
    bool crowded;     /* Other work needs the core, or the CPU quota is running out. */
    bool late_budget; /* The user has set max-late or max-slowdown. */
    /* After a sleep, the end should be found by a poll and not by the driver's wait. */
    bool keeps_polling;

    enum hywait_mechanism timer; /* The better of HYWAIT_FUTEX and HYWAIT_URING for this thread. */
    int64_t poll_by_ns;          /* The engine lets no sleep that nothing notifies run past this. */
};

/* The engine takes the step, polls the work, and asks again if it is still pending. */
struct hywait_step {
    /* Where HYWAIT_NATIVE is not open, the engine stands in with the likest thing that is. */
    enum hywait_mechanism mechanism;
    int64_t until_ns; /* It is cut short for a deadline, a cancel and poll_by_ns. */
    /* A sleep can be repeated, with a poll after each, sparing a cold core the decisions. */
    uint32_t repeats;
    int64_t every_ns;
    bool without_marker;  /* Do not start polling yet: HYWAIT_NATIVE will follow. */
    bool warm_up;         /* First warm the driver's code with a marker, if that is safe. */
    bool allows_trial;    /* The driver may be given the last 2 ms, to check how it waits. */
    uint64_t reserved[4]; /* For later releases: leave it zero. */
};

struct hywait_outcome {
    size_t size;
    int32_t status; /* 0, a negative code, or positive if the wait gave up. */
    uint32_t wakeups;
    int64_t waited_ns;
    int64_t cpu_ns;
    int64_t late_ns; /* An estimate. */
};

/*
 * The table must last as long as the process. Each queue has HYWAIT_POLICY_STATE_BYTES of state,
 * which starts as zeros and may be copied, so it holds no resources. Calls for one queue never
 * overlap. They must not block, nor call hywait but for the functions in this header.
 */
struct hywait_policy {
    size_t size;      /* sizeof(struct hywait_policy). */
    const char *name; /* Lower-case letters, digits and hyphens. */
    double price;     /* Unless the user sets one. 0 means 10. */
    struct hywait_step (*decide)(void *state, const struct hywait_situation *situation);
    /* Optional. Takes a key=value that the engine does not know, or returns false. */
    bool (*configure)(void *state, const char *key, const char *value);
    /* Optional. Called after each wait. */
    void (*learn)(void *state, const struct hywait_outcome *outcome);
    /*
     * However wrong the forecast, the engine polls at least this often, or after this share of the
     * wait so far if that is longer. 0 means 5 ms and 0.02. The user's max-sleep replaces both.
     */
    int64_t max_gap_ns;
    double max_gap_share;
};

/* A shared object that `hywait run` loads as a policy defines this. */
HYWAIT_API const struct hywait_policy hywait_plugin;

/* Makes the name usable wherever a policy is named. */
HYWAIT_API int hywait_register_policy(const struct hywait_policy *policy);

/* What the planner is to aim for. */
struct hywait_aims {
    double price;
    double wake_charge_ns; /* Added to the cost of each wake-up. */
    double lead_ns;        /* Be awake this long before the work can end. */
    double least_backoff; /* With no forecast left, sleep at least this share of the time so far. */
    enum hywait_mechanism sleep; /* HYWAIT_FUTEX or HYWAIT_URING. */
    bool spins;                  /* May spin, and hand over to a driver that does. */
    bool guards;                 /* Polls often enough to catch work that ends far too early. */
    bool tails;                  /* Takes the situation's tail_share. */
    uint64_t reserved[4];        /* For later releases: leave it zero. */
};

/* The step that least costs CPU + price x lateness. A pure function. */
HYWAIT_API struct hywait_step hywait_plan(const struct hywait_situation *situation,
                                          const struct hywait_aims *aims);

/* The same at the situation's price, for a policy that only ever sleeps, and in one way. */
HYWAIT_API struct hywait_step hywait_plan_sleep(const struct hywait_situation *situation,
                                                enum hywait_mechanism mechanism);

#endif
