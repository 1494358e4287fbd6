#include "tools/dropin/cuda/fast_path.h"

struct fast_path fast_path;

/* A default stream's handle means another stream on another thread, or in another context. */
static bool names_one_stream(CUstream handle)
{
    return handle != CU_STREAM_PER_THREAD && (handle != CU_STREAM_LEGACY || !context_first()->next);
}

void fast_path_open(struct cuda_stream *stream, CUstream handle)
{
    if (!names_one_stream(handle))
        return;
    unsigned room = LOAD(stream->room);
    unsigned launches = room + flood_unwatched_launches(&stream->common.flood);
    /* The run takes the room along. If it is never counted, it may have used all of that. */
    STORE(stream->room, 0);
    STORE(fast_path.room, room);
    STORE(fast_path.owner, stream);
    STORE(fast_path.granted, launches);
    STORE(fast_path.left, launches);
    /* No launch names this, so none gets through before the check. */
    CUstream opening = (CUstream)&opening;
    fast_path.handle = opening;
    /* Pairs with command_count: another stream's enqueue closes this, or we find that one. */
    bool may_open =
        stream->last_enqueue == stream->context->last_enqueue && names_one_stream(handle);
    atomic_compare_exchange_strong(&fast_path.handle, &opening, may_open ? handle : NULL);
}

void fast_path_count_and_close(struct cuda_stream *stream)
{
    unsigned granted = LOAD(fast_path.granted), left = LOAD(fast_path.left);
    bool counts = LOAD(fast_path.owner) == stream && left <= granted;
    fast_path.handle = NULL;
    if (!counts || !stream)
        return;
    unsigned launches = granted - left, room = LOAD(fast_path.room);
    unsigned in_room = (unsigned)hywait__min(launches, room);
    STORE(stream->room, (uint16_t)(room - in_room));
    flood_add(&stream->common.flood, launches - in_room);
    STORE(stream->batched, LOAD(stream->batched) + launches);
    STORE(stream->batched_since_wait, LOAD(stream->batched_since_wait) + launches);
}
