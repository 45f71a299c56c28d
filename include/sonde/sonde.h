/* libsonde: read and query recordings, and count or sample events in one's own process.
 *
 *     SondeStream     records in time order, from a file or live from this process
 *     SondeProfile    a whole recording in memory, which answers with tables
 *     SondeTable      named columns, each one contiguous array
 *     SondeCounters   counts of events in this process
 *
 * Failure. A function that can fail takes `SondeError **error` last. That may be NULL; else it is
 * set on failure, and only then, to an error that the caller frees. The library never prints, and
 * leaves the program's signal handlers, signal masks and limits alone. It ends the process only if
 * memory or threads run out.
 *
 * Threads. Use a handle from one thread at a time; different handles are independent. Tables and
 * errors never change, so any number of threads may read one. After fork, the child must neither
 * use nor free its parent's streams, profiles and counters.
 *
 * Growth. Every struct begins with its size, and gains fields only at its end. In options, set
 * `size` to the struct's sizeof and zero what you do not set: zero is always the default, and NULL
 * stands for all defaults. Options that this version does not know are refused unless they are
 * zero. Enums gain values, so pass over those that you do not know.
 *
 * Names come from the recording: they may hold any byte, and need not be UTF-8. Arguments need to
 * last only for the call. Each `_free` accepts NULL. */
#ifndef SONDE_SONDE_H
#define SONDE_SONDE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/* That of the library in use, such as "0.1.0". It lasts for ever. */
const char *sonde_version(void);

/* Errors */

typedef struct SondeError SondeError;

/* Names the cause and, where there is one, the cure. It lasts as long as the error. */
const char *sonde_error_message(const SondeError *error);

/* An errno value: the system's own, such as ENOENT or EACCES, or EINVAL for bad input. */
int sonde_error_code(const SondeError *error);

void sonde_error_free(SondeError *error);

/* Records */

typedef enum {
    SONDE_FRAME_KERNEL = 1 << 0,
    SONDE_FRAME_INLINED = 1 << 1,   /* Into the frame that follows it. */
    SONDE_FRAME_TRUNCATED = 1 << 2, /* It stands for callers that could not be found. */
} SondeFrameFlag;

/* It lasts, with its strings, as long as its stream, so its address can be the key of a cache. */
typedef struct {
    size_t size;
    const char *function; /* Demangled; "[unknown]" if no symbol covers the place. */
    const char *object;   /* The path of the program or library; NULL if unknown. */
    const char *file;     /* NULL if unknown, or unless SONDE_LINES was given. */
    uint64_t offset;      /* In the object's file; without an object, the address. */
    uint32_t line;        /* 0 likewise. */
    uint32_t flags;       /* Of SondeFrameFlag. */
} SondeFrame;

typedef struct {
    size_t size;
    const char *event;
    const char *comm;                /* The thread's name at the time. */
    uint64_t period;                 /* How much of the event it stands for; ns for a clock. */
    const SondeFrame *const *frames; /* Leaf first. */
    size_t frame_count;              /* At least 1. */
} SondeSample;

typedef struct {
    size_t size;
    const char *path;
    uint64_t start;
    uint64_t length;
    uint64_t offset; /* In the file. */
} SondeMap;

typedef struct {
    size_t size;
    const char *name;
    bool is_exec; /* The name came with a new program. */
} SondeComm;

typedef struct {
    size_t size;
    int32_t parent_pid;
    int32_t parent_tid;
} SondeTask;

typedef struct {
    size_t size;
    uint64_t count; /* Of records that the kernel had no room for. */
} SondeLost;

typedef enum {
    SONDE_RECORD_SAMPLE = 1,
    SONDE_RECORD_MAP = 2,
    SONDE_RECORD_COMM = 3,
    SONDE_RECORD_FORK = 4, /* Of a process or a thread. */
    SONDE_RECORD_EXIT = 5,
    SONDE_RECORD_LOST = 6,
    SONDE_RECORD_OTHER = 7, /* `perf_type` says which. A later version may give it a type. */
} SondeRecordType;

