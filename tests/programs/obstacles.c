/* Passes once through each kind of frame that is hard to unwind. It is run an instruction at a
 * time, so it is brief. */
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define KEEP(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

static __attribute__((noinline)) void realigned(size_t size)
{
    _Alignas(64) char aligned[64];
    char *variable = alloca(size);
    memset(variable, 0, size);
    KEEP(aligned);
    KEEP(variable);
}

static void on_signal(int number)
{
    realigned((size_t)number);
}

static void on_signal_with_details(int number, siginfo_t *details, void *context)
{
    raise(SIGUSR1);
    KEEP(details);
}

static void *nothing(void *argument)
{
    return argument;
}

int main(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);

    struct sigaction plain = {.sa_handler = on_signal};
    struct sigaction detailed = {.sa_sigaction = on_signal_with_details, .sa_flags = SA_SIGINFO};
    sigaction(SIGUSR1, &plain, NULL);
    sigaction(SIGUSR2, &detailed, NULL);
    raise(SIGUSR2);

    pthread_t thread;
    pthread_create(&thread, NULL, nothing, NULL);
    pthread_join(thread, NULL);
    // NOLINTNEXTLINE(clang-analyzer-security.insecureAPI.vfork): its frame is the point.
    if (vfork() == 0)
        _exit(0);
    return 0;
}
