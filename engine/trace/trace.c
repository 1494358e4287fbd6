/* Starting and stopping a trace, and the thread that writes it. */
#include "engine/trace/trace.h"

#include "engine/os/error.h"
#include "engine/os/lock.h"
#include "engine/os/process.h"
#include "engine/os/text.h"
#include "engine/trace/file.h"
#include "engine/trace/ring.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A killed program loses the records of this long. */
#define WRITE_EVERY_NS (250 * HYWAIT__MS)
#define FIRST_PROBE_NS (32 * HYWAIT__US)
#define LAST_PROBE_NS (20 * HYWAIT__MS)
#define PROBES_OF_A_LENGTH 8
#define BRIEF_TRACE_BYTES (32 << 20) /* It is kept in memory. */

atomic_bool hywait__tracing;

static struct hywait__lock lock; /* Guards the next four. */
static struct hywait__trace_file *_Atomic file;
static int64_t next_probe_ns; /* The length of the next sleeps to time, or 0. */
static bool has_read_environment;
static atomic_bool has_exited;
static _Atomic uint32_t hurried;
static atomic_bool has_writer;
/* On a slow disk the writer can hold the lock for so long that it is taken over. */
static atomic_bool is_writing;
static _Atomic int64_t ends_ns = HYWAIT_FOREVER;

static int stop(uint64_t *dropped);

/* Replay needs the cost of sleeps that the traced policy never takes. */
static void probe_once(int64_t length_ns)
{
    struct hywait__record record = {.kind = HYWAIT__RECORD_PROBE,
                                    .queue = HYWAIT__UNATTACHED,
                                    .thread = gettid(),
                                    .sleep = {.mechanism = HYWAIT_FUTEX, .asked_ns = length_ns}};
    int64_t cpu_before_ns = hywait__thread_cpu_ns();
    record.from_ns = hywait__now();
    hywait__futex_sleep(&hurried, 0, record.from_ns + length_ns);
    record.to_ns = hywait__now();
    record.sleep.cpu_ns = hywait__thread_cpu_ns() - cpu_before_ns;
    hywait__records_put(&record);
}

/* Writes what there is, and gives the length of the sleeps to time next, if any. */
static int64_t drain(void)
{
    HYWAIT__NO_CANCEL;
    hywait__lock(&lock);
    if (file && !has_exited && ends_ns != HYWAIT_FOREVER && hywait__now() >= ends_ns)
        stop(NULL);
    int64_t probe_ns = file ? next_probe_ns : 0;
    next_probe_ns = 2 * probe_ns <= LAST_PROBE_NS ? 2 * probe_ns : 0;
    is_writing = !hywait__os_is_simulated();
    struct hywait__trace_file *open_file = has_exited ? NULL : file;
    if (open_file)
        hywait__trace_file_drain(open_file);
    is_writing = false;
    atomic_store(&hurried, 0);
    hywait__unlock(&lock);
    return probe_ns;
}

static void drain_and_probe(void)
{
    for (int64_t length_ns; (length_ns = drain());)
        for (int i = 0; i < PROBES_OF_A_LENGTH; i++)
            probe_once(length_ns);
}

/* With no end set it leaves once the program is quiet, so as not to keep the process alive. */
static void *write_trace(void *unused)
{
    do {
        drain_and_probe();
        if (hywait__is_tracing())
            hywait__futex_sleep(&hurried, 0, hywait__min(hywait_after(WRITE_EVERY_NS), ends_ns));
        has_writer = false;
    } while (hywait__is_tracing() && (hywait__records_waiting() || ends_ns != HYWAIT_FOREVER) &&
             !atomic_exchange(&has_writer, true));
    return unused;
}

static int start_writer(void)
{
    int error = atomic_exchange(&has_writer, true)
                    ? 0
                    : hywait__start_thread("hywait-trace", write_trace, NULL);
    if (error)
        has_writer = false;
    return error;
}

void hywait__trace_attend(void)
{
    bool fills = hywait__records_waiting() >= HYWAIT__TRACE_RECORDS / 4;
    /* Simulated time has room for one thread, and there a write takes no time. */
    if (hywait__os_is_simulated()) {
        if (fills)
            drain();
    } else if (!has_writer) {
        start_writer();
    } else if (fills && !atomic_load(&hurried) && !atomic_exchange(&hurried, 1)) {
        hywait__futex_wake(&hurried);
    }
}

static void lock_for_fork(void)
{
    hywait__lock(&lock);
}

static void unlock_in_parent(void)
{
    hywait__unlock(&lock);
}

