/*
 * How the two threads of engine/notify/watcher.c pass their roles, over the sleeper that sleeper.pml checks.
 *
 * Threads add entries with callbacks. An entry ends, is cancelled by its thread, or stays pending
 * for ever; each thread waits until the watcher has taken up its entry, and for a callback that is
 * due. So a missed change or a stranded errand shows as a deadlock.
 */
#define ADDERS 2
#define CREW 2

mtype = {UNKNOWN, ADDED, WATCHED, ENDED, DELIVERED, CALLED};
mtype entry[ADDERS] = UNKNOWN;

bool locked, changed, watching, running_errands, interrupted;
bool idle[CREW]; /* Waiting on the condition variable. */

#define any(stage) (entry[0] == stage || entry[1] == stage)
#define errands_want_a_thread (any(DELIVERED) && !running_errands)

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

inline on_change()
{
    lock();
    changed = true;
    flag = watching;
    unlock();
    if :: flag -> interrupted = true :: else -> signal() fi
}

/* hywait__watcher_send, for an entry whose ticket this thread has revoked. */
inline send(which, is_watcher)
{
    lock();
    entry[which] = DELIVERED;
    flag = !is_watcher && !running_errands;
    unlock();
    if :: flag -> signal() :: else fi
}

inline serve_and_wait()
{
    for (i : 0 .. ADDERS - 1) {
        if
        :: atomic { entry[i] == ADDED -> entry[i] = WATCHED }
        :: entry[i] == ENDED -> send(i, true)
        :: else
        fi
    };
    pending = any(WATCHED) || any(ENDED);
    if
    :: pending ->
        lock();
        flag = errands_want_a_thread;
        unlock();
#ifndef PLANT_ERRANDS_NOT_HANDED_OVER
        if :: flag -> signal() :: else fi;
#endif
#ifdef PLANT_TOKEN_RESET_AFTER_THE_PASS
        interrupted = false;
#endif
end_watching:
        interrupted || any(ENDED)
    :: else
    fi
}

inline watch()
{
    watching = true;
    pending = true;
    do
#ifdef PLANT_ROLE_LEFT_DESPITE_A_CHANGE
    :: !pending -> changed = false; break
#else
    :: !pending && !changed -> break
#endif
    :: else ->
        changed = false;
        interrupted = false;
        unlock();
        serve_and_wait();
        lock()
    od;
    watching = false
}

inline run_errand()
{
    if :: entry[0] == DELIVERED -> i = 0 :: entry[1] == DELIVERED -> i = 1 fi;
    running_errands = true;
    unlock();
    entry[i] = CALLED;
    lock();
    running_errands = false
}

active [CREW] proctype work()
{
    bool flag, pending;
    byte i;
    lock();
    do
    :: changed && !watching -> watch()
    :: else ->
        if
        :: errands_want_a_thread -> run_errand()
        :: else ->
            atomic { idle[_pid] = true; unlock() };
end_idle:
            !idle[_pid];
            lock()
        fi
    od
}

active [ADDERS] proctype add()
{
    bool flag;
    byte own = _pid - CREW;
    entry[own] = ADDED;
    on_change();
    if
    :: true -> entry[own] == WATCHED
    :: true -> entry[own] == WATCHED; entry[own] = ENDED; entry[own] == CALLED
    :: entry[own] = UNKNOWN; send(own, false); on_change(); entry[own] == CALLED
    fi
}
