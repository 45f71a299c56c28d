/* One recording, from starting or attaching to the program until its file is finished. */
#pragma once

#include "object/cache.h"
#include "record/instrument.h"
#include "record/recent.h"

typedef struct {
    char **invocation; /* sonde's own command line. */
    ScopeOptions scope;
    SamplerOptions sampler;
    const GPtrArray *instruments; /* Of Instrument; they must outlive the recorder. */
    const char *output;
    Recent *recent; /* If set, it takes the samples, and no file is written. */
    uint32_t compression_level;
    int64_t delay_us;    /* Before sampling starts; negative to wait for a command or a signal. */
    int64_t duration_us; /* From then; 0 for no limit. */
    const char *control; /* NULL for none. */
    GRegex *follow;      /* NULL keeps all descendants. */
    GPtrArray *labels;   /* Of strings; NULL for none. */
    bool jit;            /* Ask the command's runtimes to describe their code. */
    bool force;
    bool no_cache;
    bool no_command_lines;
    CacheSettings cache;
} RecorderOptions;

typedef struct Recorder Recorder;

/* Returns with the command running. The options must outlive the recorder. A negative error code is
 * the status that a shell would give, negated. Call it while the process has one thread. */
Recorder *recorder_start(const RecorderOptions *options, Diagnostics *diagnostics, GError **error);
void recorder_free(Recorder *recorder);

/* Records until the program ends, the time is up or a signal comes, and finishes the file. */
bool recorder_run(Recorder *recorder, GError **error);

/* Makes `recorder_run` end soon. Any thread may call it. */
void recorder_stop(Recorder *recorder);

Scope *recorder_scope(Recorder *recorder);
const Header *recorder_header(const Recorder *recorder);
const Tally *recorder_tally(const Recorder *recorder);
uint64_t recorder_file_size(const Recorder *recorder);

/* Whether it was still waiting to be told to start when it ended. */
bool recorder_never_sampled(const Recorder *recorder);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Recorder, recorder_free)
