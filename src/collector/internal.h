/* What the files of the collector's core share. Topics need only collector.h and wrappers.h. */
#pragma once

#include "collector/collector.h"

#pragma GCC visibility push(hidden)

extern const TopicHooks *const topic_hooks[TOPIC_COUNT];

/* Runs a statement for each wanted topic that has the hook `name`. */
#define HOOKS_FOREACH(hooks, name)                                                                 \
    for (Topic hooked = 0; hooked < TOPIC_COUNT; hooked++)                                         \
        for (const TopicHooks *hooks = topic_hooks[hooked];                                        \
             hooks && hooks->name && (collector.settings.topics >> hooked & 1); hooks = NULL)

/* Sets up the process, after an exec or a fork, and the calling thread with it. */
Thread *process_start(void);

/* Once in each program. */
bool threads_load(void);
/* Gives the calling thread its state. NULL if there is no memory. */
Thread *thread_adopt(void);

/* Leaves the thread without a ring if none comes free. */
void ring_claim(Thread *thread);
/* Hands back the rings that the process had before its exec. */
void rings_abandon(int32_t pid);

bool walker_is_supported(void);
/* Once in each program, on its first thread. */
void walker_load(void);
/* Readies `thread->walker`, which may be NULL or another thread's, for the calling thread. */
bool walker_adopt(Thread *thread);
/* Goes around anything that may unmap code, so that no rule and no stack's key outlives it. */
void walker_begin_unloading(void);
void walker_end_unloading(void);
void walker_after_fork(void);

#pragma GCC visibility pop
