/* What every command that reads a recording shares: its options, and opening it. */
#pragma once

#include "cli/command.h"
#include "cli/terminal.h"
#include "profile/health.h"

typedef struct {
    const char *path;
    bool force;
    bool inlines;
    uint32_t max_stack;
    Search search;
    CacheSettings cache;
    bool hide_progress;
    ProgressLine progress;
} InputSettings;

#define INPUT_DEFAULTS                                                                             \
    {                                                                                              \
        .path = "perf.data", .inlines = true                                                       \
    }

extern const Option input_options[];
extern const Option vmlinux_options[]; /* Apart, since some commands have another -k. */

/* `naming` is what the view can use; `--no-inline` may take inlines away. Long work shows its
 * progress if standard error is a terminal. */
Recording *input_open(InputSettings *settings, Naming naming, GError **error);

/* Assesses the recording's health and prints its notices on standard error, for commands whose
 * output a program reads. */
void input_print_notices(Recording *recording);
