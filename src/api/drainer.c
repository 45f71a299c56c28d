#include "api/drainer.h"

#include "base/error.h"
#include "record/prompt.h"
#include "stream/host.h"
#include "stream/procfs.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum {
    TICK_MS = 20,
    /* The merger lets go of a round's records only once this many more have followed. */
    ROUNDS_TO_FLUSH = 2,
    /* Beyond this, samples are left to the rings, which count what they drop. */
    LARGEST_BACKLOG = 256 * 1024 * 1024,
};

struct Drainer {
    SamplerOptions options;
    const Scope *scope;
    Header *header;
    Diagnostics *diagnostics;
    GThread *thread;
    int stop_fd;
    int news_fd;         /* Is written to after each round. */
    GAsyncQueue *rounds; /* Of GBytes. */
    atomic_size_t backlog;
    /* The thread sets these two before its first round, and the notes before it ends. */
    int32_t tid;
    GError *failure;
    RunNotes notes;
};

/* Sends a copy of just the right size, and empties the round. */
static void send_round(Drainer *drainer, GByteArray *round)
{
    drainer->backlog += round->len;
    g_async_queue_push(drainer->rounds, g_bytes_new(round->data, round->len));
    g_byte_array_set_size(round, 0);
    eventfd_write(drainer->news_fd, 1);
}

static void drain_until_stopped(Drainer *drainer, Sampler *sampler, GByteArray *round)
{
    g_autoptr(GArray) watched = g_array_new(FALSE, FALSE, sizeof(struct pollfd));
    g_array_append_val(watched, ((struct pollfd){drainer->stop_fd, POLLIN}));
    sampler_watch(sampler, RING_SAMPLES, watched);
    struct pollfd *fds = &g_array_index(watched, struct pollfd, 0);
    for (uint32_t owed = 0; poll(fds, watched->len, TICK_MS) <= 0 || !fds[0].revents;) {
        sampler_drain(sampler, drainer->backlog < LARGEST_BACKLOG, round);
        if (round->len == 0 && owed == 0)
            continue;
        owed = round->len ? ROUNDS_TO_FLUSH : owed - 1;
        send_round(drainer, round);
    }
}

static void describe_what_runs(const Header *header, GByteArray *round)
{
    if (header_samples_kernel(header)) {
        g_autoptr(GArray) modules = host_modules();
        host_describe_kernel(header_event(header, 0), modules, round);
    }
    procfs_describe_process(getpid(), header_event(header, 0), round);
}

/* The rings belong to the thread that opens them, which a thread of the program's may not outlast.
 */
static void *run(void *data)
{
    Drainer *drainer = data;
    drainer->tid = gettid();
    prompt_this_thread();
    g_autoptr(GByteArray) round = g_byte_array_new();
    Sampler *sampler = sampler_new(&drainer->options, drainer->scope, drainer->header,
                                   drainer->diagnostics, &drainer->failure);
    if (!sampler) {
        send_round(drainer, round);
        return NULL;
    }
    describe_what_runs(drainer->header, round);
    sampler_enable(sampler, true, NULL);
    send_round(drainer, round);
    drain_until_stopped(drainer, sampler, round);
    sampler_stop(sampler, round, &drainer->notes);
    drainer->notes.counter_wait = sampler_longest_wait(sampler);
    send_round(drainer, round);
    sampler_free(sampler);
    return NULL;
}

static bool start(Drainer *drainer, GError **error)
{
    if (drainer->stop_fd < 0 || drainer->news_fd < 0)
        return error_set_code(error, EMFILE, "too many files are open; raise ulimit -n");
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    drainer->thread = g_thread_try_new("sonde-drain", run, drainer, error);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!drainer->thread)
        return false;
    g_async_queue_push_front(drainer->rounds, g_async_queue_pop(drainer->rounds));
    if (!drainer->failure)
        return true;
    g_propagate_error(error, g_steal_pointer(&drainer->failure));
    return false;
}

Drainer *drainer_new(const SamplerOptions *options, const Scope *scope, Header *header,
                     Diagnostics *diagnostics, GError **error)
{
    Drainer *drainer = g_new(Drainer, 1);
    *drainer = (Drainer){
        .options = *options,
        .scope = scope,
        .header = header,
        .diagnostics = diagnostics,
        .stop_fd = eventfd(0, EFD_CLOEXEC),
        .news_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
        .rounds = g_async_queue_new_full((GDestroyNotify)g_bytes_unref),
    };
    if (start(drainer, error))
        return drainer;
    drainer_free(drainer);
    return NULL;
}

void drainer_free(Drainer *drainer)
{
    drainer_stop(drainer, &(RunNotes){0});
    g_async_queue_unref(drainer->rounds);
    if (drainer->stop_fd >= 0)
        close(drainer->stop_fd);
    if (drainer->news_fd >= 0)
        close(drainer->news_fd);
    g_free(drainer);
}

GBytes *drainer_take(Drainer *drainer, int timeout_ms)
{
    for (;;) {
        eventfd_read(drainer->news_fd, &(eventfd_t){0});
        GBytes *round = g_async_queue_try_pop(drainer->rounds);
        if (round) {
            drainer->backlog -= g_bytes_get_size(round);
            return round;
        }
        if (!drainer->thread ||
            poll(&(struct pollfd){drainer->news_fd, POLLIN}, 1, timeout_ms) <= 0)
            return NULL;
    }
}

void drainer_stop(Drainer *drainer, RunNotes *run)
{
    if (!drainer->thread)
        return;
    eventfd_write(drainer->stop_fd, 1);
    g_thread_join(g_steal_pointer(&drainer->thread));
    run->lost_map_records = drainer->notes.lost_map_records;
    run->dropped_samples = drainer->notes.dropped_samples;
    run->counter_wait = drainer->notes.counter_wait;
}

bool drainer_has_stopped(const Drainer *drainer)
{
    return !drainer->thread;
}

int32_t drainer_thread_id(const Drainer *drainer)
{
    return drainer->tid;
}
