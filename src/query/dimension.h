/* The ways to tell samples apart. Each is declared once, in `dimensions`. */
#pragma once

#include "query/catalog.h"

/* What a sample has in common with all the places on its stack. */
typedef struct {
    TaskId task;
    int32_t cpu;
    EventId event;
    FrameId source; /* Of a branch. */
    FrameId target;
    DetailsId details;
    uint64_t time; /* Since the profile's first sample, in ns. */
    uint64_t period;
} Context;

/* What a dimension's values depend on. */
typedef enum {
    READS_TASK = 1 << 0,
    READS_CPU = 1 << 1,
    READS_EVENT = 1 << 2,
    READS_BRANCH = 1 << 3,
    READS_TIME = 1 << 4,
    READS_CGROUP = 1 << 5,
    READS_LINES = 1 << 6,
    READS_DETAILS = 1 << 7,
    READS_PROBE = 1 << 8,
    READS_FIELDS = 1 << 9,
    READS_DURATION = 1 << 10,
} Reads;

static inline Context context_of_sample(const Profile *profile, const SampleChunk *chunk,
                                        uint32_t row)
{
    FrameId target = chunk->target[row];
    return (Context){
        .task = chunk->task[row],
        .cpu = chunk->cpu[row],
        .event = chunk->event[row],
        .source = target == NO_FRAME ? target : profile_stack(profile, chunk->stack[row]).frames[0],
        .target = target,
        .details = chunk->details[row],
        .time = MIN(chunk->time[row], profile->last_time) - profile->first_time,
        .period = chunk->period[row],
    };
}

typedef enum {
    SCOPE_CONTEXT,
    SCOPE_PLACE,
} DimensionScope;

/* What a dimension is asked about: a context or a place, as its scope says. */
typedef struct {
    const Profile *profile;
    Context context;
    const Place *place;
    bool without_object; /* Nothing else in the row says which object this is. */
} Subject;

/* It reads as prefix, text, suffix, and sorts by rank and then text. */
typedef struct {
    int64_t rank;
    const char *text;     /* Untrusted. */
    const char *prefix;   /* A literal, or NULL. */
    const char *suffix;   /* A literal, or NULL. */
    const void *identity; /* Tells apart things that have the same name. */
    int64_t number;       /* For a dimension that has numbers. */
    /* Of a field, whose type is not known beforehand: what its text amounts to. */
    bool is_missing;
    bool is_whole;
    bool is_real;
} Value;

typedef enum {
    NUMBERS_NONE,
    NUMBERS_WHOLE,
    NUMBERS_TIME, /* In ns. */
    NUMBERS_REAL,
} Numbers;

enum {
    DIMENSION_NAMES_LIMIT = 3,
};

typedef struct {
    const char *name;  /* perf's, where it has the dimension. */
    const char *alias; /* The plain word; NULL if the name is one. */
    const char *heading;
    const char *description;
    DimensionScope scope;
    Reads reads;
    Numbers numbers;
    bool has_no_names;
    bool is_scale; /* As the first key, it orders the rows and makes them a histogram. */
    bool ragged;   /* perf does not pad it at the end of a line. */
    /* The value's text may lie in `scratch`. */
    Value (*describe)(const Subject *subject, GString *scratch);
    /* What a filter may call the subject, the plainest first. NULL if that is the value's text. */
    void (*call)(const Subject *subject, GString *scratch, const char **names);
} Dimension;

typedef enum {
    DIMENSION_COMMAND,
    DIMENSION_PID,
    DIMENSION_THREAD,
    DIMENSION_PROCESS,
    DIMENSION_CPU,
    DIMENSION_OBJECT,
    DIMENSION_FUNCTION,
    DIMENSION_ADDRESS,
    DIMENSION_LINE,
    DIMENSION_FILE,
    DIMENSION_EVENT,
    DIMENSION_CGROUP,
    DIMENSION_TIME,
    DIMENSION_TIMESTAMP,
    DIMENSION_SOURCE_FUNCTION,
    DIMENSION_TARGET_FUNCTION,
    DIMENSION_SOURCE_OBJECT,
    DIMENSION_TARGET_OBJECT,
    /* In the order of DetailKey. */
    DIMENSION_STATE,
    DIMENSION_WAKER,
    DIMENSION_LOCK,
    DIMENSION_OPERATION,
    DIMENSION_PATH,
    DIMENSION_DESCRIPTOR,
    DIMENSION_SIZE,
    DIMENSION_PROBE,
    DIMENSION_DURATION,
    DIMENSION_FIELD, /* Describes all fields. Their own ids lie above the count: see fields.h. */
    DIMENSION_COUNT,
} DimensionId;

extern const Dimension dimensions[DIMENSION_COUNT];

static inline bool dimension_is_field(DimensionId id)
{
    return id >= DIMENSION_FIELD;
}

static inline const Dimension *dimension_of(DimensionId id)
{
    return &dimensions[MIN(id, DIMENSION_FIELD)];
}

static inline const char *dimension_word(DimensionId id)
{
    if (dimension_is_field(id))
        return g_quark_to_string(id - DIMENSION_COUNT);
    return dimensions[id].alias ? dimensions[id].alias : dimensions[id].name;
}

static inline const char *dimension_heading(DimensionId id)
{
    return dimension_is_field(id) ? dimension_word(id) : dimensions[id].heading;
}

/* The built-in dimension that --sort takes this word for. */
bool dimension_find(const char *word, DimensionId *id);

/* The value's text may lie in `scratch`. */
Value dimension_describe(DimensionId id, const Subject *subject, GString *scratch);

/* The subject's names, ended by NULL. They may lie in `scratch`. */
void dimension_call(DimensionId id, const Subject *subject, GString *scratch,
                    const char *names[DIMENSION_NAMES_LIMIT + 1]);

/* Whether any of the profile's samples has a value for it. */
bool dimension_is_recorded(const Profile *profile, DimensionId id);

/* If the profile's samples lack something of `reads`, how to record it. Else NULL. */
const char *dimension_lack(const Profile *profile, Reads reads);

int value_compare(const Value *first, const Value *second);
