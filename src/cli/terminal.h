/* What the user is told on standard error: messages, notices and progress. */
#pragma once

#include "base/diagnostics.h"
#include "base/progress.h"

#include <stdbool.h>

/* One line, after "sonde: ". Control characters in it are escaped. */
void terminal_say(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Restates a parser's `mistake`, whose code is an offset in `text`, with a caret under that byte.
 * Returns false. */
bool terminal_point_out(GError **error, const GError *mistake, const char *text);

/* Whether it is such an error, or another mistake in what the user typed. */
bool terminal_blames_usage(const GError *error);

void terminal_say_error(const GError *error);

/* Of standard output, in columns; 0 if that is no terminal. */
size_t terminal_width(void);

/* Whether standard output is a terminal on which the user wants colour. */
bool terminal_has_colour(void);

/* The notices that have not been shown yet. */
void terminal_warn(Diagnostics *diagnostics);

typedef struct {
    Progress progress;
    int64_t next_draw_us;
    bool visible;
} ProgressLine;

/* A line that appears only once the work has taken a while. NULL unless on a terminal. */
Progress *progress_line_init(ProgressLine *line);

/* Clears it for good, when something else takes over the terminal. */
void progress_line_silence(ProgressLine *line);
