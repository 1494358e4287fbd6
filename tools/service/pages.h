/*
 * Finding and reading processes' status pages. Any user can make a file that looks like one, so a
 * page is copied, never mapped, and nothing in it is trusted.
 */
#ifndef HYWAIT_TOOLS_SERVICE_PAGES_H
#define HYWAIT_TOOLS_SERVICE_PAGES_H

#include <sys/types.h>

#include "engine/internal.h"

/* A process has one for the drop-in, and one for the library. */
struct found {
    struct hywait__page page;
    struct found *next;
    pid_t pid;
    ino_t inode;
    dev_t device;
    char source[24]; /* "drop-in" or "library", with a number if the process has two of a kind. */
    char label[HYWAIT__NAME_BYTES + 48]; /* For messages. */
};

/*
 * Lists the pages of a PID, or failing that of its descendants; of a program; or with NULL of all
 * that this user may see. A target that has none gives NULL, and a message that says why.
 */
struct found *pages_find(const char *target);
void pages_free(struct found *list);

/* Opens one of the process's files that have no name for reading, or gives -1. */
int page_open_file(pid_t pid, ino_t inode);

/* Reads the page again. False if the process has gone. */
bool page_refresh(struct found *found);

/* The page, refreshed, open for orders and locked until it is closed; or -1, with a message. */
int page_begin_orders(struct found *found);

/* Signs the order, writes it over the slot in the copy and in the page, and tells the process. */
bool page_give_order(struct found *found, int fd, struct hywait__order *slot,
                     struct hywait__order *order);

/* The order that a queue has yet to take. False if there is none. */
bool page_pending_order(const struct hywait__page *page, const struct hywait__row *row,
                        struct hywait__order *order);

static inline struct hywait__subject page_subject(const struct hywait__page *page,
                                                  const struct hywait__row *row)
{
    return (struct hywait__subject){
        .index = row->number, .device = row->device, .program = &page->program};
}

/* The number after "KEY:" in /proc/PID/status, or -1. */
long process_status_field(pid_t pid, const char *key);

/* Sleeps for the time between two polls of a page. */
void page_pause(void);

#endif
