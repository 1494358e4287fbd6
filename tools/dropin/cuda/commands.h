/* What every call that puts something on a stream does, before the driver's call and after it. */
#ifndef HYWAIT_TOOLS_DROPIN_CUDA_COMMANDS_H
#define HYWAIT_TOOLS_DROPIN_CUDA_COMMANDS_H

#include "tools/dropin/cuda/call.h"
#include "tools/dropin/cuda/streams.h"

/* Makes the call. It gives the stream too, if something was enqueued there, and not captured. */
CUresult command_enqueue(const struct call *call, CUstream handle, struct cuda_stream **stream);

/* For a call that joins the stream long before it returns. Noting a command does this too. */
void command_count(struct cuda_stream *stream);

void command_note(struct cuda_stream *stream, const struct hywait__work *work, const char *policy,
                  CUevent event);

/*
 * Past the start of a chain, one command tells the engine little and would slow a program that is
 * bound by its launches. So this may add it to a batch, known by a hash, and give no stream.
 */
CUresult command_enqueue_or_batch(const struct call *call, CUstream handle, uint64_t variant,
                                  struct cuda_stream **to_note);

/* A wait ends the chain. */
void commands_end_chain(struct cuda_stream *stream);

/* Enqueues and notes work that is known by the call's name, and a size. */
CUresult command_run(const struct call *call, uint64_t size);

#endif
