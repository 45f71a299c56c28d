/* The kernel's event sources, as sysfs describes them. SYSFS_PATH names another root than /sys. */
#pragma once

#include "events/spec.h"

typedef struct {
    char *name;
    char *path;
    uint32_t type;
    bool is_core;
    bool is_uncore;
    GArray *cpus; /* Of int: a core type's on a hybrid CPU, or an uncore PMU's. Otherwise NULL. */
} Pmu;

/* A named event of a PMU. */
typedef struct {
    char *terms; /* As in event=0x3c,umask=1. A value of ? is the user's to give. */
    char *unit;  /* NULL for none. */
    double scale;
} PmuAlias;

/* Every Pmu, sorted by name, but for a core type whose CPUs are all offline. */
GPtrArray *pmus_read(void);

/* A quick test that is false on most machines with one type of core. */
bool pmus_may_be_hybrid(void);

/* Those that the user means by a name: that one alone, or the numbered boxes of a family with or
 * without their "uncore_", or the matches of a glob. "cpu" is every core type. */
GPtrArray *pmus_select(const GPtrArray *pmus, const char *name);

/* PERF_TYPE_RAW, if no PMU has that number, stands for the cores of CPU 0's type. May be NULL. */
const Pmu *pmus_find_type(const GPtrArray *pmus, uint32_t type);

/* Free both with g_strfreev. */
char **pmu_format_names(const Pmu *pmu);
char **pmu_alias_names(const Pmu *pmu);

bool pmu_has_format(const Pmu *pmu, const char *name);

/* Puts the value in the bits that the term's format names. A NULL value is 1. */
bool pmu_encode(const Pmu *pmu, const char *name, const char *value, EventEncoding *encoding,
                GError **error);

/* In either case of letters. */
bool pmu_read_alias(const Pmu *pmu, const char *name, PmuAlias *alias);
void pmu_alias_clear(PmuAlias *alias);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PmuAlias, pmu_alias_clear)
