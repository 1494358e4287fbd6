/*
 * The mailbox's ring, the kernel's departures, and a port that watches beside the owner. It follows
 * engine/opencl/mailbox and include/hywait/mailbox.cl.
 *
 * The kernel may fall idle at any poll that finds nothing, and any request may be its last. A poll
 * that would change nothing blocks here, so a request that nobody will serve shows as a deadlock.
 * So does a reply that the port would never announce. Each PLANT_ switch causes one.
 */
#define REQUESTS 4
#define SLOTS 2
#define slot(number) ((number) % SLOTS)

/* The wire. A unit is the number in its tag. A reply has two, which arrive in either order. */
byte request[SLOTS], reply_low[SLOTS], reply_high[SLOTS];
byte departed_launch, departed_number;

/* The host. */
byte posted, taken, launches, arrived;
bool locked;

byte enqueued, served;

#define whole(number) (reply_low[slot(number)] == (number) && reply_high[slot(number)] == (number))
#define has_left (departed_launch == launches)
#ifdef PLANT_RELAUNCH_FOR_NEWEST_ONLY
#define left_requests (has_left && departed_number + 1 == posted)
#else
#define left_requests (has_left && departed_number != posted)
#endif

inline lock()
{
    atomic { !locked -> locked = true }
}

/* The kernel may run, and even leave, before its launch is counted. */
inline launch()
{
    assert(enqueued == launches);
    enqueued++;
    launches++
}

inline check_kernel()
{
    if
    :: left_requests -> assert(departed_number < posted); launch()
    :: else
    fi
}

active proctype kernel()
{
    byte number, started;
end:
    do
    :: enqueued > started ->
        started++;
        number = departed_number;
        do
        :: request[slot(number + 1)] == number + 1 ->
            number++;
            assert(number == served + 1);
            served++;
            if
            :: reply_low[slot(number)] = number; reply_high[slot(number)] = number
            :: reply_high[slot(number)] = number; reply_low[slot(number)] = number
            fi;
            if
            :: break
            :: skip
            fi
        /* A launch that serves nothing could repeat for ever, so only so many do. */
        :: request[slot(number + 1)] != number + 1 && (started < 3 || served == REQUESTS) -> break
        od;
#ifdef PLANT_DEPARTURE_SKIPS_A_REQUEST
        atomic { departed_launch++; departed_number = posted }
#else
        atomic { departed_launch++; departed_number = number }
#endif
    od
}

active proctype owner()
{
    do
#ifdef PLANT_SLOT_USED_BEFORE_TAKEN
    :: posted < REQUESTS && posted - taken <= SLOTS && served == posted ->
#else
    :: posted < REQUESTS && posted - taken < SLOTS ->
#endif
        if
        :: has_left ->
            lock();
            if
            :: has_left -> launch()
            :: else
            fi;
            locked = false
        :: else
        fi;
        posted++;
        request[slot(posted)] = posted
    /* It takes a reply when it likes, and leaves all launching to the port meanwhile. */
    :: taken < posted && whole(taken + 1) -> taken++
    :: taken == REQUESTS -> break
    od
}

active proctype port()
{
    bool seen;
    do
    :: arrived == REQUESTS -> break
#ifdef PLANT_TAKEN_REPLY_NOT_COUNTED
    :: arrived < posted && (whole(arrived + 1) || left_requests) ->
#else
    :: arrived < posted && (whole(arrived + 1) || taken > arrived || left_requests) ->
#endif
        lock();
        seen = whole(arrived + 1);
        if
#ifndef PLANT_TAKEN_REPLY_NOT_COUNTED
        :: taken > arrived -> arrived = taken
#endif
        :: else ->
            if
            :: seen -> arrived++
            :: else -> check_kernel()
            fi
        fi;
        seen = false;
        locked = false
    od
}
