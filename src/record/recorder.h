/* One recording, from starting or attaching to the program until its file is finished.
 *
 * The program comes first: whatever goes wrong, and whenever the recording ends, it runs on. */
#pragma once

#include "object/cache.h"
#include "record/sampler.h"
#include "unwind/pipeline.h"

typedef struct {
    char **invocation; /* sonde's own command line. */
    /* The command to run, or NULL. Beside `pids` or `tids`, it only says how long to record. */
    char **command;
    const GArray *pids; /* Of int32_t. */
    const GArray *tids;
    SamplerOptions sampler;
    const char *output;
    uint32_t compression_level;
    int64_t delay_us;    /* Before sampling starts. */
    int64_t duration_us; /* Of the sampling; 0 for no limit. */
    bool jit;            /* Ask the command's runtimes to describe their code. */
    bool force;
    bool no_cache;
    CacheSettings cache;
} RecorderOptions;

typedef struct Recorder Recorder;

/* Returns with the command running. The options must outlive the recorder. A negative error code is
 * the status that a shell would give, negated. Call it while the process has one thread. */
Recorder *recorder_start(const RecorderOptions *options, Diagnostics *diagnostics, GError **error);
void recorder_free(Recorder *recorder);

/* Records until the program ends, the time is up or a signal comes, and finishes the file. */
bool recorder_run(Recorder *recorder, GError **error);

const Header *recorder_header(const Recorder *recorder);
const Tally *recorder_tally(const Recorder *recorder);
uint64_t recorder_file_size(const Recorder *recorder);

/* The id of the command if it is still running, else 0. */
int32_t recorder_running_command(Recorder *recorder);

typedef struct {
    int status; /* The command's, as a shell gives it; 0 without one. */
    int signal; /* If it died of a signal that sonde was sent as well. */
} Outcome;

/* Waits for the command. Here as while recording, a signal sent to sonde alone is passed on. */
Outcome recorder_await_command(Recorder *recorder);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Recorder, recorder_free)
