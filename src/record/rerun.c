#include "record/rerun.h"

#include <ucontext.h>

Surroundings surroundings_note(void)
{
    Surroundings surroundings;
    sigprocmask(SIG_BLOCK, NULL, &surroundings.blocked);
    sigemptyset(&surroundings.ignored);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
            sigaddset(&surroundings.ignored, number);
    }
    getrlimit(RLIMIT_NOFILE, &surroundings.descriptors);
    return surroundings;
}

/* Leaves the signal blocked and pending, for the scope to take. An exec resets this handler. */
static void put_off(int number, siginfo_t *info, void *context)
{
    sigaddset(&((ucontext_t *)context)->uc_sigmask, number);
    raise(number);
}

/* The signals in `watched` must not kill sonde while they are unblocked. */
static void adopt(const Surroundings *surroundings, const sigset_t *watched)
{
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action = {.sa_handler = SIG_DFL};
        if (sigismember(&surroundings->ignored, number))
            action.sa_handler = SIG_IGN;
        else if (sigismember(watched, number) && number != SIGCHLD)
            action = (struct sigaction){.sa_sigaction = put_off, .sa_flags = SA_SIGINFO};
        else if (number != SIGPIPE && number != SIGXFSZ && number != SIGCHLD)
            continue;
        sigaction(number, &action, NULL);
    }
    setrlimit(RLIMIT_NOFILE, &surroundings->descriptors);
    sigprocmask(SIG_SETMASK, &surroundings->blocked, NULL);
}

bool rerun_prepare(Scope *scope, const Surroundings *original, GError **error)
{
    Surroundings own = surroundings_note();
    workload_clear(&scope->workload);
    adopt(original, &own.blocked);
    bool prepared = workload_prepare(&scope->workload, scope->options->command, false, 0, error);
    sigset_t none;
    sigemptyset(&none);
    adopt(&own, &none);
    return prepared;
}
