#include "tools/common/text.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "engine/os/text.h"

static bool is_valid(uint32_t code)
{
    return code != HYWAIT__INVALID_CHARACTER;
}

char *text_make_utf8(char *text)
{
    return hywait__replace_unless(text, is_valid);
}

char *text_make_printable(char *text)
{
    return hywait__replace_unless(text, hywait__is_printable);
}

/* The escape function writes a character in its own way and returns true, or leaves it to us. */
static void write_escaped(FILE *out, const char *text, bool (*escape)(FILE *out, uint32_t code))
{
    while (*text) {
        struct hywait__character next = hywait__decode(text);
        if (!escape(out, next.code))
            fwrite(text, 1, next.size, out);
        text += next.size;
    }
}

static bool escape_for_terminal(FILE *out, uint32_t code)
{
    if (hywait__is_printable(code))
        return false;
    fputc('?', out);
    return true;
}

static bool escape_for_xml(FILE *out, uint32_t code)
{
    if (code >= 0x80 || !strchr("<>&\"'", (int)code))
        return escape_for_terminal(out, code);
    fprintf(out, "&#%u;", code);
    return true;
}

void text_write_json(FILE *out, const char *text)
{
    hywait__write_json_string(out, text, strlen(text));
}

void text_write_xml(FILE *out, const char *text)
{
    write_escaped(out, text, escape_for_xml);
}

void text_write_terminal(FILE *out, const char *text)
{
    write_escaped(out, text, escape_for_terminal);
}

size_t text_length(const char *text)
{
    size_t length = 0;
    for (; *text; text += hywait__decode(text).size)
        length++;
    return length;
}
