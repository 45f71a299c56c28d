/* Finds out the command line of each program that a recording sees.
 *
 * The kernel reports an exec without its arguments, so they are read from procfs a moment later. By
 * then the pid may run another program. So a reading is held back until every record from before it
 * has been seen, and is kept only if no exec, exit or fork of that pid came in between. */
#pragma once

#include "perfdata/record.h"

typedef struct Programs Programs;

/* Without `command_lines`, it only finds the parents of processes that were already running. */
Programs *programs_new(clockid_t clock, bool command_lines);
void programs_free(Programs *programs);

/* Takes COMM, FORK and EXIT records, in any order, and ignores the rest. */
void programs_observe(Programs *programs, const Record *record);

/* Call it after each round. Every record up to the time `complete` must have been observed. Appends
 * a record for each program that is now certain. */
void programs_settle(Programs *programs, uint64_t complete, GByteArray *out);
