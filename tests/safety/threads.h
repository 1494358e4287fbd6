/* Counts the threads that the process starts, however briefly they live. */
#ifndef HYWAIT_TESTS_SAFETY_THREADS_H
#define HYWAIT_TESTS_SAFETY_THREADS_H

int threads_started(void);

#endif