typedef struct {
    size_t size;
    uint32_t type;      /* A SondeRecordType. */
    uint32_t perf_type; /* As in the file: a PERF_RECORD_ value. */
    uint64_t time;      /* In ns; 0 if it has none. */
    int32_t pid;        /* These three are -1 if unknown. */
    int32_t tid;
    int32_t cpu;
    /* Each is NULL in a record of another type. */
    const SondeSample *sample;
    const SondeMap *map;
    const SondeComm *comm;
    const SondeTask *task; /* Of a fork or an exit. */
    const SondeLost *lost;
} SondeRecord;

/* Options */

typedef enum {
    SONDE_LINES = 1 << 0,       /* Look up files and lines, which takes longer. */
    SONDE_NO_INLINES = 1 << 1,  /* Leave out inlined calls. */
    SONDE_FORCE = 1 << 2,       /* Read a recording that belongs to someone else. */
    SONDE_THIS_THREAD = 1 << 3, /* Measure the calling thread alone. */
} SondeFlag;

typedef struct {
    size_t size;
    uint64_t flags;    /* SONDE_LINES, SONDE_NO_INLINES, SONDE_FORCE. */
    const char *symfs; /* The folder that holds the recorded machine's files. */
} SondeReadOptions;

typedef struct {
    size_t size;
    uint64_t flags;     /* SONDE_LINES, SONDE_NO_INLINES, SONDE_THIS_THREAD. */
    const char *events; /* As for `sonde record -e`. By default cycles, or else cpu-clock. */
    uint64_t frequency; /* In Hz; 999 by default. */
    uint64_t period;    /* In its place, a sample every so many events. */
} SondeSampleOptions;

typedef struct {
    size_t size;
    uint64_t flags;     /* SONDE_THIS_THREAD. */
    const char *events; /* As for `sonde stat -e`. By default task-clock. */
} SondeCountOptions;

/* The strings are those that `sonde report` takes for its options of the same names. */
typedef struct {
    size_t size;
    const char *view; /* flat (the default), top-down, bottom-up, lines, addresses or latency. */
    const char *metric;
    const char *sort;
    const char *where;
    const char *callers; /* In place of a view: this function's callers and callees. */
} SondeQuery;

/* Streams */

typedef struct SondeStream SondeStream;

/* Opens any recording or archive that `sonde report` reads. NULL on failure. */
SondeStream *sonde_stream_open(const char *path, const SondeReadOptions *options,
                               SondeError **error);

/* Starts to sample this process with whole stacks, along with the threads and processes that it
 * starts from now on. Times are those of CLOCK_MONOTONIC. A thread of the library's own, which
 * blocks all signals, holds up to 256 MiB of samples until they are asked for; beyond that they are
 * lost, and counted. Unwinding and naming are done by `sonde_stream_next`, and are left out of the
 * samples. NULL on failure, as when the kernel does not allow it. */
SondeStream *sonde_stream_sample(const SondeSampleOptions *options, SondeError **error);

typedef enum {
    SONDE_NEXT_FAILED = -1, /* The stream has then ended. */
    SONDE_NEXT_END = 0,
    SONDE_NEXT_RECORD = 1,
    SONDE_NEXT_AGAIN = 2, /* Live only: the time ran out, or a signal handler ran. */
} SondeNext;

/* Sets `record` to the next in time order, or to NULL. It lasts, with all that it points to but its
 * frames, until the next call. A live stream waits up to `timeout_ms`, or without limit if that is
 * negative; its records come some 50 ms after the fact. A file's stream ignores the timeout. */
SondeNext sonde_stream_next(SondeStream *stream, int timeout_ms, const SondeRecord **record,
                            SondeError **error);

/* Stops sampling: the stream gives the records that are left, and then ends. It does nothing to a
 * file's stream, or the second time. */
void sonde_stream_stop(SondeStream *stream);

/* Notices say what could mislead, such as cut stacks and lost samples, with the cure: show them to
 * the user. NULL past the last. Each lasts as long as the stream, and all are there once it has
 * ended. */
const char *sonde_stream_notice(SondeStream *stream, size_t index);

