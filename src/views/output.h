/* Buffered text for a terminal, a pipe or a file. A write error is kept, and reported at the end.
 *
 * Names from a recording go through `output_name` or `printable`, and never straight out. */
#pragma once

#include "views/courier.h"

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

typedef struct {
    int fd;
    const char *destination; /* For the error message. */
    GString *buffer;
    int failure;      /* The errno of the first write that failed. It may be set late. */
    size_t limit;     /* The buffer is written when it holds this much. */
    size_t unflushed; /* The bytes written since the last flush. */
    Courier *courier; /* Takes over the writing once those are many. */
} Output;

/* With an `fd` of -1, the text stays in `buffer`, without a NUL after it. */
void output_init(Output *output, int fd, const char *destination);

/* Writes what is left. */
bool output_flush(Output *output, GError **error);
void output_clear(Output *output);

/* As `output_bytes`, without its short cut. */
void output_append(Output *output, const char *bytes, size_t size);

static inline void output_bytes(Output *output, const char *bytes, size_t size)
{
    GString *buffer = output->buffer;
    if (G_UNLIKELY(buffer->len + size >= MIN(buffer->allocated_len, output->limit))) {
        output_append(output, bytes, size);
        return;
    }
    memcpy(buffer->str + buffer->len, bytes, size);
    buffer->len += size;
}

static inline void output_text(Output *output, const char *text)
{
    output_bytes(output, text, strlen(text));
}

void output_format(Output *output, const char *format, ...) G_GNUC_PRINTF(2, 3);
void output_repeat(Output *output, char character, size_t count);

/* In decimal, padded to `width`: on the right if that is negative. Much faster than a format. */
void output_number(Output *output, int64_t number, int width, char padding);

/* `printable(name)`, padded with spaces to `width` columns: on the right if `width` is negative. */
void output_name(Output *output, const char *name, int width);

/* `printable(name)` as a JSON string, in its quotes. */
void output_json_string(Output *output, const char *name);

/* A copy of `name` in which control characters, characters that reorder text and bytes that are
 * not UTF-8 are written as \xNN. Free it with g_free. */
char *printable(const char *name);

/* The terminal columns that a printable string takes. */
size_t printable_width(const char *text);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Output, output_clear)
