/*
 * Some drivers spin in the last release of a buffer that the device has used, until all the work
 * in its context has ended. Where a thread's releases are seen to do that, it sleeps first.
 */
#ifndef HYWAIT_TOOLS_DROPIN_OPENCL_RELEASES_H
#define HYWAIT_TOOLS_DROPIN_OPENCL_RELEASES_H

#include <stdint.h>

/* A kernel was launched with this argument, which may be a memory object. */
void release_note_use(uintptr_t handle);

#endif
