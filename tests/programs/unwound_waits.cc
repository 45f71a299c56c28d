// Cancellations and exceptions that leave a wait must run the destructors on their way.
#include <atomic>
#include <condition_variable>
#include <csignal>
#include <cstdio>
#include <mutex>
#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

namespace shop
{
std::condition_variable orders;
}
static std::mutex mutex;
static sem_t tokens;
static int ends[2];
static std::atomic<int> started, destroyed;

struct Witness {
    Witness()
    {
        started++;
    }
    ~Witness()
    {
        destroyed++;
    }
};

static void await_orders()
{
    std::unique_lock<std::mutex> lock(mutex);
    for (;;)
        shop::orders.wait_for(lock, std::chrono::hours(1));
}

static void await_byte()
{
    char byte;
    (void)!read(ends[0], &byte, 1);
}

static void *run(void *wait)
{
    Witness witness;
    try {
        reinterpret_cast<void (*)()>(wait)();
    } catch (int) {
    }
    return nullptr;
}

int main()
{
    sem_init(&tokens, 0, 0);
    if (pipe(ends) != 0)
        return 1;
    signal(SIGUSR1, [](int) { throw 1; });
    void (*waits[])() = {await_byte, await_byte, await_orders, [] { sem_wait(&tokens); },
                         [] { getc(fdopen(ends[0], "r")); }};
    for (int i = 0; i < 5; i++) {
        pthread_t thread;
        pthread_create(&thread, nullptr, run, reinterpret_cast<void *>(waits[i]));
        while (started <= i)
            usleep(100);
        usleep(100000);
        i == 0 ? pthread_kill(thread, SIGUSR1) : pthread_cancel(thread);
        pthread_join(thread, nullptr);
    }
    printf("%d destroyed, mutex %s\n", destroyed.load(), mutex.try_lock() ? "free" : "held");
}
