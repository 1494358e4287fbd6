/*
 * The sleep, wake and cancel protocol of engine/os/sleeper.c, engine/os/ring.c and engine/core/loop.c.
 * Each statement is one atomic access or system call of the code, and most inlines bear their
 * function's name.
 *
 * One thread makes WAITS waits. Each has one cause that is sure to come, from a thread that may
 * still be at work in later waits. No timer comes to the rescue: a sleep may end early, but may also
 * last for ever unless it is brief. So a lost wake-up shows as a deadlock.
 *
 * Each PLANT_ switch breaks the protocol in one place, and the search must then find that deadlock.
 */
#define WAITS 2 /* Three pass too, in 600 MB. */

mtype = {AWAKE, WOKEN, ON_FUTEX, IN_RING};
/* A driver's callback or a helper thread; hywait__wake_all; the token, in two ways. */
mtype = {CALLBACK, WAKE_ALL, TRIGGER, CANCEL_BY};
#define has_token (cause == TRIGGER || cause == CANCEL_BY)

/* The sleeper and the token. */
mtype state = AWAKE;
bool enrolled_token, watching;
byte changes;
bool asleep_too_long; /* busy_until_ns lies beyond the time given to hywait__cancel_by. */

/* The kernel. */
bool on_futex;
byte offered = 1, completions;

/* For each wait. */
bool begun[WAITS], final[WAITS], triggered[WAITS], registered[WAITS];

inline ring_sleep()
{
    if
    :: true /* The timer, or a signal. */
    :: !brief -> completions > 0
    fi;
    if
    :: completions > 0 ->
        completions--;
#ifndef PLANT_NO_OP_NOT_OFFERED_AGAIN
        offered++
#endif
    :: else
    fi
}

inline ring_wake()
{
    d_step {
        assert(offered + completions <= 1); /* The ring has one entry. */
        completions = completions + offered;
        offered = 0
    }
}

inline futex_sleep()
{
    on_futex = (state == ON_FUTEX);
    if
    :: on_futex = false /* The timer, or a signal. */
    :: !brief -> !on_futex
    fi
}

inline fall_asleep(how)
{
#ifdef PLANT_SLEEP_WITHOUT_COMPARING
    atomic { state = how; was = AWAKE }
#else
    atomic { was = state; state = (was == AWAKE -> how : was) }
#endif
}

inline sleep()
{
    if
    :: fall_asleep(ON_FUTEX); if :: was == AWAKE -> futex_sleep() :: else fi
    :: fall_asleep(IN_RING); if :: was == AWAKE -> ring_sleep() :: else fi
    fi;
#ifndef PLANT_RESET_AFTER_TESTING
    state = AWAKE
#endif
}

inline wake()
{
    atomic { was = state; state = WOKEN };
    if
    :: was == ON_FUTEX -> on_futex = false
#ifndef PLANT_RING_NOT_WOKEN
    :: was == IN_RING -> ring_wake()
#endif
    :: else
    fi
}

inline wake_if(enrolled)
{
    if :: enrolled -> wake() :: else fi
}

inline enrol(with_token)
{
    enrolled_token = with_token;
    watching = true
}

inline withdraw()
{
    enrolled_token = false;
    watching = false
}

inline cancel_reset()
{
    seen = changes;
    d_step { changes = (seen % 2 && changes == seen -> seen + 1 : changes); seen = 0 }
}

/* A wait made by the program's callback, which the driver runs inside one of our calls. */
inline nested_wait()
{
    enrol(false);
    state = AWAKE; /* All that its sleeps leave behind. */
#ifdef PLANT_NESTED_WAIT_WITHDRAWS
    withdraw()
#else
    enrol(has_token);
    wake()
#endif
}

proctype waker(byte wait, cause)
{
    mtype was;
    byte seen;
    bool in_time;
    if
    :: cause == CALLBACK ->
        atomic { final[wait] = true; in_time = registered[wait] };
        wake_if(in_time)
    :: cause == WAKE_ALL ->
        final[wait] = true;
        wake_if(watching)
    :: cause == TRIGGER ->
#ifdef PLANT_WAKE_BEFORE_TRIGGER
        wake_if(enrolled_token);
#endif
        atomic { changes = changes | 1; in_time = begun[wait] };
        /* Another wait on the token may see it, and reset it at once. */
        if :: in_time -> cancel_reset() :: true fi;
        triggered[wait] = true;
#ifndef PLANT_WAKE_BEFORE_TRIGGER
        wake_if(enrolled_token)
#endif
    :: cause == CANCEL_BY ->
        changes = changes | 1;
        if :: asleep_too_long -> wake_if(enrolled_token) :: else fi;
        triggered[wait] = true
    fi
}

inline take_step()
{
    if
    :: cause == CANCEL_BY -> if :: brief = true :: brief = false fi; asleep_too_long = !brief
    :: else -> brief = false; asleep_too_long = true
    fi;
    if
#ifndef PLANT_TOKEN_NOT_TESTED_AGAIN
    :: has_token && changes % 2
#endif
    :: else -> sleep()
    fi
}

inline wait_loop()
{
#ifndef PLANT_ENROL_AFTER_TESTING
    enrol(has_token);
#endif
    atomic { untriggered = changes & ~1; begun[wait] = true };
    do
    :: final[wait] -> break
    :: else ->
        if
#ifdef PLANT_RESET_HIDES_TRIGGER
        :: has_token && changes % 2 -> break
#else
        :: has_token && changes != untriggered -> break
#endif
        :: else
        fi;
#ifdef PLANT_ENROL_AFTER_TESTING
        enrol(has_token);
#endif
#ifdef PLANT_RESET_AFTER_TESTING
        state = AWAKE;
#endif
        if :: !nested -> nested = true; nested_wait() :: true fi;
        /* On a finished event the callback runs inside clSetEventCallback. */
        if
        :: cause == CALLBACK && !registered[wait] ->
            atomic { registered[wait] = true; at_once = final[wait] };
            wake_if(at_once)
        :: else
        fi;
        take_step()
    od;
    withdraw()
}

active proctype waiter()
{
    mtype was;
    byte wait, cause, untriggered, seen;
    bool nested, at_once, brief;
    for (wait : 0 .. WAITS - 1) {
        atomic {
            if :: cause = CALLBACK :: cause = WAKE_ALL :: cause = TRIGGER :: cause = CANCEL_BY fi;
            run waker(wait, cause)
        };
        wait_loop();
        /* The program resets the token for its next wait, while the trigger may still be waking. */
        if :: has_token -> triggered[wait]; cancel_reset() :: else fi
    }
}
