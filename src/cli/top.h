/* What the two faces of `top` share: the printed frames and the terminal interface. */
#pragma once

#include "cli/query.h"
#include "cli/table.h"
#include "cli/targets.h"
#include "profile/live.h"
#include "record/watch.h"

typedef struct {
    RecorderOptions recorder;
    EventSettings events;
    ViewSettings shown;
    TableSettings table;
    QuerySettings query;
    const char *output; /* NULL for none. */
    int64_t delay_us;
    int64_t half_life_us;
    uint32_t entries; /* 0 for all. */
    uint32_t frames;  /* The same. */
    bool stdio;
    bool zero;
    bool show_samples;
    bool inlines;
} TopSettings;

typedef struct {
    const TopSettings *settings;
    Diagnostics *diagnostics; /* The recorder's. */
    Watch *watch;
    Recent *recent;
    ViewId view;
    Question question; /* Without its measures. */
    int64_t start_us;

    /* The current frame. The analysis borrows from `live`. */
    LiveProfile *live;
    Analysis analysis;
    int64_t frame_us;
    bool has_measured;
} Top;

/* These three need the lock of `recent`. */

/* Makes a new frame. It has no catalog yet. */
void top_advance(Top *top, bool with_lines);

/* Makes the frame's catalog and measures, afresh. It fails if they can never be had. */
bool top_analyse(Top *top, bool with_lines, GError **error);

/* Saves the frame in a new file. */
bool top_save(const Top *top, const char *path, GError **error);

/* The frame's status line, untrusted. Free it with g_free. */
char *top_status(const Top *top);

/* The first of PATH, PATH.1, PATH.2 and so on that does not exist. Free it with g_free. */
char *top_unused_path(const char *path);
