/*
 * Only the outer object and its array of events are walked here. Each value in them goes to jansson
 * by itself, so no tree of the whole file is built, and a cut file is good up to the cut.
 */
#include "tools/tune/reader.h"

#include <hywait/trace.h>

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>

#include "engine/trace/json.h"

#define LONGEST_VALUE_BYTES 65536
#define FIRST_READ_BYTES 65536
#define MIB 1048576
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define QUOTED_FORMAT "\"" HYWAIT__TRACE_FORMAT "\""
#define FOREIGN "is not a hywait trace: record one with 'hywait run --trace FILE -- PROGRAM'"

struct reader {
    const char *start, *at, *end;
    struct recording *recording;
    struct complaint *complaint;
    bool has_version, cut;
};

__attribute__((format(printf, 2, 3))) static bool complain(struct complaint *complaint,
                                                           const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(complaint->text, sizeof complaint->text, format, arguments);
    va_end(arguments);
    return false;
}

static size_t line_of(const struct reader *reader)
{
    size_t line = 1;
    for (const char *at = reader->start; at < reader->at; at++)
        line += *at == '\n';
    return line;
}

static bool is_space(char byte)
{
    return byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t';
}

/* Passes over white space, and says whether anything follows. */
static bool has_more(struct reader *reader)
{
    while (reader->at < reader->end && is_space(*reader->at))
        reader->at++;
    return reader->at < reader->end;
}

static bool damaged(struct reader *reader, const char *how)
{
    return complain(reader->complaint, "is damaged at line %zu: %s", line_of(reader), how);
}

static bool take(struct reader *reader, char mark)
{
    bool found = has_more(reader) && *reader->at == mark;
    reader->at += found;
    return found;
}

static bool expect(struct reader *reader, char mark)
{
    if (take(reader, mark))
        return true;
    reader->cut = !has_more(reader);
    char how[] = "expected '?'";
    *strchr(how, '?') = mark;
    return damaged(reader, how);
}

static json_t *read_value(struct reader *reader)
{
    has_more(reader);
    size_t left = (size_t)(reader->end - reader->at);
    size_t room = left < LONGEST_VALUE_BYTES ? left : LONGEST_VALUE_BYTES;
    json_error_t error;
    json_t *value =
        json_loadb(reader->at, room,
                   JSON_DISABLE_EOF_CHECK | JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL, &error);
    if (value) {
        reader->at += error.position;
        return value;
    }
    /* A cut may fall inside a character, which is then not counted as read. */
    bool ran_out = (size_t)error.position + sizeof(uint32_t) > room;
    reader->cut = ran_out && room == left;
    damaged(reader, ran_out ? "a value is longer than 64 KiB" : error.text);
    return NULL;
}

static bool read_event(struct reader *reader)
{
    json_t *event = read_value(reader);
    if (!event)
        return false;
    const char *bad = recording_add(reader->recording, event);
    json_decref(event);
    return !bad ||
           complain(reader->complaint, "has an event with a missing or wrong \"%s\" at line %zu",
                    bad, line_of(reader));
}

static bool read_list(struct reader *reader, const char marks[2],
                      bool (*read_item)(struct reader *))
{
    if (!expect(reader, marks[0]))
        return false;
    if (take(reader, marks[1]))
        return true;
    do {
        if (!read_item(reader))
            return false;
    } while (take(reader, ','));
    return expect(reader, marks[1]);
}

static bool check_version(struct reader *reader, const json_t *head)
{
    const char *format = json_string_value(json_object_get(head, "format"));
    double version = json_number_value(json_object_get(head, "version"));
    if (!format || strcmp(format, HYWAIT__TRACE_FORMAT) != 0 || version < 1)
        return complain(reader->complaint, FOREIGN);
    if (version != HYWAIT_TRACE_VERSION)
        return complain(reader->complaint,
                        "has format version %g, and this hywait reads version %d: use a newer one",
                        version, HYWAIT_TRACE_VERSION);
    reader->has_version = true;
    return true;
}

static void read_foot(struct recording *recording, const json_t *foot)
{
    double dropped = json_number_value(json_object_get(foot, "dropped"));
    recording->dropped = dropped > 0 && dropped < 1e18 ? (uint64_t)dropped : 0;
    recording->complete = json_is_true(json_object_get(foot, "complete"));
}

