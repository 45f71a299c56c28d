#include "unwind/bpf/walker.h"

#include "base/error.h"
#include "unwind/bpf/row_store.h"
#include "unwind/bpf/stub.h"
#include "unwind/bpf/tagged_files.h"

#include <errno.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum {
    ROW_BUDGET = 2 << 20, /* 8 MB, which holds the rows of some 80 MB of code. */
    LOAD_DELAY_US = 20 * 1000,
    IDLE_MS = 2000, /* After this long without a miss, the files are closed. */
    LARGEST_FORESEEN = 8 << 20,
    FORESEEN_LIMIT = 4096,
};

/* A mapping, with the miss that its first stretch would give, but for the tag. */
typedef Miss Foreseen;

/* The caller and the thread each hold a reference. */
struct Walker {
    WalkerOptions options;
    Stub stubs[WALKER_HOOK_COUNT];
    int watcher; /* An epoll descriptor, which stands for the output before that exists. */
    int bell;    /* Rung to stop the thread, or when a mapping is foreseen. */
    GAsyncQueue *foreseen;
    GThread *thread;

    GMutex lock;
    GCond changed;
    bool is_wanted_now;
    bool is_stopping;
    bool is_in_load;
    int state; /* A WalkerState. It publishes the next three. */
    GError *failure;
    Program *program;
    struct ring_buffer *output;

    WalkedHandler *handler; /* For the drain that is under way. */
    void *handler_data;

    /* The thread's own. */
    struct ring_buffer *misses;
    RowStore *rows;
    TaggedFiles *files;
};

static void clear(void *data)
{
    Walker *walker = data;
    for (WalkerHook hook = 0; hook < WALKER_HOOK_COUNT; hook++)
        stub_clear(&walker->stubs[hook]);
    if (walker->program) {
        walker->program->libbpf.ring_buffer__free(walker->output);
        walker->program->libbpf.ring_buffer__free(walker->misses);
        program_free(walker->program);
    }
    close(walker->watcher);
    close(walker->bell);
    g_async_queue_unref(walker->foreseen);
    g_clear_error(&walker->failure);
    g_cond_clear(&walker->changed);
    g_mutex_clear(&walker->lock);
}

static int take_walked(void *data, void *walked, size_t size)
{
    Walker *walker = data;
    walker->handler(walker->handler_data, walked);
    return 0;
}

static bool is_stopping(const Walker *walker)
{
    return __atomic_load_n(&walker->is_stopping, __ATOMIC_RELAXED);
}

static void serve(Walker *walker, const Miss *miss)
{
    UnwindTable *table;
    if (row_store_wants(walker->rows, &miss->key) && tagged_files_find(walker->files, miss, &table))
        row_store_add(walker->rows, &miss->key, table);
}

static int take_miss(void *walker, void *miss, size_t size)
{
    if (is_stopping(walker))
        return -ECANCELED;
    serve(walker, miss);
    return 0;
}

/* Real misses go first. */
static void serve_foreseen(Walker *walker, Foreseen miss)
{
    if (is_stopping(walker) || !row_store_has_room_to_spare(walker->rows))
        return;
    uint64_t end = miss.key.offset + (miss.mapping_end - miss.mapping_start);
    miss.key.offset -= miss.key.offset % STRETCH_SIZE;
    miss.key.tag = tagged_files_tag(walker->files, &miss);
    while (miss.key.tag != TAG_NONE && miss.key.offset < end && !is_stopping(walker) &&
           row_store_has_room_to_spare(walker->rows)) {
        walker->program->libbpf.ring_buffer__consume(walker->misses);
        serve(walker, &miss);
        miss.key.offset += STRETCH_SIZE;
    }
}

static bool load(Walker *walker, GError **error)
{
    const WalkerOptions *options = &walker->options;
    ProgramOptions wanted = {options->probes, options->both_paths, ROW_BUDGET};
    Program *program = walker->program = program_load(&wanted, error);
    if (!program)
        return false;
    walker->output = program->libbpf.ring_buffer__new(program->output, take_walked, walker, NULL);
    walker->misses = program->libbpf.ring_buffer__new(program->misses, take_miss, walker, NULL);
    /* A ring is readable whenever it holds anything. Only the program's wake-ups are wanted. */
    struct epoll_event event = {.events = EPOLLIN | EPOLLET};
    if (!walker->output || !walker->misses ||
        epoll_ctl(walker->watcher, EPOLL_CTL_ADD, program->output, &event) != 0)
        return error_set(error, "cannot read its output: %s", g_strerror(errno));
    return true;
}

static bool hand_over(Walker *walker, GError **error)
{
    /* Samples come last: once they are walked they must be drained, so nothing may fail after. */
    for (int hook = WALKER_HOOK_COUNT - 1; hook >= 0; hook--) {
        const Stub *stub = &walker->stubs[hook];
        if (stub->program >= 0 && !stub_hand_over(stub, walker->program->hooks[hook], error))
            return false;
    }
    return true;
}

/* False if the walker was stopped first. */
static bool begin_load(Walker *walker)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&walker->lock);
    int64_t due_us = g_get_monotonic_time() + LOAD_DELAY_US;
    while (!walker->is_wanted_now && !walker->is_stopping &&
           g_cond_wait_until(&walker->changed, &walker->lock, due_us))
        continue;
    walker->is_in_load = !walker->is_stopping;
    return walker->is_in_load;
}

