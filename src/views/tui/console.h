/* The terminal, while the interface has it. Only console.c and pen.c know of curses.
 *
 * However the process ends or is stopped, short of SIGKILL and SIGSTOP, the terminal is first put
 * back as it was found. A signal then does what it would have done. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* A key is a Unicode character or one of these. */
enum {
    PRESS_TAB = '\t',
    PRESS_ENTER = '\n',
    PRESS_ESCAPE = 0x1b,
    PRESS_BACKSPACE = 0x7f,
    PRESS_UP = 0x110000,
    PRESS_DOWN,
    PRESS_LEFT,
    PRESS_RIGHT,
    PRESS_PAGE_UP,
    PRESS_PAGE_DOWN,
    PRESS_HOME,
    PRESS_END,
    PRESS_DELETE,
    PRESS_BACK_TAB,
    PRESS_F1,
};

#define PRESS_CONTROL(letter) ((letter)&0x1f)

typedef enum {
    GESTURE_NONE,
    GESTURE_KEY,
    GESTURE_CLICK,
    GESTURE_WHEEL, /* Its key is PRESS_UP or PRESS_DOWN. */
    GESTURE_RESIZE,
    GESTURE_HANG_UP,
} GestureKind;

typedef struct {
    GestureKind kind;
    int key;
    int x;
    int y;
} Gesture;

typedef struct {
    int width;
    int height;
    int colours; /* 0 if the terminal has none, or the user wants none. */
    bool has_unicode;
    struct screen *screen;
} Console;

/* Whether standard input and output are a terminal that can be drawn on. */
bool console_check(GError **error);

/* One at a time. */
bool console_open(Console *console, bool colour, GError **error);
void console_close(Console *console);

/* Returns early for a gesture or a signal. True if `descriptor`, which may be -1, can be read. A
 * negative `timeout_ms` is for ever. */
bool console_wait(int descriptor, int timeout_ms);

/* Does not wait. */
Gesture console_take(Console *console);

/* A frame is drawn with pens between these two. With a negative `x`, there is no text cursor. */
void console_begin_frame(void);
void console_end_frame(int x, int y);
