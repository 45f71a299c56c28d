/* The probes of one command, which are named together and added together or not at all. */
#pragma once

#include "probe/summary.h"

typedef struct {
    /* Set by the caller. */
    bool force;          /* A name that is taken gets a suffix, where it would be refused. */
    bool must_be_live;   /* A kernel or module must be the running one. */
    uint32_t site_limit; /* For one probe; 0 for none. */
    Diagnostics *diagnostics;

    GPtrArray *definitions; /* Of Definition. */
    GArray *summaries;      /* Of ProbeSummary, one for each definition. */
    GPtrArray *plans;       /* These own the definitions. */
    GHashTable *taken;      /* GROUP:EVENT */
} Batch;

void batch_init(Batch *batch);
void batch_clear(Batch *batch);

/* Takes the names of the probes that exist and are not leaving. Each array is of Registered, or is
 * NULL. */
void batch_reserve_names(Batch *batch, const GPtrArray *existing, const GPtrArray *leaving);

bool batch_plan(Batch *batch, Binaries *binaries, BinaryName name, const ProbeRequest *request,
                GError **error);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Batch, batch_clear)
