/*
 * All of the engine that the drop-in may use, beside the public headers. It names no GPU API: each
 * API's part of the drop-in adds that back end's source.h.
 */
#ifndef HYWAIT_ENGINE_INTERNAL_H
#define HYWAIT_ENGINE_INTERNAL_H

#include "engine/core/status.h"
#include "engine/core/wait.h"
#include "engine/model/sleep_cost.h"
#include "engine/notify/feed.h"
#include "engine/os/error.h"
#include "engine/os/map.h"
#include "engine/os/process.h"
#include "engine/os/relaxed.h"
#include "engine/os/text.h"
#include "engine/trace/file.h"
#include "engine/trace/trace.h"

#endif
