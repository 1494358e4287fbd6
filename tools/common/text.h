/* Showing users' text, which may hold any bytes, so that it stays text. */
#ifndef HYWAIT_TOOLS_COMMON_TEXT_H
#define HYWAIT_TOOLS_COMMON_TEXT_H

#include <stddef.h>
#include <stdio.h>

/* Overwrites each byte that is not valid UTF-8 with '?', as jansson needs. Returns text. */
char *text_make_utf8(char *text);

/* The same, and also for each character that a terminal would obey or XML forbids. */
char *text_make_printable(char *text);

void text_write_json(FILE *out, const char *text); /* A whole JSON string, with its quotes. */
void text_write_xml(FILE *out, const char *text);  /* For element content or an attribute. */
void text_write_terminal(FILE *out, const char *text);

size_t text_length(const char *text); /* In characters, not bytes. */

#endif
