#include "cli/terminal.h"

#include "base/error.h"
#include "views/output.h"

#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    DEFAULT_WIDTH = 100,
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

/* Only such an error's message has several lines, and it is printable already. */
#define POINTING_ERROR g_quark_from_static_string("sonde-pointing-error")

bool terminal_point_out(GError **error, const GError *mistake, const char *text)
{
    g_autofree char *line = g_strdelimit(g_strdup(text), "\t\r\n", ' ');
    g_autofree char *whole = printable(line);
    line[MIN((size_t)mistake->code, strlen(line))] = '\0';
    g_autofree char *before = printable(line);
    g_autofree char *cause = printable(mistake->message);
    g_set_error(error, POINTING_ERROR, 0, "%s\n  %s\n  %*s^", cause, whole,
                (int)printable_width(before), "");
    return false;
}

bool terminal_blames_usage(const GError *error)
{
    return error->domain == POINTING_ERROR || error_is_usage(error);
}

void terminal_say_error(const GError *error)
{
    /* Where SIGPIPE is ignored, as under systemd, a closed pipe ends sonde just as quietly. */
    if (g_error_matches(error, G_FILE_ERROR, G_FILE_ERROR_PIPE))
        return;
    if (error->domain == POINTING_ERROR)
        fprintf(stderr, "sonde: %s\n", error->message);
    else
        terminal_say("%s", error->message);
}

size_t terminal_width(void)
{
    struct winsize size;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0)
        return 0;
    return size.ws_col ? size.ws_col : DEFAULT_WIDTH;
}

bool terminal_has_colour(void)
{
    const char *no_colour = g_getenv("NO_COLOR");
    return isatty(STDOUT_FILENO) && !(no_colour && *no_colour) &&
           g_strcmp0(g_getenv("TERM"), "dumb") != 0;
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

void progress_line_silence(ProgressLine *line)
{
    draw(&line->progress, NULL, 0, 0);
    line->next_draw_us = INT64_MAX;
}
