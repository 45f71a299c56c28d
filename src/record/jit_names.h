/* Puts the generated functions that were hit into the recording. Runtimes buffer what they write,
 * or write only at exit, so each program's are stored once it has ended. */
#pragma once

#include "record/jit_runtimes.h"

typedef struct JitNames JitNames;

/* `runtimes` is NULL without --jit. */
JitNames *jit_names_new(Jit *jit, JitRuntimes *runtimes);
void jit_names_free(JitNames *names);

/* For each record other than a sample, once the target has it. */
void jit_names_observe(JitNames *names, const Record *record);

/* Appends records for the programs that have ended, or for all. Call it at intervals. */
void jit_names_store(JitNames *names, bool all, GByteArray *out);
