/* hywait: wait for OpenCL events without burning a core. This header brings in all a user needs. */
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
