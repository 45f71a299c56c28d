/* The command line of `sonde probe`. */
#pragma once

#include "cli/command.h"
#include "object/cache.h"
#include "probe/binaries.h"

typedef enum {
    ACTION_ADD,
    ACTION_DELETE,
    ACTION_DEFINE,
    ACTION_LIST,
    ACTION_FUNCTIONS,
    ACTION_LINES,
    ACTION_VARIABLES,
    ACTION_COUNT,
} ProbeAction;

/* One use of an action's option. */
typedef struct {
    ProbeAction action;
    char *text;        /* NULL if the value was left out. */
    BinaryName binary; /* The last one named before it, else the first. */
} ProbeOrder;

typedef struct {
    GArray *orders; /* Of ProbeOrder; NULL while there are none. */
    BinaryName binary;
    bool follows_operand; /* The last order came from operands. */
    const char *filter;
    bool force;
    bool dry_run;
    bool verbose;
    bool quiet;
    bool externs;
    bool demangle;
    uint32_t site_limit;
    Search search;
    CacheSettings cache;
} ProbeSettings;

extern const Option probe_command_options[];
OptionParser probe_take_operand;
void probe_settings_clear(void *settings);

/* Fails unless there is something to do, and all of it goes together. */
bool probe_settings_check(const ProbeSettings *settings, GError **error);