/* Returns whether the program now runs. */
static bool finish_load(Walker *walker, bool is_loaded)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&walker->lock);
    bool runs = is_loaded && !walker->is_stopping && hand_over(walker, &walker->failure);
    walker->is_in_load = false;
    g_atomic_int_set(&walker->state, runs ? WALKER_RUNNING : WALKER_FAILED);
    g_cond_broadcast(&walker->changed);
    return runs;
}

static void serve_misses(Walker *walker)
{
    walker->rows = row_store_new(walker->program);
    walker->files = tagged_files_new(walker->program);
    struct pollfd watched[] = {{walker->bell, POLLIN}, {walker->program->misses, POLLIN}};
    int timeout_ms = -1;
    while (!is_stopping(walker)) {
        bool is_idle = poll(watched, G_N_ELEMENTS(watched), timeout_ms) == 0;
        if (is_idle)
            tagged_files_close(walker->files);
        else
            walker->program->libbpf.ring_buffer__consume(walker->misses);
        eventfd_read(walker->bell, &(eventfd_t){0});
        for (Foreseen *next; (next = g_async_queue_try_pop(walker->foreseen)); g_free(next))
            serve_foreseen(walker, *next);
        timeout_ms = is_idle ? -1 : IDLE_MS;
    }
    tagged_files_free(walker->files);
    row_store_free(walker->rows);
}

static void *run(void *data)
{
    Walker *walker = data;
    if (begin_load(walker) && finish_load(walker, load(walker, &walker->failure)))
        serve_misses(walker);
    g_atomic_rc_box_release_full(walker, clear);
    return NULL;
}

static bool prepare(Walker *walker, GError **error)
{
    if (walker->watcher < 0 || walker->bell < 0)
        return error_set(error, "it has no descriptors: %s; raise `ulimit -n`", g_strerror(errno));
    return program_is_possible(error) &&
           stub_init(&walker->stubs[WALKER_HOOK_SAMPLE], WALKER_HOOK_SAMPLE, error) &&
           (!walker->options.probes ||
            stub_init(&walker->stubs[WALKER_HOOK_PROBE], WALKER_HOOK_PROBE, error));
}

Walker *walker_new(const WalkerOptions *options, GError **error)
{
    Walker *walker = g_atomic_rc_box_new0(Walker);
    *walker = (Walker){.options = *options,
                       .stubs = {STUB_NONE, STUB_NONE},
                       .watcher = epoll_create1(EPOLL_CLOEXEC),
                       .bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                       .foreseen = g_async_queue_new_full(g_free)};
    g_mutex_init(&walker->lock);
    g_cond_init(&walker->changed);
    if (!prepare(walker, error)) {
        g_atomic_rc_box_release_full(walker, clear);
        return NULL;
    }
    walker->thread = g_thread_new("sonde-walker", run, g_atomic_rc_box_acquire(walker));
    return walker;
}

void walker_free(Walker *walker)
{
    g_mutex_lock(&walker->lock);
    __atomic_store_n(&walker->is_stopping, true, __ATOMIC_RELAXED);
    bool is_in_load = walker->is_in_load;
    g_cond_broadcast(&walker->changed);
    g_mutex_unlock(&walker->lock);
    eventfd_write(walker->bell, 1);
    /* A load touches nothing of the caller's, and the end of the process cuts it short. */
    if (is_in_load)
        g_thread_unref(walker->thread);
    else
        g_thread_join(walker->thread);
    g_atomic_rc_box_release_full(walker, clear);
}

bool walker_attach(Walker *walker, int event_fd, WalkerHook hook, GError **error)
{
    return stub_attach(&walker->stubs[hook], event_fd, error);
}

void walker_foresee(Walker *walker, int32_t pid, uint64_t start, uint64_t end, uint64_t offset)
{
    if (end - start > LARGEST_FORESEEN || g_async_queue_length(walker->foreseen) >= FORESEEN_LIMIT)
        return;
    Foreseen mapping = {{.offset = offset, .kind = ENTRY_STRETCH}, start, end, pid};
    g_async_queue_push(walker->foreseen, g_memdup2(&mapping, sizeof mapping));
    eventfd_write(walker->bell, 1);
}

bool walker_wait(Walker *walker, GError **error)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&walker->lock);
    walker->is_wanted_now = true;
    g_cond_broadcast(&walker->changed);
    while (walker_state(walker) == WALKER_LOADING)
        g_cond_wait(&walker->changed, &walker->lock);
    if (walker->failure)
        g_propagate_error(error, g_error_copy(walker->failure));
    return !walker->failure;
}

WalkerState walker_state(const Walker *walker)
{
    return (WalkerState)g_atomic_int_get(&walker->state);
}

int walker_poll_fd(const Walker *walker)
{
    return walker->watcher;
}

void walker_drain(Walker *walker, WalkedHandler *handler, void *data)
{
    /* The program starts to run a moment before the state says so, both under the lock. */
    g_mutex_lock(&walker->lock);
    bool runs = walker_state(walker) == WALKER_RUNNING;
    g_mutex_unlock(&walker->lock);
    if (!runs)
        return;
    struct epoll_event event;
    epoll_wait(walker->watcher, &event, 1, 0);
    walker->handler = handler;
    walker->handler_data = data;
    walker->program->libbpf.ring_buffer__consume(walker->output);
}
