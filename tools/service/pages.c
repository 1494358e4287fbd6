#include "tools/service/pages.h"

#include <dirent.h>
#include <errno.h>
#include <error.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "tools/common/text.h"

#define READ_ATTEMPTS 20
#define POLL_NS (5 * HYWAIT__MS)
#define LOCK_PATIENCE_NS (2 * HYWAIT__SECOND)
#define MOST_GENERATIONS 64
#define VERSION_BITS 8

void page_pause(void)
{
    nanosleep(&(struct timespec){.tv_nsec = POLL_NS}, NULL);
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static DIR *open_descriptors(pid_t pid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/fd", (int)pid);
    return opendir(path);
}

static int reopen(int fd, int flags)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    return open(path, flags | O_CLOEXEC | O_NONBLOCK);
}

/* Opens the next of a process's files that have no name, or gives -1 after the last. */
static int open_next(DIR *descriptors, struct stat *file)
{
    for (struct dirent *entry; (entry = readdir(descriptors));) {
        char text[64] = "";
        if (readlinkat(dirfd(descriptors), entry->d_name, text, sizeof text - 1) < 0 ||
            !(starts_with(text, "/memfd:" HYWAIT__MEMFD_NAME " ") ||
              starts_with(text, HYWAIT__TMPFILE_FOLDER "/#")))
            continue;
        /* The process can swap the descriptor for a device, or another user's file, meanwhile. */
        int held = openat(dirfd(descriptors), entry->d_name, O_PATH | O_CLOEXEC);
        if (held < 0)
            continue;
        int fd = fstat(held, file) == 0 && S_ISREG(file->st_mode) && file->st_nlink == 0
                     ? reopen(held, O_RDONLY)
                     : -1;
        close(held);
        if (fd >= 0)
            return fd;
    }
    return -1;
}

int page_open_file(pid_t pid, ino_t inode)
{
    DIR *descriptors = open_descriptors(pid);
    if (!descriptors)
        return -1;
    struct stat file;
    int fd;
    while ((fd = open_next(descriptors, &file)) >= 0 && file.st_ino != inode)
        close(fd);
    closedir(descriptors);
    return fd;
}

static void clean_text(char text[HYWAIT__NAME_BYTES])
{
    text[HYWAIT__NAME_BYTES - 1] = '\0';
    text_make_printable(text);
}

static void clean(struct hywait__page *page)
{
    clean_text(page->program.name);
    clean_text(page->program.file);
    page->rows[HYWAIT__SHARED_ROW].in_use = false;
    for (struct hywait__row *row = page->rows; row < page->rows + HYWAIT__PAGE_ROWS; row++) {
        for (const struct hywait__row *other = page->rows; row->in_use && other < row; other++)
            row->in_use = !other->in_use || other->number != row->number;
        if (row->in_use) {
            clean_text(row->device);
            clean_text(row->policy);
        }
    }
}

/* A process that was stopped in the middle of an edit is shown as it is. */
static bool read_page(int fd, struct hywait__page *page)
{
    page->magic = 0;
    for (int attempt = 1;; attempt++) {
        uint32_t before, after;
        const off_t place = offsetof(struct hywait__page, edits);
        if (pread(fd, &before, sizeof before, place) != sizeof before ||
            pread(fd, page, sizeof *page, 0) != sizeof *page ||
            pread(fd, &after, sizeof after, place) != sizeof after ||
            page->magic != HYWAIT__PAGE_MAGIC)
            return false;
        if ((before == after && after % 2 == 0) || attempt == READ_ATTEMPTS)
            break;
    }
    clean(page);
    return true;
}

bool page_refresh(struct found *found)
{
    int fd = page_open_file(found->pid, found->inode);
    bool is_read = fd >= 0 && read_page(fd, &found->page);
    if (fd >= 0)
        close(fd);
    if (!is_read)
        memset(&found->page, 0, sizeof found->page);
    return is_read;
}