static void reset_in_child(void)
{
    atomic_store(&hywait__tracing, false);
    if (file)
        hywait__trace_file_abandon(file);
    file = NULL;
    has_read_environment = false;
    has_writer = false;
    is_writing = false;
    lock = (struct hywait__lock){0};
}

static void prepare_for_fork(void)
{
    pthread_atfork(lock_for_fork, unlock_in_parent, reset_in_child);
}

static void take_lock(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare_for_fork);
    hywait__lock(&lock);
}

static int stop(uint64_t *dropped)
{
    atomic_store(&hywait__tracing, false);
    struct hywait__trace_file *closing = atomic_exchange(&file, NULL);
    while (is_writing)
        hywait__futex_sleep(&hurried, hurried, hywait_after(HYWAIT__MS));
    int error = hywait__trace_file_complete(closing, dropped);
    hywait__trace_file_free(closing);
    atomic_store(&hurried, 1);
    hywait__futex_wake(&hurried);
    return error;
}

static int start(const char *path, bool keep, int64_t length_ns)
{
    if (file)
        return hywait__fail(EALREADY, "a trace is running already");
    struct hywait__trace_file *opened;
    int error = hywait__trace_file_open(path, keep, &opened);
    if (error)
        return error;
    file = opened;
    next_probe_ns = FIRST_PROBE_NS;
    ends_ns = length_ns == HYWAIT_FOREVER ? HYWAIT_FOREVER : hywait_after(length_ns);
    if (length_ns != HYWAIT_FOREVER)
        hywait__trace_file_limit(file, BRIEF_TRACE_BYTES);
    atomic_store(&hywait__tracing, true);
    error = hywait__os_is_simulated() ? 0 : start_writer();
    if (!error)
        return 0;
    stop(NULL);
    return hywait__fail(-error, "cannot start the trace's thread: %s", strerror(-error));
}

static void unlock_after_start(void)
{
    hywait__unlock(&lock);
    if (hywait__os_is_simulated())
        drain_and_probe();
}

int hywait__trace_for(const char *path, int64_t length_ns)
{
    HYWAIT__NO_CANCEL;
    take_lock();
    int error = start(path, false, length_ns);
    unlock_after_start();
    return error;
}

int hywait_trace_start(const char *path)
{
    return path ? hywait__trace_for(path, HYWAIT_FOREVER)
                : hywait__fail(EINVAL, "the trace's path is NULL");
}

int hywait_trace_stop(uint64_t *dropped)
{
    HYWAIT__NO_CANCEL;
    take_lock();
    int error = file ? stop(dropped) : hywait__fail(ENOENT, "no trace is running");
    hywait__unlock(&lock);
    return error;
}

/* It frees nothing, as a signal handler may have called exit from inside malloc. */
__attribute__((destructor)) static void stop_at_exit(void)
{
    if (!atomic_exchange(&hywait__tracing, false))
        return;
    HYWAIT__NO_CANCEL;
    take_lock();
    has_exited = true;
    int error = file && !is_writing ? hywait__trace_file_complete(file, NULL) : 0;
    hywait__unlock(&lock);
    if (error)
        hywait__notice("%s", hywait_last_error());
}

/* A process that finds the file taken writes beside it, to FILE.PID. */
static int start_at_or_beside(const char *text)
{
    size_t room = strlen(text) + sizeof ".-2147483648";
    char *copy = malloc(room);
    if (!copy)
        return hywait__fail(ENOMEM, "no memory");
    char *path = hywait__trim(memcpy(copy, text, strlen(text) + 1)), *end = path + strlen(path);
    int error = start(path, secure_getenv(HYWAIT__TRACE_KEEP_VARIABLE) != NULL, HYWAIT_FOREVER);
    if (error == -EBUSY) {
        snprintf(end, room - (size_t)(end - copy), ".%d", (int)getpid());
        error = start(path, false, HYWAIT_FOREVER);
    }
    free(copy);
    return error;
}

void hywait__trace_obey_environment(void)
{
    const char *text = secure_getenv(HYWAIT__TRACE_VARIABLE);
    if (!text || !text[strspn(text, HYWAIT__SPACES)])
        return;
    HYWAIT__NO_CANCEL;
    take_lock();
    int error = has_read_environment || file ? 0 : start_at_or_beside(text);
    has_read_environment = true;
    unlock_after_start();
    if (error)
        hywait__notice("ignoring " HYWAIT__TRACE_VARIABLE ": %s", hywait_last_error());
}
