/* What the parts of the interface share: its loop, its frame and its commands. */
#pragma once

#include "views/tui/interface.h"
#include "views/tui/prompt.h"

typedef enum {
    ZOOM_THREAD,
    ZOOM_OBJECT,
    ZOOM_ROW, /* Into a row of a list, which then shows functions. */
    ZOOM_FILTER,
    ZOOM_FUNCTION,
    ZOOM_HIDE,
} ZoomKind;

/* Its strings are interned. */
typedef struct {
    ZoomKind kind;
    const char *test;
    const char *label;
    Keys keys; /* For ZOOM_ROW: those that the list had, and the identity of the row. */
    uint64_t row;
} Zoom;

struct Interface {
    Console console;
    Feed *feed;
    Scene scene;
    const char *metrics; /* By name, as each catalog has its own. NULL for the default. */
    Lens lens;           /* Before any zoom. */
    GArray *zooms;       /* Of Zoom, oldest first. */
    bool has_lines;

    Window *tabs[TAB_COUNT]; /* NULL for one that this feed cannot have. */
    GPtrArray *stack;        /* Of Window, never empty. Only the first can be a tab. */
    Prompt *prompt;          /* NULL unless the user is typing. */
    char *message;
    bool is_over;

    /* Where the last frame put things, for the mouse. */
    int tab_ends[TAB_COUNT];
    int rows_y;
};

static inline Window *interface_window(const Interface *interface)
{
    return g_ptr_array_index(interface->stack, interface->stack->len - 1);
}

void interface_show_tab(Interface *interface, TabId tab);

/* As if the user had. */
void interface_press(Interface *interface, int key);

/* After a change to the zooms, the lens, the metrics or the question. */
void interface_requery(Interface *interface);

/* Gives the scene its size, which depends on the lines around the current window. */
void frame_measure(Interface *interface);
void frame_draw(Interface *interface);

/* Carries out a key that works in every window. */
void commands_press(Interface *interface, int key);
