/* hywait: wait for a GPU without burning a core. This is all of it for OpenCL; CUDA has cuda.h. */
#ifndef HYWAIT_HYWAIT_H
#define HYWAIT_HYWAIT_H

#include <hywait/base.h>
#include <hywait/callback.h>
#include <hywait/feed.h>
#include <hywait/mailbox.h>
#include <hywait/port.h>
#include <hywait/stats.h>
#include <hywait/trace.h>
#include <hywait/wait.h>

#endif
