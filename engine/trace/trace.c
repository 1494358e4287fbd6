/* Starting and stopping a trace, and the thread that writes it. */
#include "engine/trace/trace.h"

#include "engine/os/error.h"
#include "engine/os/os.h"
#include "engine/trace/file.h"
#include "engine/trace/ring.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A killed program loses the records of this long. */
#define WRITE_EVERY_NS (250 * HYWAIT__MS)
#define FIRST_PROBE_NS (32 * HYWAIT__US)
#define LAST_PROBE_NS (20 * HYWAIT__MS)
#define PROBES_OF_A_LENGTH 8
#define SPACES " \t\r\n"

atomic_bool hywait__tracing;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* Guards the next three. */
static struct hywait__trace_file *file;
static uintptr_t traces_ended; /* A writer leaves once this has moved on. */
static bool has_read_environment;
static _Atomic uint32_t hurried;

/* False once the writer's trace has ended. */
static bool drain(uintptr_t trace)
{
    pthread_mutex_lock(&lock);
    bool running = trace == traces_ended;
    if (running) {
        hywait__trace_file_drain(file);
        atomic_store(&hurried, 0);
    }
    pthread_mutex_unlock(&lock);
    return running;
}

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

/* Probes one length, and gives the next; or 0 after the last. */
static int64_t probe(int64_t length_ns)
{
    for (int i = 0; i < PROBES_OF_A_LENGTH; i++)
        probe_once(length_ns);
    return 2 * length_ns <= LAST_PROBE_NS ? 2 * length_ns : 0;
}

static void *write_trace(void *argument)
{
    uintptr_t trace = (uintptr_t)argument;
    for (int64_t ns = FIRST_PROBE_NS; ns && drain(trace);)
        ns = probe(ns);
    while (drain(trace))
        hywait__futex_sleep(&hurried, 0, hywait_after(WRITE_EVERY_NS));
    return NULL;
}

void hywait__trace_hurry(void)
{
    /* Simulated time has room for one thread, and there a write takes no time. */
    if (hywait__os_is_simulated())
        drain(traces_ended);
    else if (!atomic_load(&hurried) && !atomic_exchange(&hurried, 1))
        hywait__futex_wake(&hurried);
}

static void lock_for_fork(void)
{
    pthread_mutex_lock(&lock);
}

static void unlock_in_parent(void)
{
    pthread_mutex_unlock(&lock);
}

static void reset_in_child(void)
{
    atomic_store(&hywait__tracing, false);
    if (file)
        hywait__trace_file_abandon(file);
    file = NULL;
    has_read_environment = false;
    pthread_mutex_unlock(&lock);
}

static void prepare_for_fork(void)
{
    pthread_atfork(lock_for_fork, unlock_in_parent, reset_in_child);
}

static void take_lock(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare_for_fork);
    pthread_mutex_lock(&lock);
}

static int stop(uint64_t *dropped)
{
    atomic_store(&hywait__tracing, false);
    int error = hywait__trace_file_close(file, dropped);
    file = NULL;
    traces_ended++;
    atomic_store(&hurried, 1);
    hywait__futex_wake(&hurried);
    return error;
}

static int start_writer(void)
{
    atomic_store(&hurried, 0);
    void *trace = (void *)traces_ended; /* NOLINT(performance-no-int-to-ptr): only compared. */
    if (!hywait__os_is_simulated())
        return hywait__start_thread("hywait-trace", write_trace, trace);
    for (int64_t ns = FIRST_PROBE_NS; ns;)
        ns = probe(ns);
    return 0;
}

static int start(const char *path, bool keep)
{
    if (file)
        return hywait__fail(EALREADY, "a trace is running already");
    int error = hywait__trace_file_open(path, keep, &file);
    if (error)
        return error;
    error = start_writer();
    if (error) {
        stop(NULL);
        return hywait__fail(-error, "cannot start the trace's thread: %s", strerror(-error));
    }
    atomic_store(&hywait__tracing, true);
    return 0;
}

int hywait_trace_start(const char *path)
{
    if (!path)
        return hywait__fail(EINVAL, "the trace's path is NULL");
    take_lock();
    int error = start(path, false);
    pthread_mutex_unlock(&lock);
    return error;
}

int hywait_trace_stop(uint64_t *dropped)
{
    take_lock();
    int error = file ? stop(dropped) : hywait__fail(ENOENT, "no trace is running");
    pthread_mutex_unlock(&lock);
    return error;
}

__attribute__((destructor)) static void stop_at_exit(void)
{
    if (atomic_load(&hywait__tracing) && hywait_trace_stop(NULL) != 0)
        hywait__notice("%s", hywait_last_error());
}

/* A process that finds the file taken writes beside it, to FILE.PID. */
static int start_at_or_beside(const char *text)
{
    char path[PATH_MAX + 16];
    size_t length = strlen(text);
    while (strchr(SPACES, text[length - 1]))
        length--;
    if (length >= PATH_MAX)
        return hywait__fail(ENAMETOOLONG, "the path is too long");
    snprintf(path, sizeof path, "%.*s", (int)length, text);
    int error = start(path, secure_getenv(HYWAIT__TRACE_KEEP_VARIABLE) != NULL);
    if (error != -EBUSY)
        return error;
    snprintf(path + length, sizeof path - length, ".%d", (int)getpid());
    return start(path, false);
}

void hywait__trace_obey_environment(void)
{
    const char *text = secure_getenv(HYWAIT__TRACE_VARIABLE);
    if (!text || !text[strspn(text, SPACES)])
        return;
    take_lock();
    int error = has_read_environment || file ? 0 : start_at_or_beside(text + strspn(text, SPACES));
    has_read_environment = true;
    pthread_mutex_unlock(&lock);
    if (error)
        hywait__notice("ignoring " HYWAIT__TRACE_VARIABLE ": %s", hywait_last_error());
}
