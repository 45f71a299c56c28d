/* What a recording says before its first sample: its header, and what was there already. */
#pragma once

#include "record/recorder.h"

/* Fills in `stored`, the file's header, once `live` has all its events. */
void preamble_fill_header(Header *stored, const Header *live, const RecorderOptions *options,
                          const Scope *scope);

/* Appends records, as `event`'s, of the cgroups and processes that the kernel will not announce.
 * Call it once tracking is on, so that the kernel reports whatever changes afterwards. */
void preamble_describe_present(const Scope *scope, const Event *event, Diagnostics *diagnostics,
                               GByteArray *out);
