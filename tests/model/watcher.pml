/*
 * How the threads of engine/notify/watcher.c start, pass their roles and leave, over the sleeper that
 * sleeper.pml checks. Each inline bears its function's name.
 *
 * Clients add entries with callbacks, and exit. An entry ends, is cancelled by its client, or stays
 * pending. Then the process either exits, or must lose all its threads by itself. So a missed change,
 * a stranded work item and a thread that stays all show as deadlocks.
 *
 * Each PLANT_ switch breaks the protocol in one place, and the search must then find that deadlock.
 */
#define CLIENTS 2
#define WORKERS 2

mtype = {UNKNOWN, ADDED, WATCHED, ENDED, DELIVERED, CALLED};
mtype entry[CLIENTS] = UNKNOWN;

bool locked, changed, watching, working, stopping, stopped, interrupted;
byte threads, clients;
byte starting;      /* Threads that have been created, and have yet to run. */
byte exited;        /* Clients. */
bool idle[WORKERS]; /* Waiting on the condition variable. */

#define any(stage) (entry[0] == stage || entry[1] == stage)
#define work_wants_a_thread (any(DELIVERED) && !working)

inline lock()
{
    atomic { !locked -> locked = true }
}

inline unlock()
{
    locked = false
}

inline signal()
{
    atomic { if :: idle[0] -> idle[0] = false :: idle[1] -> idle[1] = false :: else fi }
}

inline signal_if_flag()
{
    atomic { if :: flag -> signal() :: else fi; flag = false }
}

inline on_change()
{
    atomic { lock(); changed = true; flag = watching; unlock() };
    atomic { if :: flag -> interrupted = true :: else -> signal() fi; flag = false }
}

/* For an entry whose ticket this thread has revoked. */
inline send(which, is_watcher)
{
    atomic { lock(); entry[which] = DELIVERED; flag = !is_watcher && !working; unlock() };
    signal_if_flag()
}

inline serve(closes)
{
    for (i : 0 .. CLIENTS - 1) {
        if
        :: atomic { entry[i] == ADDED && !closes -> entry[i] = WATCHED }
        :: entry[i] == ENDED || (closes && (entry[i] == ADDED || entry[i] == WATCHED)) ->
            send(i, true)
        :: else
        fi
    };
    i = 0
}

inline serve_and_wait()
{
    serve(false);
    pending = any(WATCHED) || any(ENDED);
    atomic { lock(); flag = (pending || changed) && work_wants_a_thread; unlock() };
#ifndef PLANT_WORK_NOT_PASSED_ON
    signal_if_flag();
#endif
#ifdef PLANT_TOKEN_RESET_AFTER_THE_PASS
    interrupted = false;
#endif
    !pending || interrupted || any(ENDED)
}

inline watch()
{
    watching = true;
    pending = true;
    do
#ifdef PLANT_ROLE_LEFT_DESPITE_A_CHANGE
    :: stopped || !pending -> changed = false; break
#else
    :: stopped || (!pending && !changed) -> break
#endif
    :: else ->
        atomic { winds_up = stopping; changed = false; interrupted = false; unlock() };
        if :: winds_up -> serve(true) :: else -> serve_and_wait() fi;
        atomic { lock(); stopped = winds_up }
    od;
    watching = false
}

inline run_work_item()
{
    atomic {
        if :: entry[0] == DELIVERED -> i = 0 :: entry[1] == DELIVERED -> i = 1 fi;
        working = true;
        unlock()
    };
    atomic { entry[i] = CALLED; i = 0 };
    atomic { lock(); working = false }
}

/* One process plays each thread that takes its place in turn. */
active [WORKERS] proctype work()
{
    bool flag, pending, winds_up;
    byte i;
end_unstarted:
    atomic { starting > 0 -> starting-- };
    lock();
    do
    :: stopped && !work_wants_a_thread -> break
    :: else ->
        if
        :: changed && !watching && !stopped ->
            if :: work_wants_a_thread -> signal() :: else fi;
            watch()
        :: else ->
            if
            :: work_wants_a_thread -> run_work_item()
#ifdef PLANT_THREADS_LEAVE_A_CLIENT
            :: !work_wants_a_thread && !watching && !working -> break
#else
            :: !work_wants_a_thread && !clients && !watching && !working -> break
#endif
            :: else ->
                atomic { idle[_pid] = true; unlock() };
                !idle[_pid];
                lock()
            fi
        fi
    od;
    atomic { threads--; pending = false; unlock() };
#ifndef PLANT_THREAD_LEAVES_IN_SILENCE
    signal();
#endif
    goto end_unstarted
}

inline start_threads()
{
    atomic { lock(); clients++; starting = starting + WORKERS - threads; threads = WORKERS; unlock() }
}

inline lose_client()
{
    atomic { lock(); clients--; unlock() };
#ifndef PLANT_CLIENT_EXITS_IN_SILENCE
    signal()
#endif
}

inline stop()
{
    atomic { lock(); stopping = true; unlock() };
    on_change()
}

active [CLIENTS] proctype client()
{
    bool flag;
    byte own = _pid - WORKERS;
    start_threads();
    entry[own] = ADDED;
    on_change();
    if
    :: true -> entry[own] == WATCHED
    :: true -> entry[own] == WATCHED; entry[own] = ENDED
    :: entry[own] = UNKNOWN; send(own, false); on_change()
    fi;
    if :: entry[own] != WATCHED -> entry[own] == CALLED :: true fi;
    lose_client();
    exited++
}

active proctype process()
{
    bool flag;
    exited == CLIENTS;
    if :: stop() :: !any(WATCHED) fi;
    threads == 0;
    entry[0] == CALLED && entry[1] == CALLED
}
