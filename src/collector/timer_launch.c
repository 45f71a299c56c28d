/* Starting threads. Only a timer has to be there before its thread calls anything. */
#include "collector/wrappers.h"

#include <pthread.h>
#include <stdlib.h>
#include <threads.h>

typedef void *Routine(void *argument);

typedef struct {
    Routine *routine;
    thrd_start_t c11_routine;
    void *argument;
} Launch;

/* NULL if the thread is to start as it would without the collector. */
static Launch *launch_new(Launch wanted)
{
    Thread *thread = collector_enter(TOPIC_TIMER);
    if (!thread)
        return NULL;
    Launch *launch = malloc(sizeof *launch);
    if (launch)
        *launch = wanted;
    collector_leave(thread);
    return launch;
}

/* On the new thread. */
static Launch launch_take(Launch *launch)
{
    Launch taken = *launch;
    collector_guard = GUARD_UP;
    free(launch);
    collector_guard = GUARD_DOWN;
    collector_announce();
    return taken;
}

static void *run(void *data)
{
    Launch launch = launch_take(data);
    return launch.routine(launch.argument);
}

static int run_c11(void *data)
{
    Launch launch = launch_take(data);
    return launch.c11_routine(launch.argument);
}

#define DEFINE_CREATE(id, ...)                                                                     \
    static int wrap_##id(pthread_t *thread, const pthread_attr_t *attributes, Routine *routine,    \
                         void *argument)                                                           \
    {                                                                                              \
        Launch *launch = launch_new((Launch){routine, .argument = argument});                      \
        if (!launch)                                                                               \
            return REAL(id)(thread, attributes, routine, argument);                                \
        int failure = REAL(id)(thread, attributes, run, launch);                                   \
        if (failure)                                                                               \
            free(launch);                                                                          \
        return failure;                                                                            \
    }
CREATE_WRAPPERS(DEFINE_CREATE, DEFINE_CREATE)

/* libc makes these without a call to pthread_create that a wrapper could see. */
static int wrap_thrd_create(thrd_t *thread, thrd_start_t routine, void *argument)
{
    Launch *launch = launch_new((Launch){.c11_routine = routine, .argument = argument});
    if (!launch)
        return REAL(thrd_create)(thread, routine, argument);
    int result = REAL(thrd_create)(thread, run_c11, launch);
    if (result != thrd_success)
        free(launch);
    return result;
}

WRAPPERS_EXPORT(LAUNCH_WRAPPERS)
