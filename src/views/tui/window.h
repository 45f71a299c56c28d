/* The one interface that every window implements.
 *
 * A window is rows. It says how many there are and draws any one of them; moving, scrolling,
 * searching, the mouse and the commands on the current row are done for it.
 *
 * It is loaded when it is first shown, and unloaded whenever the question or the catalog changes.
 * So what outlasts a load, such as the function that it is about, is kept by name. */
#pragma once

#include "profile/health.h"
#include "query/views.h"
#include "views/tui/pen.h"

typedef struct Interface Interface; /* See views/tui/interface.h. */
typedef struct Window Window;

/* What all windows look at. */
typedef struct {
    const Catalog *catalog; /* NULL if there is no profile. */
    Question question;      /* Its lens has the zooms. No measures if there are no samples. */
    const Health *health;   /* NULL for a live profile. */
    GPtrArray *notices;     /* Of char: the warnings so far. */
    const char *sought;     /* The last search, or NULL. */
    int width;              /* Of the rows. */
    int height;
} Scene;

/* A line of the help. A list of them ends with a zeroed one. */
typedef struct {
    const char *keys;
    const char *meaning;
    const char *hint; /* A word for the bottom line, or NULL to stay off it. */
} KeyHelp;

/* Only `name`, `load`, `unload`, `draw_row` and `free` are required. The other functions are called
 * only while the window is loaded, and those that take a row only with one that it has. */
typedef struct {
    const char *name;
    const KeyHelp *keys;        /* Those that `press` takes. */
    bool works_without_samples; /* Otherwise it is loaded only if the scene has measures. */
    bool follows_size;          /* It is loaded afresh when its size changes. */
    bool has_no_cursor;         /* It only scrolls. */
    bool draws_cursor;          /* Otherwise the cursor's row is highlighted for it. */

    /* Sets `row_count`, and may set the fields after it. The scene outlives the load. */
    void (*load)(Window *window, const Scene *scene);
    void (*unload)(Window *window);
    void (*free)(Window *window); /* It has been unloaded. */

    void (*draw_heading)(Window *window, Pen *pen); /* A line that does not scroll. */
    void (*draw_row)(Window *window, uint32_t row, Pen *pen);

    /* A hash of the row's names, by which the cursor finds it again after a load. */
    uint64_t (*identify)(Window *window, uint32_t row);
    bool (*is_skipped)(Window *window, uint32_t row); /* By the cursor. */
    Topic (*topic)(Window *window, uint32_t row);

    /* Whether the row has the text, by `text_find`. */
    bool (*matches)(Window *window, uint32_t row, const char *sought);
    /* Takes the place of `window_find_row`. */
    bool (*find)(Window *window, const char *sought, int step);

    /* It sees a key before the interface does. False leaves the key to that. */
    bool (*press)(Window *window, Interface *interface, int key);
    /* The cursor is on the row already. True if the click should also act as Enter. Without this, a
     * click on the cursor's row does. */
    bool (*click)(Window *window, int x, bool was_on_row);
} WindowType;

/* The first member of each window's own struct. Zero all but the type. */
struct Window {
    const WindowType *type;
    const Scene *scene; /* NULL unless it is loaded. */
    uint32_t row_count;
    uint32_t cursor;
    char *title; /* Untrusted, or NULL. It is freed with the window. */
    Cost kept;   /* What the lens keeps of the first measure's `whole`, for the line above. */
    Cost whole;
    const char *excuse; /* Why there are no rows, or NULL for the usual reason. */

    int width; /* The scene's, when it was last shown. */
    int height;
    uint32_t top;    /* The first row on the screen. */
    bool is_placed;  /* The user has moved the cursor, so `load` should leave it alone. */
    uint64_t anchor; /* The identity of the cursor's row, between loads. */
};

/* Both do nothing if that has been done. */
void window_load(Window *window, const Scene *scene);
void window_unload(Window *window);
void window_free(Window *window);

/* Puts the cursor on a row, or the nearest that there is. */
void window_go_to(Window *window, int64_t row);

/* Puts it on the row with this identity, if there is one. */
bool window_go_to_identity(Window *window, uint64_t identity);

/* False if the key is not one that moves. */
bool window_navigate(Window *window, int key);

/* Goes to the next row that matches, round the end: backwards if `step` is -1, and starting with
 * the cursor's own if it is 0. */
bool window_find_row(Window *window, const char *sought, int step);

/* Of the cursor's row; zeroed if it has none. */
Topic window_topic(Window *window);

/* Scrolls to the cursor, and draws the rows that are on the screen from line `y` down. */
void window_draw_rows(Window *window, const Console *console, int y);

/* The same for a function in any catalog. */
uint64_t function_identity(const Function *function);

/* The test of one place for its being in this function, by name. It is interned. */
const char *function_test(const Function *function);

/* Whether a search finds the function. */
bool function_matches(const Function *function, const char *sought);

/* The same for each place, by PlaceId. Free it with g_free. */
bool *places_matching(const Catalog *catalog, const char *sought);