static bool read_named_value(struct reader *reader, const char *key)
{
    if (strcmp(key, "traceEvents") == 0)
        return read_list(reader, "[]", read_event);
    json_t *value = read_value(reader);
    bool good = value && (strcmp(key, "otherData") != 0 || check_version(reader, value));
    if (good && strcmp(key, "metadata") == 0)
        read_foot(reader->recording, value);
    json_decref(value);
    return good;
}

static bool read_member(struct reader *reader)
{
    json_t *key = read_value(reader);
    bool good = key && (json_is_string(key) || damaged(reader, "expected a key")) &&
                expect(reader, ':') && read_named_value(reader, json_string_value(key));
    json_decref(key);
    return good;
}

static struct reader reader_of(const char *text, size_t size)
{
    struct reader reader = {.start = text, .at = text, .end = text + size};
    if (size >= strlen(BYTE_ORDER_MARK) && !memcmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)))
        reader.at += strlen(BYTE_ORDER_MARK);
    while (reader.end > reader.at && is_space(reader.end[-1]))
        reader.end--;
    return reader;
}

static bool is_utf16(const char *text, size_t size)
{
    return size >= 2 && (memcmp(text, "\xff\xfe", 2) == 0 || memcmp(text, "\xfe\xff", 2) == 0 ||
                         memcmp(text, "{\0", 2) == 0 || memcmp(text, "\0{", 2) == 0);
}

bool read_trace_text(const char *text, size_t size, struct recording *recording,
                     struct complaint *complaint)
{
    struct reader reader = reader_of(text, size);
    reader.recording = recording;
    reader.complaint = complaint;
    recording_init(recording);
    if (!has_more(&reader))
        return complain(complaint,
                        "is empty: the traced program made no OpenCL queue that hywait saw");
    if (is_utf16(text, size))
        return complain(complaint, "is UTF-16, and a trace is UTF-8: convert it with iconv");
    if (!memmem(text, size, QUOTED_FORMAT, strlen(QUOTED_FORMAT)))
        return complain(complaint, FOREIGN);

    bool whole = read_list(&reader, "{}", read_member);
    if (!whole && !reader.cut)
        return false;
    if (!reader.has_version)
        return complain(complaint, whole ? FOREIGN : "is cut short before its format version");
    if (whole && has_more(&reader))
        return damaged(&reader, "more follows the end of the trace");
    recording->cut_line = whole ? 0 : line_of(&reader);
    recording_sort(recording);
    return true;
}

/* Reads to the end, or to just past the limit. It may be a pipe, so its size is not asked. */
static char *read_stream(FILE *stream, size_t *size)
{
    char *text = NULL;
    size_t room = 0;
    for (*size = 0; *size == room && *size <= HYWAIT_MAX_TRACE_BYTES;) {
        room = room < HYWAIT_MAX_TRACE_BYTES ? (room ? 2 * room : FIRST_READ_BYTES) : room + 1;
        char *grown = realloc(text, room);
        if (!grown)
            tune_out_of_memory();
        text = grown;
        *size += fread(text + *size, 1, room - *size, stream);
    }
    return text;
}

static bool oversized(struct complaint *complaint)
{
    return complain(complaint, "is too large: a trace is at most %d MiB",
                    HYWAIT_MAX_TRACE_BYTES / MIB);
}

static bool read_open_file(FILE *stream, struct recording *recording, struct complaint *complaint)
{
    struct stat status;
    if (fstat(fileno(stream), &status) == 0 && status.st_size > HYWAIT_MAX_TRACE_BYTES)
        return oversized(complaint);
    size_t size;
    char *text = read_stream(stream, &size);
    bool good = false;
    if (ferror(stream))
        complain(complaint, "cannot be read: %s", strerror(errno));
    else if (size > HYWAIT_MAX_TRACE_BYTES)
        oversized(complaint);
    else
        good = read_trace_text(text, size, recording, complaint);
    free(text);
    return good;
}

bool read_trace_file(const char *path, struct recording *recording, struct complaint *complaint)
{
    recording_init(recording);
    FILE *stream = fopen(path, "re");
    if (!stream)
        return complain(complaint, "cannot be read: %s", strerror(errno));
    bool good = read_open_file(stream, recording, complaint);
    fclose(stream);
    return good;
}