void sonde_stream_free(SondeStream *stream);

/* Tables */

typedef enum {
    SONDE_COLUMN_INT64 = 1,
    SONDE_COLUMN_UINT64 = 2,
    SONDE_COLUMN_DOUBLE = 3,
    SONDE_COLUMN_TEXT = 4, /* Each value is an int32_t: an index into `labels`, or -1 if unknown. */
} SondeColumnType;

/* It lasts, with all that it points to, as long as its table. */
typedef struct {
    size_t size;
    const char *name;
    const char *unit;   /* "ns", "bytes", "count", "percent", or "" for none. */
    uint32_t type;      /* A SondeColumnType. */
    const void *values; /* One for each row. Never NULL. */
    /* One for each row, or NULL if all are known. An unknown number is 0, or NaN if a double. */
    const bool *known;
    const char *const *labels; /* The distinct texts of a text column. */
    size_t label_count;
} SondeColumn;

/* It owns all that it holds, and may outlive the profile that it came from. */
typedef struct SondeTable SondeTable;

size_t sonde_table_row_count(const SondeTable *table);

/* NULL past the last. Later versions may add columns anywhere, so find those you need by name. */
const SondeColumn *sonde_table_column(const SondeTable *table, size_t index);

/* The first of that name, or NULL. */
const SondeColumn *sonde_table_find(const SondeTable *table, const char *name);

/* What the question itself called for, such as a function's name that matches nothing. NULL past
 * the last. Each lasts as long as the table. */
const char *sonde_table_notice(const SondeTable *table, size_t index);

void sonde_table_free(SondeTable *table);

/* Profiles */

typedef struct SondeProfile SondeProfile;

/* Reads the whole of any recording or archive that `sonde report` reads. A file that was cut short
 * is read as far as it goes, with a notice. NULL on failure. */
SondeProfile *sonde_profile_load(const char *path, const SondeReadOptions *options,
                                 SondeError **error);

/* As for a stream. Each lasts as long as the profile. */
const char *sonde_profile_notice(SondeProfile *profile, size_t index);

/* A new table with the columns that `sonde report --format csv` gives; a tree keeps even its
 * smallest rows. A recording without samples gives no columns. NULL on failure, which leaves the
 * profile as it was. */
SondeTable *sonde_profile_query(SondeProfile *profile, const SondeQuery *query, SondeError **error);

/* A new table with a row for each sample, in time order: time, period, pid, tid, cpu, event, comm,
 * the function and object where it was taken, and the number of its stack. Never NULL. */
SondeTable *sonde_profile_samples(SondeProfile *profile);

/* A new table with a row for each frame of each distinct stack: stack, depth (0 at the leaf),
 * function, object, file, line, offset and flags, as in SondeFrame. Never NULL. */
SondeTable *sonde_profile_stacks(SondeProfile *profile);

void sonde_profile_free(SondeProfile *profile);

/* Counters */

typedef struct SondeCounters SondeCounters;

typedef struct {
    size_t size;
    const char *event; /* With :u if the kernel allows only user mode to be counted. */
    const char *unit;  /* "ns" for a clock, and "" for most others. */
    double value;      /* Scaled up to all of `enabled_ns`. NaN if it could not be counted. */
    uint64_t enabled_ns;
    uint64_t running_ns; /* Less than that if events took turns on the hardware. */
} SondeCount;

/* Starts to count in this process, and in the threads and processes that it starts from now on. An
 * event that this machine lacks does not fail the others: it has a notice, and no value. NULL on
 * failure, as when the kernel does not allow it. */
SondeCounters *sonde_counters_open(const SondeCountOptions *options, SondeError **error);

/* Pauses or resumes all of them. */
void sonde_counters_enable(SondeCounters *counters, bool enabled);

/* The totals since they were opened, in the order of the events, and then NULL. They last until
 * the next call. */
const SondeCount *const *sonde_counters_read(SondeCounters *counters);

/* As for a stream. Each lasts as long as the counters. */
const char *sonde_counters_notice(SondeCounters *counters, size_t index);

void sonde_counters_free(SondeCounters *counters);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
