/* Handling text that may hold any bytes. Inline, so that the tools share it. */
#ifndef HYWAIT_ENGINE_OS_TEXT_H
#define HYWAIT_ENGINE_OS_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#define HYWAIT__INVALID_CHARACTER UINT32_MAX
#define HYWAIT__SPACES " \t\r\n\v\f"

struct hywait__character {
    uint32_t code; /* HYWAIT__INVALID_CHARACTER for a byte that starts no UTF-8 sequence. */
    size_t size;
};

static inline struct hywait__character hywait__decode(const char *text)
{
    static const uint32_t least_code[] = {0, 0, 0x80, 0x800, 0x10000};
    const struct hywait__character invalid = {HYWAIT__INVALID_CHARACTER, 1};
    const unsigned char *bytes = (const unsigned char *)text;
    if (bytes[0] < 0x80)
        return (struct hywait__character){bytes[0], 1};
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
    return (struct hywait__character){code, size};
}

static inline bool hywait__is_control(uint32_t code)
{
    return code < 0x20 || (code >= 0x7f && code <= 0x9f);
}

/* Not what a terminal would obey, what reorders the text around it, or what XML forbids. */
static inline bool hywait__is_printable(uint32_t code)
{
    bool reorders = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    return code != HYWAIT__INVALID_CHARACTER && !hywait__is_control(code) && !reorders &&
           code != 0xfffe && code != 0xffff;
}

/* Overwrites each byte of the other characters with '?'. Returns text. */
static inline char *hywait__replace_unless(char *text, bool (*keep)(uint32_t code))
{
    for (char *at = text; *at;) {
        struct hywait__character next = hywait__decode(at);
        if (!keep(next.code))
            memset(at, '?', next.size);
        at += next.size;
    }
    return text;
}

/* Cuts the spaces off the end, and gives the start of the rest. The locale has no say. */
static inline char *hywait__trim(char *text)
{
    text += strspn(text, HYWAIT__SPACES);
    size_t length = strlen(text);
    while (length && strchr(HYWAIT__SPACES, text[length - 1]))
        text[--length] = '\0';
    return text;
}

/* Whatever its case, and the spaces around it. */
static inline bool hywait__is_word(const char *text, const char *word)
{
    size_t length = strlen(word);
    text += strspn(text, HYWAIT__SPACES);
    return strncasecmp(text, word, length) == 0 &&
           !text[length + strspn(text + length, HYWAIT__SPACES)];
}

/* Whether the text is one of the usual words for on, or for off. */
static inline bool hywait__is_switch(const char *text, bool on)
{
    static const char *const words[][2] = {
        {"0", "1"}, {"off", "on"}, {"no", "yes"}, {"false", "true"}};
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        if (hywait__is_word(text, words[i][on]))
            return true;
    return false;
}

/* A whole JSON string, with its quotes, of the characters that start within most_bytes. */
static inline void hywait__write_json_string(FILE *out, const char *text, size_t most_bytes)
{
    fputc('"', out);
    for (const char *end = text + strnlen(text, most_bytes); text < end;) {
        struct hywait__character next = hywait__decode(text);
        if (next.code == HYWAIT__INVALID_CHARACTER)
            fputc('?', out);
        else if (next.code == '"' || next.code == '\\')
            fprintf(out, "\\%c", (char)next.code);
        else if (!hywait__is_printable(next.code))
            fprintf(out, "\\u%04x", next.code);
        else
            fwrite(text, 1, next.size, out);
        text += next.size;
    }
    fputc('"', out);
}

#endif
