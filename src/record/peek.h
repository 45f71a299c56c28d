/* Looking at a sleeping thread from outside, through procfs and process_vm_readv. The thread is
 * never stopped, so it may wake meanwhile: a peek counts only if it slept throughout. */
#pragma once

#include "perfdata/record.h"

typedef struct Peeker Peeker;

/* Adds a helper event to `live`. A peek is a sample of it, with registers and a stack copy unless
 * those could not be read. */
Peeker *peeker_new(Header *live);
void peeker_free(Peeker *peeker);

const Event *peeker_event(const Peeker *peeker);

/* Looks at the thread. False if it is not asleep. */
bool peeker_look(Peeker *peeker, int32_t pid, int32_t tid, bool with_stack);

/* Appends what the last look saw, and a notice if that was the first to be refused. The look lay
 * between the two times. */
void peeker_encode(Peeker *peeker, uint64_t began, uint64_t time, GByteArray *out);

static inline uint64_t peek_began(const Record *peek)
{
    return peek->sample.address;
}

static inline bool peek_is_uninterruptible(const Record *peek)
{
    return peek->sample.period == 'D';
}

static inline bool peek_has_stack(const Record *peek)
{
    return peek->sample.register_abi != PERF_SAMPLE_REGS_ABI_NONE;
}