/* A child has its parent's descriptors for a moment before it executes a program. */
static void append(struct found **list, struct found *found)
{
    const char *kind = found->page.is_drop_in ? "drop-in" : "library";
    unsigned alike = 0;
    for (; *list; list = &(*list)->next) {
        if ((*list)->inode == found->inode && (*list)->device == found->device) {
            free(found);
            return;
        }
        alike += (*list)->pid == found->pid && starts_with((*list)->source, kind);
    }
    snprintf(found->source, sizeof found->source, alike ? "%s-%u" : "%s", kind, alike + 1);
    snprintf(found->label, sizeof found->label, "%s (%d%s)", found->page.program.name,
             (int)found->pid, found->page.is_drop_in ? "" : ", library");
    found->next = NULL;
    *list = found;
}

/* Gives 0, or the errno with which the process's descriptors are hidden. */
static int add_pages_of(pid_t pid, const struct hywait__selector *program, struct found **list)
{
    DIR *descriptors = open_descriptors(pid);
    if (!descriptors)
        return errno;
    struct stat file;
    for (int fd; (fd = open_next(descriptors, &file)) >= 0; close(fd)) {
        struct found *found = aligned_alloc(_Alignof(struct found), sizeof *found);
        if (!found)
            error(EXIT_FAILURE, ENOMEM, "cannot list the processes");
        found->pid = pid;
        found->inode = file.st_ino;
        found->device = file.st_dev;
        bool is_page = read_page(fd, &found->page);
        const struct hywait__subject subject = {.program = &found->page.program};
        if (is_page && (!program || hywait__selector_matches(program, &subject))) {
            append(list, found);
            continue;
        }
        if (!is_page && found->page.magic >> VERSION_BITS == HYWAIT__PAGE_MAGIC >> VERSION_BITS)
            error(0, 0, "process %d has another release of hywait, or a damaged page", (int)pid);
        free(found);
    }
    closedir(descriptors);
    return 0;
}

long process_status_field(pid_t pid, const char *key)
{
    char line[256];
    snprintf(line, sizeof line, "/proc/%d/status", (int)pid);
    FILE *status = fopen(line, "re");
    long value = -1;
    while (status && value < 0 && fgets(line, sizeof line, status))
        if (starts_with(line, key) && line[strlen(key)] == ':')
            value = strtol(line + strlen(key) + 1, NULL, 10);
    if (status)
        fclose(status);
    return value;
}

static bool descends_from(pid_t pid, pid_t ancestor)
{
    for (int i = 0; i < MOST_GENERATIONS && pid > 0 && pid != ancestor; i++)
        pid = (pid_t)process_status_field(pid, "PPid");
    return pid == ancestor;
}

static pid_t parse_pid(const char *text)
{
    size_t digits = strspn(text, "0123456789");
    return digits && digits < 10 && !text[digits] ? (pid_t)strtol(text, NULL, 10) : 0;
}

static struct found *search(const struct hywait__selector *program, pid_t ancestor)
{
    struct found *list = NULL;
    DIR *processes = opendir("/proc");
    if (!processes)
        error(EXIT_FAILURE, errno, "cannot read /proc");
    for (struct dirent *entry; processes && (entry = readdir(processes));) {
        pid_t pid = parse_pid(entry->d_name);
        if (pid && (!ancestor || descends_from(pid, ancestor)))
            add_pages_of(pid, program, &list);
    }
    if (processes)
        closedir(processes);
    return list;
}

static struct found *find_by_pid(pid_t pid)
{
    struct found *list = NULL;
    int cause = add_pages_of(pid, NULL, &list);
    /* A launcher or a script may stand in front of the program. But all descend from init. */
    if (!list && !cause && pid != 1)
        list = search(NULL, pid);
    if (cause == ENOENT)
        error(0, 0, "there is no process %d", (int)pid);
    else if (cause)
        error(0, cause, "only its own user and root can see process %d", (int)pid);
    else if (!list)
        error(0, 0,
              "process %d shows no queue: it does not use hywait, has made no queue yet, or its "
              "status page is off or damaged",
              (int)pid);
    return list;
}

