/* How long work says where it has got to. The command line decides whether anyone sees it. */
#pragma once

#include <stdint.h>

typedef struct Progress Progress;
struct Progress {
    /* `total` is 0 when it is not known. A NULL `stage` says that the work is over. */
    void (*update)(Progress *progress, const char *stage, uint64_t done, uint64_t total);
};

/* Costs a clock read, so call it a batch and not a sample. `progress` may be NULL. */
static inline void progress_update(Progress *progress, const char *stage, uint64_t done,
                                   uint64_t total)
{
    if (progress)
        progress->update(progress, stage, done, total);
}

static inline void progress_end(Progress *progress)
{
    progress_update(progress, 0, 0, 0);
}
