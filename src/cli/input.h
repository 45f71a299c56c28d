/* What every command that reads a recording shares: its options, and opening it. */
#pragma once

#include "cli/command.h"
#include "cli/terminal.h"
#include "profile/health.h"

enum {
    INPUTS_LIMIT = 256,
};

typedef struct {
    const char *path; /* The first, or the default. */
    uint32_t path_count;
    const char *paths[INPUTS_LIMIT];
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

/* Each appends to a SearchRules. */
OptionParser option_search_rule;
OptionParser option_path_map;

OptionParser option_input; /* Adds a recording to an InputSettings. */

extern const Option input_options[];
extern const Option vmlinux_options[]; /* Apart, since some commands have another -k. */

/* `naming` is what the view can use; `--no-inline` may take inlines away. Long work shows its
 * progress if standard error is a terminal. */
Recording *input_open_one(InputSettings *settings, uint32_t index, Naming naming, GError **error);

/* For a command that reads only one recording. */
Recording *input_open(InputSettings *settings, Naming naming, GError **error);

/* Fails if writing to `path` would destroy one of the recordings. */
bool input_check_output(const InputSettings *settings, const char *path, GError **error);

static inline uint32_t input_count(const InputSettings *settings)
{
    return MAX(settings->path_count, 1);
}

static inline const char *input_path(const InputSettings *settings, uint32_t index)
{
    return index ? settings->paths[index] : settings->path;
}

/* Assesses the recording's health and prints its notices on standard error, for commands whose
 * output a program reads. */
void input_print_notices(Recording *recording);
