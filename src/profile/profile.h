/* Samples in memory: interned stacks and tasks, and chunked columns. It is filled from recordings
 * (see profile/loader.h) or from a live stream. */
#pragma once

#include "profile/frames.h"
#include "profile/recording.h"
#include "profile/timeline.h"

/* All are dense, from 0. */
typedef uint32_t StackId;
typedef uint32_t TaskId;
typedef uint32_t EventId;
typedef uint32_t DetailsId; /* 0 is none. */

typedef struct {
    /* Leaf first. The first is where the sample was taken, and the last is FRAME_TRUNCATED if
     * the unwind fell short. */
    const FrameId *frames;
    uint32_t depth; /* At least 1. */
} ProfileStack;

/* A thread under one name and in one cgroup: when either changes, it becomes another task. */
typedef struct {
    int32_t pid;
    int32_t tid;
    const char *comm;   /* Both are untrusted, and equal names are the same pointer. */
    const char *cgroup; /* NULL when not recorded. */
    /* The profile sets these to the last names that the thread and its process had. */
    const char **thread_name;
    const char **process_name;
} Task;

/* The core types of a hybrid CPU are one event, as is the same event in several recordings. */
typedef struct {
    const char *name; /* Untrusted. */
    const struct perf_event_attr *attr;
    uint64_t samples;
    uint64_t period;
    uint64_t cpu_ns; /* What its samples stand for, if it is the event that times the CPU. */
    bool is_probe;
    bool may_be_site; /* It is a probe whose sites the recorder has not merged. */
    bool is_latency;  /* Each sample is a call, and its period is how long that took. */
} ProfileEvent;

enum {
    SAMPLE_CHUNK_SIZE = 4096,
};

#define NO_FRAME UINT32_MAX

typedef struct {
    uint32_t count;
    uint64_t time[SAMPLE_CHUNK_SIZE]; /* In ns. */
    uint64_t period[SAMPLE_CHUNK_SIZE];
    StackId stack[SAMPLE_CHUNK_SIZE];
    TaskId task[SAMPLE_CHUNK_SIZE];
    int32_t cpu[SAMPLE_CHUNK_SIZE]; /* -1 when not recorded. */
    EventId event[SAMPLE_CHUNK_SIZE];
    /* In a profile of branches, where the branch went; its stack is its source. Else NO_FRAME. */
    FrameId target[SAMPLE_CHUNK_SIZE];
    DetailsId details[SAMPLE_CHUNK_SIZE];
} SampleChunk;

/* Whose fields a profile holds. Of other payloads it has at most the layout. */
typedef enum {
    KEEP_NO_FIELDS,
    KEEP_PROBES_FIELDS,
    KEEP_ALL_FIELDS,
    KEEP_LATEST_FIELDS, /* The last sample's, while its record lasts. */
} Keeping;

typedef struct {
    GPtrArray *recordings; /* Of Recording, not owned. Empty for a live stream. */
    FrameTable *frames;    /* Not owned. */
    GArray *events;        /* Of ProfileEvent, by EventId. */
    GArray *stacks;        /* Of ProfileStack, by StackId. */
    GArray *tasks;         /* Of Task, by TaskId. */
    GPtrArray *details;    /* Of Details, by DetailsId. */
    GPtrArray *payloads;   /* Of Payload, the same; see `profile_payload`. */
    GPtrArray *layouts;    /* Of PayloadLayout: those of its events. */
    Keeping keeping;
    GPtrArray *chunks;  /* Of SampleChunk, in time order. */
    Timeline *timeline; /* Counters, marks and spells. Empty for a live stream. */
    uint64_t first_time;
    uint64_t last_time;
    uint32_t thread_count;
    uint32_t process_count;
    struct ProfileIndex *index;
    Arena arena;
} Profile;

typedef struct {
    uint64_t time;
    uint64_t period;
    ProfileStack stack;
    Task task;
    int32_t cpu;
    EventId event;
    FrameId target;
    const Details *details; /* May be NULL. */
    DetailsId payload;      /* In their place, from `profile_add_payload`. */
} ProfileSample;

/* The table, and all names and attributes that are added, must outlive the profile. */
Profile *profile_new(FrameTable *frames);
void profile_free(Profile *profile);

EventId profile_add_event(Profile *profile, const char *name, const struct perf_event_attr *attr);
void profile_add_sample(Profile *profile, const ProfileSample *sample);

/* Quicker for many samples, but the last one has no stack until `profile_settle` is called. */
void profile_add_sample_late(Profile *profile, const ProfileSample *sample);
void profile_settle(Profile *profile);

/* Equal payloads have the same id. */
DetailsId profile_add_payload(Profile *profile, Payload payload);

/* From here on, a thread or process is not the earlier one that had the same id. */
void profile_forget_ids(Profile *profile);

static inline ProfileStack profile_stack(const Profile *profile, StackId id)
{
    return g_array_index(profile->stacks, ProfileStack, id);
}

static inline const Task *profile_task(const Profile *profile, TaskId id)
{
    return &g_array_index(profile->tasks, Task, id);
}

static inline ProfileEvent *profile_event(const Profile *profile, EventId id)
{
    return &g_array_index(profile->events, ProfileEvent, id);
}

/* NULL if the sample has none. */
static inline const Payload *profile_payload(const Profile *profile, DetailsId id)
{
    return id < profile->payloads->len ? g_ptr_array_index(profile->payloads, id) : NULL;
}

static inline bool profile_is_of_branches(const Profile *profile)
{
    const SampleChunk *chunk = profile->chunks->len ? g_ptr_array_index(profile->chunks, 0) : NULL;
    return chunk && chunk->target[0] != NO_FRAME;
}

/* The first, which gathers the notices of all. NULL for a live stream. */
static inline Recording *profile_recording(const Profile *profile)
{
    return profile->recordings->len ? g_ptr_array_index(profile->recordings, 0) : NULL;
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Profile, profile_free)
