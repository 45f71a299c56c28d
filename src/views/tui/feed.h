/* Where the interface gets its profile: recordings that have been loaded, or a live stream.
 *
 * A feed is the first member of its owner's struct. All calls come from the interface's thread. */
#pragma once

#include "views/tui/window.h"

typedef enum {
    FEED_SAME,
    FEED_RESTATED, /* Only the status line or the warnings have changed. */
    FEED_FRESH,    /* The interface should call `renew`. */
    FEED_OVER,     /* The interface should close, as after a signal that the feed has taken. */
} FeedNews;

typedef struct Feed Feed;
struct Feed {
    const Catalog *catalog;   /* NULL while there is no profile. */
    const Health *health;     /* With NULL there is no summary. */
    Diagnostics *diagnostics; /* May be NULL. Notices are taken as they come. */

    /* Replaces `catalog`. Nothing points into the old one or its profile any more. Once
     * `with_lines` is true it stays so, and places must then have their files and lines. */
    void (*renew)(Feed *feed, bool with_lines);

    /* The rest is for a live feed, which is one that has `poll`. That is called when `descriptor`
     * can be read, when `tick_ms` have passed, and after a key that the feed took. Its notices
     * last only until it is renewed. */
    FeedNews (*poll)(Feed *feed);
    /* Called before and after each wait, during which the interface uses nothing of the profile. */
    void (*rest)(Feed *feed, bool begins);
    int descriptor; /* -1 for none. */
    int tick_ms;
    void (*draw_status)(Feed *feed, Pen *pen); /* A line above every window. */
    /* It sees a key after the window and before the interface. False leaves the key to that. */
    bool (*press)(Feed *feed, Interface *interface, int key);
    const KeyHelp *keys; /* Those that `press` takes. */
};
