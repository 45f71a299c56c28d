/* The timers' signal, kept out of the program's way.
 *
 * It is libc's own, so the program's handlers, masks and sigwait never meet it. libc's handler
 * ignores what a timer sends, and this one passes on all else. It runs on an alternate stack, since
 * the thread may be on a coroutine's, with no room for the kernel's frame. */
#include "collector/timer.h"
#include "collector/wrappers.h"

#include <pthread.h>
#include <signal.h>

enum {
    MASK_SIZE = _NSIG / 8,
    HANDLER_NEEDS = 4096, /* Of stack, beside the kernel's frame. */
};

#define TIMER_SIGNAL_BIT (1UL << (TIMER_SIGNAL - 1))

typedef void Handler(int number, siginfo_t *info, void *context);

/* As the system call takes it. The rest differs between CPUs, and is left to libc. */
typedef struct {
    Handler *handler;
    unsigned long flags;
    unsigned long rest[6];
} KernelAction;

static KernelAction action;
static Handler *_Atomic libc_handler;
static _Atomic bool has_small_stack;
static THREAD_LOCAL void *own_stack;

/* sigaction under a name that sanitizers do not wrap. libc has it in no header. */
int __sigaction(int number, const struct sigaction *wanted, struct sigaction *former);

static void swap_action(int number, const KernelAction *wanted, KernelAction *former)
{
    syscall(SYS_rt_sigaction, number, wanted, former, (size_t)MASK_SIZE);
}

/* libc's functions would leave the timers' signal out. */
static void change_mask(int how, const sigset_t *mask)
{
    syscall(SYS_rt_sigprocmask, how, mask, NULL, (size_t)MASK_SIZE);
}

static void handle(int number, siginfo_t *info, void *data)
{
    const ucontext_t *context = data;
    if (info->si_code == SI_TIMER) {
        int saved_errno = errno;
        timer_fire(context);
        errno = saved_errno;
    } else if (libc_handler) {
        sigset_t mask = {0};
        __builtin_memcpy(&mask, &context->uc_sigmask, MASK_SIZE);
        mask.__val[0] |= TIMER_SIGNAL_BIT;
        change_mask(SIG_SETMASK, &mask);
        libc_handler(number, info, data);
    }
}

void timer_signal_claim(void)
{
    KernelAction found = {0};
    swap_action(TIMER_SIGNAL, NULL, &found);
    if (found.handler != handle && (uintptr_t)found.handler > (uintptr_t)SIG_IGN)
        libc_handler = found.handler;
    KernelAction wanted = action;
    if (has_small_stack)
        wanted.flags &= ~(unsigned long)SA_ONSTACK;
    if (found.handler != handle || has_small_stack)
        swap_action(TIMER_SIGNAL, &wanted, NULL);
}

/* libc refuses to install a handler for its own signal, so it fills in the action for another. */
void timer_signal_load(void)
{
    struct sigaction model = {.sa_sigaction = handle,
                              .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK};
    sigfillset(&model.sa_mask);
    KernelAction former = {0};
    swap_action(SIGRTMAX, NULL, &former);
    __sigaction(SIGRTMAX, &model, NULL);
    swap_action(SIGRTMAX, &former, &action);
    timer_signal_claim();
}

static void use_own_stack(void)
{
    syscall(SYS_sigaltstack, &(stack_t){.ss_sp = own_stack, .ss_size = TIMER_STACK_SIZE}, NULL);
}

void timer_signal_admit(void *stack)
{
    own_stack = stack;
    stack_t present;
    if (syscall(SYS_sigaltstack, NULL, &present) == 0 && (present.ss_flags & SS_DISABLE))
        use_own_stack();
    change_mask(SIG_UNBLOCK, &(sigset_t){{TIMER_SIGNAL_BIT}});
}

static bool is_timing(void)
{
    return collector_load() && collector_wants(TOPIC_TIMER);
}

/* The program sees only its own stacks. Once it has one that is too small for a sample, samples
 * are taken on whatever stack a thread is running on. */
static int wrap_sigaltstack(const stack_t *wanted, stack_t *former)
{
    bool disables = wanted && (wanted->ss_flags & SS_DISABLE);
    if (wanted && !disables && is_timing() &&
        wanted->ss_size < (size_t)sysconf(_SC_MINSIGSTKSZ) + HANDLER_NEEDS) {
        has_small_stack = true;
        timer_signal_claim();
    }
    int result = REAL(sigaltstack)(wanted, former);
    if (result != 0 || !own_stack)
        return result;
    if (former && former->ss_sp == own_stack)
        *former = (stack_t){.ss_flags = SS_DISABLE};
    if (disables)
        use_own_stack();
    return result;
}

/* An alternate stack may have room for the program's handler and no more, so samples wait. */
static int wrap_sigaction(int number, const struct sigaction *wanted, struct sigaction *former)
{
    if (!is_timing())
        return REAL(sigaction)(number, wanted, former);
    struct sigaction shielded;
    if (wanted && (wanted->sa_flags & SA_ONSTACK)) {
        shielded = *wanted;
        shielded.sa_mask.__val[0] |= TIMER_SIGNAL_BIT;
        wanted = &shielded;
    }
    int result = REAL(sigaction)(number, wanted, former);
    if (result == 0 && former)
        former->sa_mask.__val[0] &= ~TIMER_SIGNAL_BIT;
    return result;
}

/* Its first call installs libc's handler. */
static int wrap_pthread_cancel(pthread_t id)
{
    int failure = REAL(pthread_cancel)(id);
    if (action.handler)
        timer_signal_claim();
    return failure;
}

WRAPPERS_EXPORT(SIGNAL_WRAPPERS)
