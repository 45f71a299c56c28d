/* Finding the channel, and the start and end of a process. */
#include "collector/internal.h"
#include "collector/wrappers.h"
#include "core/nanoseconds.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <sys/stat.h>

extern const TopicHooks heap_hooks;
extern const TopicHooks lock_hooks;
extern const TopicHooks io_hooks;
extern const TopicHooks timer_hooks;

const TopicHooks *const topic_hooks[TOPIC_COUNT] = {
    [TOPIC_HEAP] = &heap_hooks,
    [TOPIC_LOCKS] = &lock_hooks,
    [TOPIC_IO] = &io_hooks,
    [TOPIC_TIMER] = &timer_hooks,
};

Collector collector = {.topics = UINT32_MAX, .settings.clock = CLOCK_MONOTONIC};

static uint16_t start_flags;

/* libc has this in no header. */
int __cxa_atexit(void (*function)(void *), void *argument, void *library);

void *collector_map(size_t size)
{
#ifdef SYS_mmap2
    long number = SYS_mmap2;
#else
    long number = SYS_mmap;
#endif
    long address = syscall(number, NULL, size, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0L);
    return address == -1 ? NULL : (void *)address;
}

static int (*read_clock)(clockid_t clock, struct timespec *now) = clock_gettime;

/* The program or a library such as faketime may have a false one, but only libc's has a version. */
static void find_true_clock(void)
{
    void *found = dlvsym(RTLD_NEXT, "clock_gettime", "GLIBC_2.17");
    if (found)
        read_clock = found;
    else
        dlerror();
}

uint64_t collector_read_clock(clockid_t clock)
{
    struct timespec now = {0};
    read_clock(clock, &now);
    return nanoseconds_of(now);
}

uint64_t collector_now(void)
{
    return collector_read_clock(collector.settings.clock);
}

/* Not getenv, which shells replace with one that does not work yet. */
static const char *find_channel_name(void)
{
    static const char prefix[] = CHANNEL_VARIABLE "=";
    for (char **entry = environ; entry && *entry; entry++) {
        if (strncmp(*entry, prefix, sizeof prefix - 1) == 0)
            return *entry + sizeof prefix - 1;
    }
    return NULL;
}

static SharedChannel *attach_channel(void)
{
    const char *name = find_channel_name();
    if (!name)
        return NULL;
    char *rest;
    int id = (int)strtol(name, &rest, 10);
    struct shmid_ds segment;
    if (*rest != ':' || shmctl(id, IPC_STAT, &segment) != 0 ||
        segment.shm_segsz != sizeof(SharedChannel))
        return NULL;
    SharedChannel *channel = shmat(id, NULL, 0);
    if (channel == MAP_FAILED)
        return NULL;
    if (channel->version != CHANNEL_VERSION || channel->key != strtoul(rest + 1, NULL, 10) ||
        channel->is_closed) {
        shmdt(channel);
        return NULL;
    }
    madvise(channel, sizeof *channel, MADV_DONTDUMP);
    return channel;
}

static bool set_up(void)
{
    struct dl_find_object self;
    collector.channel = attach_channel();
    collector.process = collector.channel ? collector_map(sizeof(Process)) : NULL;
    if (!collector.process || madvise(collector.process, sizeof(Process), MADV_WIPEONFORK) != 0 ||
        _dl_find_object(&collector, &self) != 0 || !threads_load())
        return false;
    collector.settings = collector.channel->settings;
    collector.code_start = (uintptr_t)self.dlfo_map_start;
    collector.code_size = (uintptr_t)self.dlfo_map_end - collector.code_start;
    find_true_clock();
    walker_load();
    start_flags = walker_is_supported() ? 0 : START_CANNOT_UNWIND;
    HOOKS_FOREACH(hooks, load)
        start_flags |= hooks->load();
    return true;
}

bool collector_load(void)
{
    static _Atomic bool is_claimed;
    /* The loader may allocate before libc has been given the environment. */
    if (!is_claimed && environ && !atomic_exchange(&is_claimed, true)) {
        int saved_errno = errno;
        Guard former_guard = collector_guard;
        collector_guard = GUARD_UP;
        wrappers_resolve();
        collector.topics = set_up() ? collector.settings.topics : 0;
        collector_guard = former_guard;
        errno = saved_errno;
    }
    uint32_t topics = collector.topics;
    return topics != 0 && topics != UINT32_MAX;
}

/* There its ids would mean other processes to the recorder. */
static bool is_in_other_pid_namespace(void)
{
    struct stat status;
    return collector.settings.pid_namespace && stat("/proc/self/ns/pid", &status) == 0 &&
           status.st_ino != collector.settings.pid_namespace;
}

Thread *process_start(void)
{
    /* A child inherits these two. */
    static uint32_t incarnations;
    static int32_t last_pid;

    Process *process = collector.process;
    if (atomic_exchange(&process->is_claimed, true))
        return NULL;
    if (is_in_other_pid_namespace()) {
        collector.channel->foreigners++;
        collector.topics = 0;
        return NULL;
    }
    bool by_fork = incarnations++ > 0;
    StartMessage message = {
        .parent = by_fork ? last_pid : getppid(),
        .flags = start_flags | (by_fork ? START_BY_FORK : 0),
        .word_size = sizeof(void *),
    };
    prctl(PR_GET_NAME, message.name);
    process->pid = last_pid = getpid();
    rings_abandon(process->pid);
    if (by_fork)
        walker_after_fork();
    Thread *thread = thread_adopt();
    if (thread) {
        thread->incarnation = incarnations;
        collector_send(thread, MESSAGE_START, &message, sizeof message);
        HOOKS_FOREACH(hooks, start_process)
            hooks->start_process(thread, by_fork);
    }
    process->incarnation = incarnations;
    return thread;
}

static void end_process(void *unused)
{
    Thread *thread = collector_enter(TOPIC_CORE);
    if (!thread)
        return;
    HOOKS_FOREACH(hooks, end_process)
        hooks->end_process(thread);
    collector_leave(thread);
}

/* Handlers run latest first, and the one that runs all destructors is registered after this. */
__attribute__((constructor)) static void start(void)
{
    wrappers_resolve();
    if (!collector_load())
        return;
    collector_guard = GUARD_UP;
    pthread_atfork(NULL, NULL, collector_announce);
    __cxa_atexit(end_process, NULL, NULL);
    collector_guard = GUARD_DOWN;
    collector_announce();
}
