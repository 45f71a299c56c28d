/* The terminal interface: a stack of windows on one scene, which comes from a feed. */
#pragma once

#include "views/tui/feed.h"

typedef enum {
    TAB_SUMMARY,
    TAB_LIST,
    TAB_TOP_DOWN,
    TAB_BOTTOM_UP,
    TAB_FLAME,
    TAB_COUNT,
} TabId;

typedef struct {
    Question question;   /* Its measures are not used. Without keys, the list has functions. */
    const char *metrics; /* As for --metric; NULL for the default. */
    TabId tab;
    Window *window; /* If not NULL, it is shown in place of the tab. The interface frees it. */
    bool colour;
} Opening;

/* Returns when the user quits, the terminal hangs up or the feed is over. Nothing else may write to
 * the terminal meanwhile. */
bool interface_run(Feed *feed, const Opening *opening, GError **error);

/* The rest is for the `press` of a window or a feed. */

/* Shows a window over the current one until the user goes back, and then frees it. */
void interface_open(Interface *interface, Window *window);

/* Goes back from a window that was opened so. */
void interface_close(Interface *interface);

/* On the bottom line, until the next key. */
void interface_say(Interface *interface, const char *format, ...) G_GNUC_PRINTF(2, 3);

typedef struct {
    const char *label;
    const char *hint; /* Shown under the text. */
    /* On failure the user sees the error, and can correct the text. */
    bool (*accept)(Interface *interface, const char *text, void *data, GError **error);
    void *data;
    bool has_caret; /* An error's code is the offset of the mistake. */
} Request;

/* Asks for a line of text, which starts as `text`. It returns at once. */
void interface_ask(Interface *interface, const Request *request, const char *text);
