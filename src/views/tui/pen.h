/* Writes one line of the screen from left to right, and clips it.
 *
 * Any text is safe to write: it is made printable first. Where the locale is not UTF-8, arrows and
 * lines become ASCII. An ink says what text means, and looks as well as the terminal allows. */
#pragma once

#include "views/tui/console.h"

#include <stdint.h>

typedef enum {
    INK_PLAIN,
    INK_DIM,
    INK_BOLD,
    INK_HEADING,
    INK_ACCENT,
    INK_HOT,
    INK_WARM,
    INK_WARNING,
    INK_MISTAKE,
    INK_SELECTED,
    INK_FOUND,
    /* The rest are filled blocks. */
    INK_FLAME_KERNEL,
    INK_FLAME_UNKNOWN,
    INK_FLAME_FOUND,
    INK_FLAME, /* The first of FLAME_SHADES. */
    FLAME_SHADES = 6,
    INK_COUNT = INK_FLAME + FLAME_SHADES,
} Ink;

typedef struct {
    const Console *console;
    int y;
    int x; /* Where the next text goes. What falls left of 0 is not shown. */
    int width;
    bool is_selected;   /* Everything is in INK_SELECTED. */
    const char *sought; /* Text to mark wherever it is written, or NULL. */
} Pen;

/* Once, after the console is opened. */
void pen_mix_inks(const Console *console);

static inline Pen pen_at(const Console *console, int y)
{
    return (Pen){console, y, .width = console->width};
}

static inline int pen_room(const Pen *pen)
{
    return MAX(pen->width - pen->x, 0);
}

void pen_text(Pen *pen, Ink ink, const char *text);
void pen_format(Pen *pen, Ink ink, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Shortened or padded to `width` columns: padded on the right if `width` is negative. */
void pen_cell(Pen *pen, Ink ink, const char *text, int width);

/* Spaces, up to column `x`. */
void pen_pad(Pen *pen, Ink ink, int x);

/* A bar that fills `percent` of `width` columns. */
void pen_bar(Pen *pen, Ink ink, double percent, int width);

Ink ink_of_share(double percent);

/* Where `sought` first is in `text`, or NULL. Case counts only if `sought` has a capital. */
const char *text_find(const char *text, const char *sought);
