#include "engine/trace/file.h"

#include "engine/os/error.h"
#include "engine/os/os.h"
#include "engine/os/process.h"
#include "engine/trace/json.h"

#include <hywait/trace.h>

#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define BATCH_BYTES 131072
/* A batch may end with one more record, and then has a foot. */
#define SPARE_BYTES (INT64_C(2) * HYWAIT__LONGEST_RECORD_BYTES)

struct hywait__trace_file {
    int fd;
    struct stat identity;
    int error;
    int64_t body_bytes; /* All but the foot. */
    int64_t limit_bytes;
    uint64_t dropped;
    locale_t plain;
    struct hywait__json json;
    char buffer[1024];
    size_t text_bytes;
    char text[BATCH_BYTES + SPARE_BYTES];
};

/* A program may close descriptors that it does not know, and get the number back for its own. */
static bool owns_descriptor(const struct hywait__trace_file *file)
{
    struct stat now;
    return fstat(file->fd, &now) == 0 && now.st_dev == file->identity.st_dev &&
           now.st_ino == file->identity.st_ino;
}

static int replace_foot(const struct hywait__trace_file *file)
{
    if (!owns_descriptor(file))
        return EBADF;
    for (size_t done = 0; done < file->text_bytes;) {
        ssize_t written = pwrite(file->fd, file->text + done, file->text_bytes - done,
                                 file->body_bytes + (off_t)done);
        if (written <= 0 && (written == 0 || errno != EINTR))
            return written ? errno : ENOSPC;
        done += written > 0 ? (size_t)written : 0;
    }
    /* The old foot may have been the longer. */
    return ftruncate(file->fd, file->body_bytes + (off_t)file->text_bytes) ? errno : 0;
}

/* Appends the text so far, with a foot. */
static int commit(struct hywait__trace_file *file, bool complete)
{
    fflush(file->json.out);
    size_t body_bytes = file->text_bytes;
    file->dropped += hywait__records_take_dropped();
    hywait__json_foot(&file->json, file->dropped, complete);
    fflush(file->json.out);
    int error = replace_foot(file);
    file->body_bytes += error ? 0 : (int64_t)body_bytes;
    file->error = file->error ? file->error : error;
    file->text_bytes = 0;
    return error;
}

static bool has_room(const struct hywait__trace_file *file)
{
    return !file->error &&
           file->body_bytes + (int64_t)file->text_bytes + SPARE_BYTES <= file->limit_bytes;
}

/* Returns how many records it took from the ring. */
static size_t write_batch(struct hywait__trace_file *file)
{
    size_t taken = 0;
    size_t kept = 0;
    struct hywait__record record;
    for (; file->text_bytes < BATCH_BYTES && taken < HYWAIT__TRACE_RECORDS &&
           hywait__records_take(&record);
         taken++) {
        if (has_room(file)) {
            hywait__json_record(&file->json, &record);
            fflush(file->json.out);
            kept++;
        }
    }
    file->dropped += taken - kept;
    if (taken && commit(file, false)) {
        /* A foot alone fits where the last one was, even on a full disk. */
        file->dropped += kept;
        commit(file, false);
    }
    return taken;
}

void hywait__trace_file_drain(struct hywait__trace_file *file)
{
    locale_t programs = uselocale(file->plain);
    /* One lap at most, or threads that outrun the writer would keep it here. */
    for (size_t total = 0, taken = 1; taken && total < HYWAIT__TRACE_RECORDS; total += taken)
        taken = write_batch(file);
    uselocale(programs);
}

static ssize_t gather_text(void *cookie, const char *bytes, size_t count)
{
    struct hywait__trace_file *file = cookie;
    if (count > sizeof file->text - file->text_bytes)
        return 0;
    memcpy(file->text + file->text_bytes, bytes, count);
    file->text_bytes += count;
    return (ssize_t)count;
}

static int claim(struct hywait__trace_file *file, const char *path, bool keep)
{
    file->fd = hywait__above_stdio(
        open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, 0666));
    if (file->fd < 0)
        return errno;
    /* Where the file system has no locks, the trace goes ahead without. */
    bool taken = flock(file->fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    fstat(file->fd, &file->identity);
    if (!S_ISREG(file->identity.st_mode))
        return ENXIO;
    return taken || (keep && file->identity.st_size > 0) ? EBUSY : 0;
}

static int begin_text(struct hywait__trace_file *file)
{
    /* Writing past the process's own limit would raise SIGXFSZ. */
    struct rlimit size = {.rlim_cur = RLIM_INFINITY};
    getrlimit(RLIMIT_FSIZE, &size);
    file->limit_bytes =
        size.rlim_cur < HYWAIT_MAX_TRACE_BYTES ? (int64_t)size.rlim_cur : HYWAIT_MAX_TRACE_BYTES;
    if (!has_room(file))
        return EFBIG;
    file->plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    file->json.out = fopencookie(file, "w", (cookie_io_functions_t){.write = gather_text});
    if (!file->plain || !file->json.out)
        return ENOMEM;
    /* Unbuffered, stdio would take 8 KiB of the program's stack. */
    setvbuf(file->json.out, file->buffer, _IOFBF, sizeof file->buffer);
    file->json.process = getpid();
    file->json.origin_ns = hywait__now();
    hywait__json_head(&file->json);
    return commit(file, false);
}

static int refuse(const char *path, int error)
{
    const char *cause = error == EBUSY   ? "another process is writing it"
                        : error == ENXIO ? "it is not a regular file"
                                         : strerror(error);
    return hywait__fail(error, "cannot write the trace to '%.200s': %s", path, cause);
}

void hywait__trace_file_free(struct hywait__trace_file *file)
{
    if (file->json.out)
        fclose(file->json.out);
    if (file->plain)
        freelocale(file->plain);
    if (file->fd >= 0 && (!file->identity.st_mode || owns_descriptor(file)))
        close(file->fd);
    free(file);
}

int hywait__trace_file_open(const char *path, bool keep, struct hywait__trace_file **opened)
{
    struct hywait__trace_file *file = calloc(1, sizeof *file);
    if (!file)
        return refuse(path, ENOMEM);
    int error = claim(file, path, keep);
    if (!error) {
        hywait__records_prepare();
        error = begin_text(file);
    }
    if (error) {
        hywait__trace_file_free(file);
        return refuse(path, error);
    }
    *opened = file;
    return 0;
}

void hywait__trace_file_limit(struct hywait__trace_file *file, int64_t bytes)
{
    file->limit_bytes = hywait__min(file->limit_bytes, bytes);
}

int hywait__trace_file_empty(const char *path)
{
    struct hywait__trace_file *file = calloc(1, sizeof *file);
    if (!file)
        return refuse(path, ENOMEM);
    int error = claim(file, path, false);
    if (!error && ftruncate(file->fd, 0) != 0)
        error = errno;
    hywait__trace_file_free(file);
    return error ? refuse(path, error) : 0;
}

int hywait__trace_file_complete(struct hywait__trace_file *file, uint64_t *dropped)
{
    hywait__trace_file_drain(file);
    commit(file, true);
    int error = file->error;
    if (dropped)
        *dropped = file->dropped;
    return error ? hywait__fail(error, "the trace is incomplete: %s", strerror(error)) : 0;
}

void hywait__trace_file_abandon(struct hywait__trace_file *file)
{
    hywait__records_abandon();
    hywait__trace_file_free(file);
}
