/* The windows that there are. */
#pragma once

#include "views/tui/window.h"

/* For a scene that has its health. */
Window *summary_window_new(void);

/* A row for each combination of the question's keys. */
Window *list_window_new(void);

/* A row for each value of one dimension. Enter closes it and calls `choose`. */
Window *chooser_window_new(DimensionId dimension, const char *title,
                           void (*choose)(Interface *interface, const Topic *topic));

Window *tree_window_new(PathOrder order);
Window *flame_window_new(void);

/* Of the functions that pass `test`, which is interned. */
Window *callers_window_new(const char *name, const char *test);

/* Text that scrolls. */
Window *warnings_window_new(void);
Window *header_window_new(void);

typedef struct {
    const char *title;
    const KeyHelp *keys; /* May be NULL. Those without a meaning are left out. */
} HelpSection;

/* The sections are copied, but not their keys. */
Window *help_window_new(const HelpSection *sections, size_t count);

/* A choice among keys, each of one character. Enter closes it and calls `choose`. It takes the
 * array of KeyHelp. */
Window *menu_window_new(const char *title, GArray *keys,
                        void (*choose)(Interface *interface, int key));
