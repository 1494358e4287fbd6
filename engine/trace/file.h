/*
 * A trace's file. Every write ends with a foot, which the next one overwrites, so that the file is
 * a whole JSON document whenever the process is killed. One thread uses it at a time.
 */
#ifndef HYWAIT_ENGINE_TRACE_FILE_H
#define HYWAIT_ENGINE_TRACE_FILE_H

#include <stdbool.h>
#include <stdint.h>

struct hywait__trace_file;

/* Fails with -EBUSY if a trace is being written there or, with keep, if the file is not empty. */
int hywait__trace_file_open(const char *path, bool keep, struct hywait__trace_file **opened);

/* Lowers the size past which records are dropped. */
void hywait__trace_file_limit(struct hywait__trace_file *file, int64_t bytes);

/* Creates or empties a file, if a trace could be started there. */
int hywait__trace_file_empty(const char *path);

/* Moves the ring's records into the file. What does not fit, or cannot be written, is dropped. */
void hywait__trace_file_drain(struct hywait__trace_file *file);

/* Drains and completes it. Gives the first write's error, if one failed. */
int hywait__trace_file_complete(struct hywait__trace_file *file, uint64_t *dropped);
void hywait__trace_file_free(struct hywait__trace_file *file);

/* In a forked child: lets go of the parent's file without a write. */
void hywait__trace_file_abandon(struct hywait__trace_file *file);

#endif
