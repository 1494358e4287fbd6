/* What the process has open. */
#ifndef HYWAIT_TESTS_SUPPORT_DESCRIPTORS_H
#define HYWAIT_TESTS_SUPPORT_DESCRIPTORS_H

#define RING_DESCRIPTOR "[io_uring]"

/* How many descriptors lead to something with this in its name. */
int count_descriptors(const char *name_part);

/* How many are status pages, of either kind. */
int count_status_pages(void);

/* The last of them, or -1. */
int find_descriptor(const char *name_part);

#endif
