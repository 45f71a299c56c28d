#include "cli/terminal.h"

#include "views/output.h"

#include <stdio.h>
#include <unistd.h>

enum {
    FIRST_DRAW_US = 200 * 1000,
    REDRAW_US = 100 * 1000,
};

#define CLEAR_LINE "\r\033[K"

void terminal_say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *text = printable(message);
    fprintf(stderr, "sonde: %s\n", text);
}

void terminal_warn(Diagnostics *diagnostics)
{
    for (const char *notice; (notice = diagnostics_next(diagnostics));)
        terminal_say("warning: %s", notice);
}

static void draw(Progress *progress, const char *stage, uint64_t done, uint64_t total)
{
    ProgressLine *line = (ProgressLine *)progress;
    if (!stage) {
        if (line->visible)
            fputs(CLEAR_LINE, stderr);
        line->visible = false;
        return;
    }
    int64_t now = g_get_monotonic_time();
    if (now < line->next_draw_us)
        return;
    line->next_draw_us = now + REDRAW_US;
    line->visible = true;
    if (total)
        fprintf(stderr, CLEAR_LINE "%s... %.0f%%", stage, 100.0 * (double)done / (double)total);
    else
        fprintf(stderr, CLEAR_LINE "%s...", stage);
}

Progress *progress_line_init(ProgressLine *line)
{
    *line = (ProgressLine){{draw}, .next_draw_us = g_get_monotonic_time() + FIRST_DRAW_US};
    return isatty(STDERR_FILENO) ? &line->progress : NULL;
}
