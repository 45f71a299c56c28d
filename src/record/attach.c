#include "record/attach.h"

#include "base/error.h"
#include "events/open.h"
#include "record/subject.h"

#include <errno.h>
#include <unistd.h>

enum {
    PATIENCE_US = 1000000,
    LEAST_PASSES = 4,
};

typedef struct {
    const Scope *scope;
    const Attacher *attacher;
    /* For each thread of this process that is done, an event that tells whether it has run. */
    GHashTable *sentinels;
    int64_t deadline_us;
    bool found_any;
} Attachment;

static void close_sentinel(void *fd)
{
    if (GPOINTER_TO_INT(fd) >= 0)
        close(GPOINTER_TO_INT(fd));
}

static int open_sentinel(int32_t tid)
{
    struct perf_event_attr attr = {
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED,
        .exclude_kernel = true,
        .exclude_hv = true,
    };
    return event_open(&attr, "dummy", NULL, event_site(tid, -1), NULL);
}

/* A task's event is enabled only for as long as the task is on a CPU. */
static bool may_have_run(int sentinel)
{
    struct {
        uint64_t value;
        uint64_t enabled_ns;
    } totals;
    return read(sentinel, &totals, sizeof totals) != sizeof totals || totals.enabled_ns > 0;
}

static void undo_those_that_ran(Attachment *attachment)
{
    g_autoptr(GHashTable) tids = g_hash_table_new(NULL, NULL);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, attachment->sentinels);
    for (void *tid, *sentinel; g_hash_table_iter_next(&iterator, &tid, &sentinel);) {
        if (may_have_run(GPOINTER_TO_INT(sentinel))) {
            g_hash_table_add(tids, tid);
            g_hash_table_iter_remove(&iterator);
        }
    }
    if (g_hash_table_size(tids))
        attachment->attacher->close(attachment->attacher->data, tids);
}

static bool open_thread(Attachment *attachment, int32_t pid, int32_t tid, GError **error)
{
    const Scope *scope = attachment->scope;
    if (scope->kind == SCOPE_OF_TASKS && !subjects_include_thread(scope->subjects, pid, tid))
        return true;
    if (g_hash_table_contains(attachment->sentinels, GINT_TO_POINTER(tid)))
        return true;
    g_hash_table_insert(attachment->sentinels, GINT_TO_POINTER(tid),
                        GINT_TO_POINTER(scope->inherit ? open_sentinel(tid) : -1));
    g_autoptr(GError) failure = NULL;
    if (attachment->attacher->open(attachment->attacher->data,
                                   &(ScopeThread){pid, tid, .chosen = true}, &failure)) {
        attachment->found_any = true;
        return true;
    }
    if (scope_passes_over(scope, pid, failure))
        return true;
    g_propagate_error(error, g_steal_pointer(&failure));
    return false;
}

static bool still_has(int32_t pid, const GArray *threads)
{
    g_autoptr(GArray) now = procfs_threads(pid);
    return now->len == threads->len &&
           (now->len == 0 || memcmp(now->data, threads->data, now->len * sizeof(int32_t)) == 0);
}

static bool attach_to_process(Attachment *attachment, int32_t pid, GError **error)
{
    for (int pass = 1; pass <= LEAST_PASSES || g_get_monotonic_time() < attachment->deadline_us;
         pass++) {
        /* The list comes first, so that no thread in it keeps anything that it has inherited. */
        g_autoptr(GArray) threads = procfs_threads(pid);
        undo_those_that_ran(attachment);
        /* The newest are the likeliest to hand on to another and exit. */
        for (guint i = threads->len; i-- > 0;) {
            if (!open_thread(attachment, pid, g_array_index(threads, int32_t, i), error))
                return false;
        }
        if (!attachment->scope->inherit || still_has(pid, threads))
            return true;
    }
    diagnostics_add(attachment->attacher->diagnostics,
                    "process %d never paused in starting threads, so some may be missing from the "
                    "counts; to be sure of all, let sonde start it",
                    pid);
    return true;
}

bool attach_to_threads(const Scope *scope, const Attacher *attacher, GError **error)
{
    g_autoptr(GHashTable) sentinels = g_hash_table_new_full(NULL, NULL, NULL, close_sentinel);
    Attachment attachment = {scope, attacher, sentinels, g_get_monotonic_time() + PATIENCE_US};
    g_autoptr(GArray) processes = scope_processes(scope);
    for (guint i = 0; i < processes->len; i++) {
        if (!attach_to_process(&attachment, g_array_index(processes, int32_t, i), error))
            return false;
        g_hash_table_remove_all(sentinels);
    }
    return attachment.found_any ||
           error_set(error, "the process exited before it could be counted");
}
