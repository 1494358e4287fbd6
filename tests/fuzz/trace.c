/* Any bytes are refused with a reason, or give a script that replays to finite figures. */
#include "tests/fuzz/fuzz.h"

#include <math.h>

#include "tools/tune/reader.h"
#include "tools/tune/replay.h"

#define LONGEST_REPLAYED_NS (20 * HYWAIT__MS) /* More would only slow the search. */

static void check_queue(const struct recorded_queue *queue, const struct simgpu_host *host)
{
    struct script script;
    script_write(&script, queue, host);
    for (size_t i = 0; i < script.count; i++) {
        const struct cue *cue = &script.cues[i];
        MUST(cue->gap_ns >= 0 && cue->duration_ns >= 0 && cue->duration_ns <= SCRIPT_MAX_DEVICE_NS);
        MUST(cue->command || (cue->awaited < i && script.cues[cue->awaited].command));
    }
    if (script.waits && script.device_ns <= LONGEST_REPLAYED_NS) {
        struct performance played = replay(&script, "power,max-late=50us", 0);
        MUST(isfinite(played.period_ns) && played.period_ns > 0 && played.cpu_ns >= 0);
    }
    script_free(&script);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct simgpu_host usual_host;
    if (!usual_host.cpu.count)
        usual_host = replay_open();

    struct recording recording;
    struct complaint complaint = {""};
    if (read_trace_text((const char *)data, size, &recording, &complaint)) {
        struct simgpu_host host = usual_host;
        fit_host(&recording, &host);
        for (const struct recorded_queue *queue = recording.queues; queue; queue = queue->hh.next)
            check_queue(queue, &host);
    } else {
        MUST(*complaint.text);
    }
    recording_free(&recording);
    return 0;
}
