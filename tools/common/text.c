#include "tools/common/text.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define INVALID UINT32_MAX

struct character {
    uint32_t code; /* INVALID for a byte that starts no UTF-8 sequence. */
    size_t size;
};

static struct character decode(const char *text)
{
    static const uint32_t least_code[] = {0, 0, 0x80, 0x800, 0x10000};
    const struct character invalid = {INVALID, 1};
    const unsigned char *bytes = (const unsigned char *)text;
    if (bytes[0] < 0x80)
        return (struct character){bytes[0], 1};
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return invalid;

    size_t size = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
    uint32_t code = bytes[0] & (0x7fU >> size);
    for (size_t i = 1; i < size; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return invalid;
        code = code << 6 | (bytes[i] & 0x3fU);
    }
    bool surrogate = code >= 0xd800 && code <= 0xdfff;
    if (code < least_code[size] || code > 0x10ffff || surrogate)
        return invalid;
    return (struct character){code, size};
}

static bool is_valid(uint32_t code)
{
    return code != INVALID;
}

static bool is_printable(uint32_t code)
{
    bool control = code < 0x20 || (code >= 0x7f && code <= 0x9f);
    bool reorders = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    return is_valid(code) && !control && !reorders && code != 0xfffe && code != 0xffff;
}

static char *replace_unless(char *text, bool (*keep)(uint32_t code))
{
    for (char *at = text; *at;) {
        struct character next = decode(at);
        if (!keep(next.code))
            memset(at, '?', next.size);
        at += next.size;
    }
    return text;
}

char *text_make_utf8(char *text)
{
    return replace_unless(text, is_valid);
}

char *text_make_printable(char *text)
{
    return replace_unless(text, is_printable);
}

/* The escape function writes a character in its own way and returns true, or leaves it to us. */
static void write_escaped(FILE *out, const char *text, bool (*escape)(FILE *out, uint32_t code))
{
    while (*text) {
        struct character next = decode(text);
        if (!escape(out, next.code))
            fwrite(text, 1, next.size, out);
        text += next.size;
    }
}

static bool escape_for_terminal(FILE *out, uint32_t code)
{
    if (is_printable(code))
        return false;
    fputc('?', out);
    return true;
}

static bool escape_for_json(FILE *out, uint32_t code)
{
    if (code == '"' || code == '\\')
        fprintf(out, "\\%c", (char)code);
    else if (is_valid(code) && !is_printable(code))
        fprintf(out, "\\u%04x", code);
    else
        return escape_for_terminal(out, code);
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
    fputc('"', out);
    write_escaped(out, text, escape_for_json);
    fputc('"', out);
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
    for (; *text; text += decode(text).size)
        length++;
    return length;
}
