/* The chains that the kernel walks for probes. Each comes just before its probe's sample, which has
 * the payload and a stack copy. Either may come without the other, so a chain counts for a sample
 * only if it begins with all the frames that the copy gave. */
#pragma once

#include "unwind/bpf/walked.h"
#include "unwind/pipeline.h"

typedef struct Sequels Sequels;

Sequels *sequels_new(void);
void sequels_free(Sequels *sequels);

/* Appends a record that carries the chain into time order. Any event will do. */
void sequel_encode(GByteArray *out, const Event *event, const Walked *walked);

/* Give it every record, in time order. True if that is one of its own, which goes no further. */
bool sequels_take(Sequels *sequels, const Record *record, const Target *target);

/* Whether the kernel walked this stack. If so, it now has all the frames that were found there. */
bool sequels_apply(Sequels *sequels, const Hit *hit, Stack *stack);
