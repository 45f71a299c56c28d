#include "views/tui/pen.h"

#include "query/amount.h"
#include "views/output.h"
#include "views/text/shorten.h"

#define NCURSES_WIDECHAR 1

#include <curses.h>
#include <math.h>
#include <wchar.h>

enum {
    USUAL = -1, /* The terminal's own colour. */
    RICH_COLOURS = 256,
    EIGHTHS = 8,
};

/* Each must be legible on a dark background and on a light one. */
static const struct {
    attr_t plain; /* Without colour. */
    attr_t coloured;
    short basic[2]; /* Foreground and background. */
    short rich[2];
} inks[INK_COUNT] = {
    [INK_PLAIN] = {A_NORMAL, A_NORMAL, {USUAL, USUAL}, {USUAL, USUAL}},
    [INK_DIM] = {A_DIM, A_DIM, {USUAL, USUAL}, {USUAL, USUAL}},
    [INK_BOLD] = {A_BOLD, A_BOLD, {USUAL, USUAL}, {USUAL, USUAL}},
    [INK_HEADING] = {A_BOLD | A_UNDERLINE, A_BOLD | A_UNDERLINE, {USUAL, USUAL}, {USUAL, USUAL}},
    [INK_ACCENT] = {A_BOLD, A_BOLD, {COLOR_CYAN, USUAL}, {32, USUAL}},
    [INK_HOT] = {A_BOLD, A_NORMAL, {COLOR_RED, USUAL}, {203, USUAL}},
    [INK_WARM] = {A_NORMAL, A_NORMAL, {COLOR_GREEN, USUAL}, {71, USUAL}},
    [INK_WARNING] = {A_BOLD, A_NORMAL, {COLOR_YELLOW, USUAL}, {172, USUAL}},
    [INK_MISTAKE] = {A_BOLD, A_BOLD, {COLOR_RED, USUAL}, {203, USUAL}},
    [INK_SELECTED] = {A_REVERSE, A_BOLD, {COLOR_WHITE, COLOR_BLUE}, {231, 25}},
    [INK_FOUND] = {A_BOLD | A_UNDERLINE, A_NORMAL, {COLOR_BLACK, COLOR_YELLOW}, {16, 220}},
    [INK_FLAME_KERNEL] = {A_UNDERLINE, A_NORMAL, {COLOR_BLACK, COLOR_CYAN}, {16, 110}},
    [INK_FLAME_UNKNOWN] = {A_DIM | A_UNDERLINE, A_NORMAL, {COLOR_BLACK, COLOR_WHITE}, {16, 248}},
    [INK_FLAME_FOUND] = {A_BOLD | A_UNDERLINE, A_NORMAL, {COLOR_BLACK, COLOR_MAGENTA}, {16, 177}},
    {A_UNDERLINE, A_NORMAL, {COLOR_BLACK, COLOR_RED}, {16, 209}},
    {A_UNDERLINE, A_NORMAL, {COLOR_BLACK, COLOR_YELLOW}, {16, 215}},
    {A_UNDERLINE, A_NORMAL, {COLOR_BLACK, COLOR_RED}, {16, 173}},
    {A_UNDERLINE, A_NORMAL, {COLOR_BLACK, COLOR_YELLOW}, {16, 221}},
    {A_UNDERLINE, A_NORMAL, {COLOR_BLACK, COLOR_RED}, {16, 216}},
    {A_UNDERLINE, A_NORMAL, {COLOR_BLACK, COLOR_YELLOW}, {16, 179}},
};

void pen_mix_inks(const Console *console)
{
    for (int ink = 0; ink < INK_COUNT && console->colours; ink++) {
        const short *pair = console->colours >= RICH_COLOURS ? inks[ink].rich : inks[ink].basic;
        init_pair((short)(ink + 1), pair[0], pair[1]);
    }
}

static wchar_t in_ascii(gunichar character)
{
    static const wchar_t drawn[] = L"▸▾›‹·…→←↑↓▶◀─│┌┐└┘├┤┬┴┼╭╮╰╯█▉▊▋▌▍▎▏";
    static const char plain[] = "+-><-~><^v><-|+++++++++++++#####  |";
    const wchar_t *known = wcschr(drawn, (wchar_t)character);
    if (known)
        return plain[known - drawn];
    return character < 0x80 ? (wchar_t)character : '?';
}

/* `text` is printable. */
static void put(Pen *pen, Ink ink, const char *text, const char *end)
{
    bool has_colour = pen->console->colours;
    attr_set(has_colour ? inks[ink].coloured : inks[ink].plain, has_colour ? ink + 1 : 0, NULL);
    for (; text < end && pen->x < pen->width; text = g_utf8_next_char(text)) {
        char bytes[8] = {0};
        gunichar character = g_utf8_get_char(text);
        g_unichar_to_utf8(character, bytes);
        int width = (int)printable_width(bytes);
        wchar_t shown = pen->console->has_unicode ? (wchar_t)character : in_ascii(character);
        if (wcwidth(shown) != width)
            shown = width ? '?' : 0;
        if (shown && pen->x >= 0 && pen->x + width <= pen->width)
            mvaddnwstr(pen->y, pen->x, &shown, 1);
        pen->x += width;
    }
}

const char *text_find(const char *text, const char *sought)
{
    if (!sought || !*sought)
        return NULL;
    return strpbrk(sought, G_CSET_A_2_Z) ? strstr(text, sought) : strcasestr(text, sought);
}

void pen_text(Pen *pen, Ink ink, const char *text)
{
    g_autofree char *shown = printable(text);
    const char *rest = shown;
    ink = pen->is_selected ? INK_SELECTED : ink;
    for (const char *match; (match = text_find(rest, pen->sought));) {
        put(pen, ink, rest, match);
        rest = match + strlen(pen->sought);
        put(pen, INK_FOUND, match, rest);
    }
    put(pen, ink, rest, rest + strlen(rest));
}

void pen_format(Pen *pen, Ink ink, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    pen_text(pen, ink, text);
}

void pen_pad(Pen *pen, Ink ink, int x)
{
    g_autofree char *spaces = g_strnfill(MAX(MIN(x, pen->width) - pen->x, 0), ' ');
    put(pen, pen->is_selected ? INK_SELECTED : ink, spaces, spaces + strlen(spaces));
}

void pen_cell(Pen *pen, Ink ink, const char *text, int width)
{
    g_autofree char *shown = shorten_text(text, ABS(width));
    int end = pen->x + ABS(width);
    if (width > 0)
        pen_pad(pen, ink, end - (int)printable_width(shown));
    pen_text(pen, ink, shown);
    pen_pad(pen, ink, end);
}

void pen_bar(Pen *pen, Ink ink, double percent, int width)
{
    static const char *const blocks[EIGHTHS + 1] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█"};
    int end = pen->x + width;
    for (long left = lround(CLAMP(percent, 0, 100) / 100 * width * EIGHTHS); left > 0;
         left -= EIGHTHS)
        pen_text(pen, ink, blocks[MIN(left, EIGHTHS)]);
    pen_pad(pen, INK_PLAIN, end);
}

Ink ink_of_share(double percent)
{
    if (percent >= HOT_PERCENT)
        return INK_HOT;
    if (percent >= WARM_PERCENT)
        return INK_WARM;
    return percent > 0 ? INK_PLAIN : INK_DIM;
}
