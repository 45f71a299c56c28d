/* Every sample as text, in the layout of `perf script`, which other tools parse. */
#pragma once

#include "query/lens.h"
#include "views/output.h"
#include "views/text/script_fields.h"

typedef struct {
    FieldChoice fields;
    bool header;
    bool hide_call_graph;
    bool nanoseconds;
    Lens lens;
} ScriptOptions;

/* Replays the recording. */
bool script_print(Recording *recording, const ScriptOptions *options, Output *output,
                  GError **error);
