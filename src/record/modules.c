#include "record/modules.h"

#include "perfdata/encode.h"
#include "stream/host.h"

enum {
    LOOK_INTERVAL_US = 50 * 1000,
    OVERDUE_NS = 2 * LOOK_INTERVAL_US * 1000,
};

struct ModuleWatch {
    const Event *event;
    GThread *thread;
    GArray *loaded; /* Of HostModule. */
    uint64_t last_look;
    GQueue gathered; /* Of ModuleChange; the caller's alone. */

    GMutex lock; /* Guards the rest, and is held during a look. */
    GCond stop;
    bool stopping;
    GQueue seen;
};

void module_change_free(ModuleChange *change)
{
    g_byte_array_unref(change->records);
    g_free(change->listing);
    g_free(change);
}

static uint64_t read_clock(const ModuleWatch *watch)
{
    return host_clock(watch->event->attr.clockid);
}

static void publish(ModuleWatch *watch, ModuleChange change)
{
    if (change.records->len == 0) {
        g_byte_array_unref(change.records);
        return;
    }
    g_queue_push_tail(&watch->seen, g_memdup2(&change, sizeof change));
}

static bool is_among(const HostModule *module, GArray *modules)
{
    guint index;
    return g_array_binary_search(modules, module, host_module_compare, &index) &&
           g_str_equal(g_array_index(modules, HostModule, index).name, module->name);
}

/* perf has no record for an unloaded module, but unmaps one as it does a BPF program. */
static void note_unloaded(ModuleWatch *watch, GArray *loaded)
{
    ModuleChange change = {watch->last_look + 1, g_byte_array_new()};
    for (guint i = 0; i < watch->loaded->len; i++) {
        const HostModule *module = &g_array_index(watch->loaded, HostModule, i);
        Record record = {.event = watch->event,
                         .time = change.time,
                         .pid = -1,
                         .kernel_symbol = {module->start, module->size, true, module->name}};
        if (!is_among(module, loaded))
            encode_kernel_symbol(change.records, &record);
    }
    publish(watch, change);
}

static void note_loaded(ModuleWatch *watch, GArray *loaded, uint64_t now)
{
    ModuleChange change = {now, g_byte_array_new()};
    for (guint i = 0; i < loaded->len; i++) {
        const HostModule *module = &g_array_index(loaded, HostModule, i);
        if (!is_among(module, watch->loaded))
            host_describe_module(watch->event, change.time, module, change.records);
    }
    if (change.records->len > 0)
        g_file_get_contents("/proc/kallsyms", &change.listing, NULL, NULL);
    publish(watch, change);
}

static void look(ModuleWatch *watch)
{
    GArray *loaded = host_modules();
    uint64_t now = read_clock(watch);
    note_unloaded(watch, loaded);
    note_loaded(watch, loaded, now);
    g_array_unref(watch->loaded);
    watch->loaded = loaded;
    watch->last_look = now;
}

static void *run(void *data)
{
    ModuleWatch *watch = data;
    g_mutex_lock(&watch->lock);
    while (!watch->stopping) {
        int64_t due = g_get_monotonic_time() + LOOK_INTERVAL_US;
        if (!g_cond_wait_until(&watch->stop, &watch->lock, due))
            look(watch);
    }
    g_mutex_unlock(&watch->lock);
    return NULL;
}

ModuleWatch *module_watch_new(const Event *event)
{
    ModuleWatch *watch = g_new0(ModuleWatch, 1);
    watch->event = event;
    watch->last_look = read_clock(watch);
    watch->loaded = host_modules();
    ModuleChange first = {0, g_byte_array_new()};
    host_describe_kernel(event, watch->loaded, first.records);
    publish(watch, first);
    g_mutex_init(&watch->lock);
    g_cond_init(&watch->stop);
    /* A kernel that is built without modules has no such file. */
    watch->stopping = !g_file_test("/proc/modules", G_FILE_TEST_EXISTS);
    if (!watch->stopping)
        watch->thread = g_thread_new("sonde-modules", run, watch);
    return watch;
}

void module_watch_free(ModuleWatch *watch)
{
    g_mutex_lock(&watch->lock);
    watch->stopping = true;
    g_cond_signal(&watch->stop);
    g_mutex_unlock(&watch->lock);
    g_clear_pointer(&watch->thread, g_thread_join);
    module_watch_gather(watch);
    g_queue_clear_full(&watch->gathered, (GDestroyNotify)module_change_free);
    g_array_unref(watch->loaded);
    g_cond_clear(&watch->stop);
    g_mutex_clear(&watch->lock);
    g_free(watch);
}

void module_watch_gather(ModuleWatch *watch)
{
    g_mutex_lock(&watch->lock);
    /* The thread is late, or has been reading names, while a module may have gone. */
    if (!watch->stopping && read_clock(watch) - watch->last_look > OVERDUE_NS)
        look(watch);
    for (ModuleChange *change; (change = g_queue_pop_head(&watch->seen));)
        g_queue_push_tail(&watch->gathered, change);
    g_mutex_unlock(&watch->lock);
}

ModuleChange *module_watch_take(ModuleWatch *watch, uint64_t time)
{
    const ModuleChange *oldest = g_queue_peek_head(&watch->gathered);
    return oldest && oldest->time <= time ? g_queue_pop_head(&watch->gathered) : NULL;
}
