/* Follows each thread off the CPU and back, from records in time order, and turns that into waits.
 *
 * A thread gives its stack, leaves, may be peeked at, is woken and comes back. Only the two
 * switches are sure to be seen. */
#pragma once

#include "record/switches.h"
#include "unwind/pipeline.h"

typedef struct Absences Absences;

/* `threads`, of ScopeThread, were there before the first record. `off_cpu` is the event to write.
 */
Absences *absences_new(const SwitchEvents *events, const Event *peeks, const Event *off_cpu,
                       const Scope *scope, const GArray *threads);
void absences_free(Absences *absences);

/* As an instrument's functions of these names. */
void absences_anticipate(Absences *absences, const Record *record, GByteArray *out);
void absences_observe(Absences *absences, const Record *record, const Hit *hit, GByteArray *out);
void absences_finish(Absences *absences, GByteArray *out);