struct found *pages_find(const char *target)
{
    if (!target)
        return search(NULL, 0);
    char *name = hywait__trim(strdupa(target));
    if (parse_pid(name))
        return find_by_pid(parse_pid(name));
    struct found *list = search(&(struct hywait__selector){HYWAIT__BY_PROGRAM, name}, 0);
    if (!list)
        error(0, 0, "no process that you can see uses hywait and is named '%s'",
              text_make_printable(name));
    return list;
}

void pages_free(struct found *list)
{
    for (struct found *next; list; list = next) {
        next = list->next;
        free(list);
    }
}

/* Gives a descriptor that can write and holds the lock, or a negative errno. */
static int try_lock(int reader)
{
    int fd = reopen(reader, O_RDWR);
    bool is_lifted = fd < 0 && errno == EACCES && fchmod(reader, HYWAIT__PAGE_MODE | S_IWUSR) == 0;
    if (is_lifted)
        fd = reopen(reader, O_RDWR);
    /* Another command may have put the mode back in between. */
    int cause = is_lifted && errno == EACCES ? EWOULDBLOCK : errno;
    if (is_lifted)
        fchmod(reader, HYWAIT__PAGE_MODE);
    if (fd < 0)
        return -cause;
    if (flock(fd, LOCK_EX | LOCK_NB) == 0)
        return fd;
    close(fd);
    return -EWOULDBLOCK;
}

int page_begin_orders(struct found *found)
{
    int reader = page_open_file(found->pid, found->inode), fd = -ESRCH;
    int64_t deadline_ns = hywait_after(LOCK_PATIENCE_NS);
    while (reader >= 0 && (fd = try_lock(reader)) == -EWOULDBLOCK && hywait__now() < deadline_ns)
        page_pause();
    if (reader >= 0)
        close(reader);
    if (fd >= 0 && read_page(fd, &found->page))
        return fd;
    if (fd == -EWOULDBLOCK)
        error(0, 0, "%s is being changed by another command", found->label);
    else if (fd >= 0 || fd == -ESRCH)
        error(0, 0, "%s has gone", found->label);
    else
        error(0, -fd, "cannot write to %s", found->label);
    if (fd >= 0)
        close(fd);
    return -1;
}

static uint32_t last_serial(const struct hywait__page *page)
{
    struct hywait__order order;
    int64_t last = hywait__order_read(&page->trace_order, &order) ? order.serial : 0;
    for (size_t i = 0; i < HYWAIT__PAGE_ORDERS; i++)
        if (hywait__order_read(&page->orders[i], &order))
            last = hywait__max(last, order.serial);
    return (uint32_t)last;
}

bool page_give_order(struct found *found, int fd, struct hywait__order *slot,
                     struct hywait__order *order)
{
    struct hywait__page *page = &found->page;
    order->serial = last_serial(page) + 1;
    order->checksum = hywait__order_checksum(order);
    *slot = *order;
    uint32_t changes = ++page->changes;
    if (pwrite(fd, order, sizeof *order, (char *)slot - (char *)page) == sizeof *order &&
        pwrite(fd, &changes, sizeof changes, offsetof(struct hywait__page, changes)) > 0)
        return true;
    error(0, errno, "cannot write to %s", found->label);
    return false;
}

bool page_pending_order(const struct hywait__page *page, const struct hywait__row *row,
                        struct hywait__order *order)
{
    const struct hywait__subject subject = page_subject(page, row);
    bool is_pending = row->in_use && hywait__order_for(page, &subject, order) &&
                      order->serial != row->obeyed && order->serial != row->refused;
    if (is_pending)
        text_make_printable(order->policy);
    return is_pending;
}
