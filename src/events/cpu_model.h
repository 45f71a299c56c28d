/* The events that the maker names for this model of CPU, from libpfm4. It is loaded on demand, and
 * its LIBPFM_FORCE_PMU picks another model. Use this while the process has one thread. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct CpuModel CpuModel;

/* A CPU that libpfm4 does not know gives a model with no events. */
CpuModel *cpu_model_new(GError **error);
void cpu_model_free(CpuModel *model);

/* Whether libpfm4 can be loaded. */
bool cpu_model_check(GError **error);

typedef struct {
    uint32_t type;
    uint64_t config;
    uint64_t config1;
    uint64_t config2;
    bool exclude_user;
    bool exclude_kernel;
    bool is_architectural; /* It means the same on every type of core. */
} ModelEncoding;

/* For [PMU::]EVENT[.MASK]...[:SETTING=N]..., the ModelEncoding of each PMU that has it, best first:
 * none if the event or its mask is unknown. NULL if it is known and misused. */
GArray *cpu_model_encode(const CpuModel *model, const char *name, GError **error);

/* Whether the event has a unit mask that is spelt exactly so. */
bool cpu_model_has_mask(const CpuModel *model, const char *event, const char *mask);

/* Visits every event, once for each of its masks, under the lower-case name that perf would give
 * it. The strings last only for the call. */
typedef void ModelVisitor(const char *pmu, const char *name, const char *description, void *data);
void cpu_model_each(const CpuModel *model, ModelVisitor *visit, void *data);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(CpuModel, cpu_model_free)
