/* What a program has done that makes it unsafe to put off a call. */
#ifndef HYWAIT_TOOLS_DROPIN_OPENCL_HAZARDS_H
#define HYWAIT_TOOLS_DROPIN_OPENCL_HAZARDS_H

#include <stdbool.h>

/* A user event has no status yet, so a queue may be stuck until the program itself acts. */
bool user_events_are_unset(void);

/* How many were set to fail. A marker behind a failed command can change what clFinish returns. */
unsigned user_event_failures(void);

/* It has fetched an extension that enqueues, which neither the timeline nor the gate sees. */
bool commands_may_bypass(void);

/* It has the library of release 0.1, whose polls look like its own, but have deadlines to keep. */
bool queries_may_be_the_librarys(void);

#endif
