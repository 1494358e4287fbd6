/* Reading a trace. Each gives false with what is wrong; the recording needs freeing either way. */
#ifndef HYWAIT_TOOLS_TUNE_READER_H
#define HYWAIT_TOOLS_TUNE_READER_H

#include "tools/tune/recording.h"

/* Follows the file's name in a sentence. */
struct complaint {
    char text[320];
};

bool read_trace_file(const char *path, struct recording *recording, struct complaint *complaint);
bool read_trace_text(const char *text, size_t size, struct recording *recording,
                     struct complaint *complaint);

#endif
