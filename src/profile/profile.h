/* A whole recording in memory: interned stacks and tasks, and samples in chunked columns. */
#pragma once

#include "profile/frames.h"
#include "profile/recording.h"

/* Both are dense, from 0. */
typedef uint32_t StackId;
typedef uint32_t TaskId;

typedef struct {
    /* Leaf first. The first is where the sample was taken, and the last is FRAME_TRUNCATED if
     * the unwind fell short. */
    const FrameId *frames;
    uint32_t depth; /* At least 1. */
} ProfileStack;

/* A thread under one name: a thread that is renamed becomes another task. */
typedef struct {
    int32_t pid;
    int32_t tid;
    const char *comm; /* Untrusted. Equal names are the same pointer. */
} Task;

enum {
    SAMPLE_CHUNK_SIZE = 4096,
};

typedef struct {
    uint32_t count;
    uint64_t time[SAMPLE_CHUNK_SIZE]; /* In ns. */
    uint64_t period[SAMPLE_CHUNK_SIZE];
    StackId stack[SAMPLE_CHUNK_SIZE];
    TaskId task[SAMPLE_CHUNK_SIZE];
    int32_t cpu[SAMPLE_CHUNK_SIZE];    /* -1 when not recorded. */
    uint32_t event[SAMPLE_CHUNK_SIZE]; /* Index in the header. */
} SampleChunk;

typedef struct {
    Recording *recording; /* Not owned. */
    FrameTable *frames;   /* The recording's, with every frame named. */
    GArray *stacks;       /* Of ProfileStack, by StackId. */
    GArray *tasks;        /* Of Task, by TaskId. */
    GPtrArray *chunks;    /* Of SampleChunk, in time order. */
    Arena arena;
} Profile;

/* Reads the recording to its end. The recording must outlive the profile. */
Profile *profile_load(Recording *recording, GError **error);
void profile_free(Profile *profile);

static inline ProfileStack profile_stack(const Profile *profile, StackId id)
{
    return g_array_index(profile->stacks, ProfileStack, id);
}

static inline const Task *profile_task(const Profile *profile, TaskId id)
{
    return &g_array_index(profile->tasks, Task, id);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Profile, profile_free)
