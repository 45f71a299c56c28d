/* What the files that implement request.h share. A function that returns false has set the error,
 * with the offset of the mistake as its code. */
#pragma once

#include "base/error.h"
#include "probe/request.h"

typedef struct {
    const char *text;
    const char *at;
    GError **error;
} Parser;

#define fail_at(parser, where, ...)                                                                \
    error_set_code((parser)->error, (int)((where) - (parser)->text), __VA_ARGS__)
#define fail(parser, ...) fail_at((parser), (parser)->at, __VA_ARGS__)

#define BLANKS " \t\r\n"

/* Bytes past ASCII count, since compilers allow them in names. */
bool parser_is_word_byte(char byte);
size_t parser_word_length(const char *text);

/* The length of the match of `pattern` at the start of `text`, or 0. */
size_t parser_match_length(const char *pattern, const char *text);

/* These only test, and set no error. A break is a blank or the end. */
bool parser_at_break(const Parser *parser);
bool parser_take(Parser *parser, const char *text);
bool parser_take_word(Parser *parser, const char *word);

/* `what` is for messages, as in "a line". */
bool parser_number(Parser *parser, const char *what, uint64_t most, uint64_t *number);

/* A name that the kernel is given, up to the next of `stops`. */
bool parser_label(Parser *parser, const char *what, const char *stops, size_t most, char **label);

bool parser_place(Parser *parser, ProbePlace *place);
bool parser_arguments(Parser *parser, ProbeRequest *request);
