#include "record/scribe.h"

#include "perfdata/encode.h"
#include "perfdata/extension.h"
#include "record/concealment.h"
#include "record/jit_names.h"
#include "record/keeper.h"
#include "record/modules.h"
#include "record/names.h"
#include "stream/merger.h"
#include "unwind/chain.h"

#include <stdatomic.h>

enum {
    /* With the two rounds that ordering holds back, this keeps a record's wait under a second. */
    FLUSH_INTERVAL_US = 350 * 1000,
    SWEEP_INTERVAL_US = 1000 * 1000,
};

struct Scribe {
    Outlet outlet;
    const Header *live;
    Header *stored;
    Writer *writer;
    Recent *recent;
    Holds *holds;
    Keeper *keeper;
    Target *target;
    Pipeline *pipeline;
    Merger *merger;
    Follow *follow;
    const GPtrArray *instruments;
    GByteArray *replies; /* What instruments have said to the record that is being dispatched. */
    Diagnostics *diagnostics;
    ModuleWatch *modules; /* NULL unless the kernel is sampled. */
    StoredNames names;
    Concealment concealment;
    JitNames *jit_names;
    int64_t last_flush_us; /* Or sweep. */
    uint64_t time_reached;
    uint64_t chain[CHAIN_MAX_ENTRIES];

    GThread *thread;
    Rounds *memory;
    GAsyncQueue *rounds; /* Of GBytes; the scribe itself marks the end. */
    atomic_size_t backlog;
    atomic_bool has_failed;
    GError *failure;
};

static bool is_kept(Scribe *scribe, const Record *record, const Hit *hit)
{
    bool kept = !record->event || !record->event->is_helper;
    INSTRUMENTS_FOREACH(instrument, scribe->instruments, observe)
        kept &= instrument->observe(instrument, record, hit, scribe->replies);
    return kept;
}

static void amend(void *data, const Hit *hit, Stack *stack)
{
    const Scribe *scribe = data;
    INSTRUMENTS_FOREACH(instrument, scribe->instruments, amend)
        instrument->amend(instrument, hit, stack);
}

static bool write_sample(void *data, const Hit *hit, GError **error)
{
    Scribe *scribe = data;
    const Record *record = hit->record;
    hit = concealment_apply(&scribe->concealment, hit);
    if (!is_kept(scribe, record, hit))
        return true;
    GByteArray *out = writer_buffer(scribe->writer);
    stored_names_add(&scribe->names, hit->stack, scribe->stored, out);
    if (record->event->attr.sample_type & PERF_SAMPLE_CALLCHAIN) {
        size_t count = chain_from_stack(hit->stack, scribe->chain);
        size_t start = out->len;
        encode_unwound_sample(out, record, scribe->chain, count, hit->stack->end);
        concealment_mend(&scribe->concealment, hit, out->data + start);
    } else {
        encode_bytes(out, record->bytes, record->size);
    }
    if (scribe->stored->first_sample_time == 0)
        scribe->stored->first_sample_time = record->time;
    scribe->stored->last_sample_time = record->time;
    return writer_commit(scribe->writer, error);
}

/* Where the kernel or procfs gave no build id, the file does, while it is still there. */
static void write_process_map(Scribe *scribe, const Record *record, GByteArray *out)
{
    AddressSpace *space = target_thread(scribe->target, record->pid, record->tid).space;
    const Mapping *mapping = address_space_find(space, record->map.start);
    Record identified = *record;
    if (mapping) {
        identified.map.build_id = *object_build_id(mapping->object);
        concealment_note_object(&scribe->concealment, mapping->object);
    }
    /* Only now can a file of generated code be told from a binary. */
    if (mapping && object_key(mapping->object)->kind == OBJECT_ANONYMOUS &&
        identified.map.file.inode)
        identified.map.path = "//anon";
    encode_map(out, &identified);
}

static bool write_other(void *data, const Record *record, GError **error)
{
    Scribe *scribe = data;
    GByteArray *out = writer_buffer(scribe->writer);
    if (!is_kept(scribe, record, NULL))
        return true;
    Extension extension =
        record->type == RECORD_EVENT_TYPE ? extension_open(record->payload) : (Extension){0};
    if (extension.kind == EXTENSION_NOTICE)
        diagnostics_add(scribe->diagnostics, "%s", cursor_string(&extension.payload));
    jit_names_observe(scribe->jit_names, record);
    if (record->type == PERF_RECORD_MMAP2 && record_mode(record) == PERF_RECORD_MISC_USER &&
        record->map.executable)
        write_process_map(scribe, record, out);
    else
        encode_bytes(out, record->bytes, record->size);
    return writer_commit(scribe->writer, error);
}

static bool dispatch_all(Scribe *scribe, const GByteArray *records, GError **error)
{
    Record record;
    for (size_t done = 0; done < records->len; done += record.size) {
        if (record_decode(scribe->live, records->data + done, &record) &&
            (!scribe->follow || follow_keeps(scribe->follow, &record)) &&
            !pipeline_dispatch(scribe->pipeline, &record, error))
            return false;
    }
    return true;
}

static bool dispatch_replies(Scribe *scribe, GError **error)
{
    while (scribe->replies->len) {
        g_autoptr(GByteArray) replies = scribe->replies;
        scribe->replies = g_byte_array_new();
        if (!dispatch_all(scribe, replies, error))
            return false;
    }
    return true;
}

static bool apply_module_changes(Scribe *scribe, uint64_t time, GError **error)
{
    for (;;) {
        g_autoptr(ModuleChange) change = module_watch_take(scribe->modules, time);
        if (!change)
            return true;
        if (change->listing)
            kernel_renew_names(target_kernel(scribe->target),
                               kallsyms_parse(g_steal_pointer(&change->listing)));
        if (!dispatch_all(scribe, change->records, error))
            return false;
    }
}

static bool dispatch(void *data, const Record *record, GError **error)
{
    Scribe *scribe = data;
    bool is_wanted = true;
    INSTRUMENTS_FOREACH(instrument, scribe->instruments, precede)
        is_wanted &= instrument->precede(instrument, record, &scribe->outlet);
    if (scribe->failure || !is_wanted)
        return !scribe->failure;
    scribe->time_reached = MAX(scribe->time_reached, record->time);
    if (scribe->follow && !follow_keeps(scribe->follow, record))
        return true;
    if (scribe->modules && !apply_module_changes(scribe, record->time, error))
        return false;
    return pipeline_dispatch(scribe->pipeline, record, error) && dispatch_replies(scribe, error);
}

static void flush_outlet(Outlet *outlet)
{
    Scribe *scribe = (Scribe *)outlet;
    if (outlet->out->len == 0)
        return;
    g_autoptr(GByteArray) records = outlet->out;
    outlet->out = g_byte_array_new();
    Record record;
    for (size_t done = 0; done < records->len && !scribe->failure; done += record.size) {
        if (record_decode(scribe->live, records->data + done, &record))
            dispatch(scribe, &record, &scribe->failure);
    }
}

/* A task is forgotten at the second sweep after it has gone, so the stream must pass each sweep's
 * time before the next. */
static void sweep(Scribe *scribe)
{
    int64_t now = g_get_monotonic_time();
    if (now - scribe->last_flush_us < SWEEP_INTERVAL_US ||
        scribe->time_reached <= (uint64_t)scribe->last_flush_us * 1000)
        return;
    recent_sweep(scribe->recent);
    pipeline_sweep(scribe->pipeline);
    scribe->last_flush_us = g_get_monotonic_time();
}

static bool flush(Scribe *scribe, GError **error)
{
    int64_t now = g_get_monotonic_time();
    if (now - scribe->last_flush_us < FLUSH_INTERVAL_US)
        return true;
    scribe->last_flush_us = now;
    jit_names_store(scribe->jit_names, false, writer_buffer(scribe->writer));
    return writer_flush(scribe->writer, error);
}

static bool work_through(Scribe *scribe, GBytes *round, GError **error)
{
    if (scribe->modules)
        module_watch_gather(scribe->modules);
    if (!scribe->recent)
        return merger_add_round(scribe->merger, round, error) && flush(scribe, error);
    recent_lock(scribe->recent);
    bool merged = merger_add_round(scribe->merger, round, error);
    sweep(scribe);
    recent_unlock(scribe->recent);
    return merged;
}

static void finish(Scribe *scribe)
{
    if (scribe->recent)
        recent_lock(scribe->recent);
    if (!scribe->failure)
        merger_finish(scribe->merger, &scribe->failure);
    INSTRUMENTS_FOREACH(instrument, scribe->instruments, finish)
        instrument->finish(instrument, scribe->replies);
    if (!scribe->failure)
        dispatch_replies(scribe, &scribe->failure);
    g_clear_pointer(&scribe->modules, module_watch_free);
    if (scribe->recent) {
        recent_close(scribe->recent);
        recent_unlock(scribe->recent);
    } else {
        jit_names_store(scribe->jit_names, true, writer_buffer(scribe->writer));
    }
}

static void *run(void *data)
{
    Scribe *scribe = data;
    if (header_samples_kernel(scribe->live))
        scribe->modules = module_watch_new(header_event(scribe->live, 0));
    for (void *item; (item = g_async_queue_pop(scribe->rounds)) != scribe;) {
        g_autoptr(GBytes) round = item;
        if (!scribe->failure && !work_through(scribe, round, &scribe->failure))
            scribe->has_failed = true;
        scribe->backlog -= g_bytes_get_size(round);
    }
    finish(scribe);
    return NULL;
}

Scribe *scribe_new(const Header *live, Header *stored, Writer *writer, const ScribeOptions *options)
{
    Scribe *scribe = g_new0(Scribe, 1);
    scribe->live = live;
    scribe->stored = stored;
    scribe->follow = options->follow;
    scribe->instruments = options->instruments;
    scribe->replies = g_byte_array_new();
    scribe->diagnostics = options->store.diagnostics;
    scribe->writer = writer;
    scribe->recent = options->recent;
    scribe->holds = holds_new();
    ObjectStoreOptions store = options->store;
    store.watched = options->recent != NULL;
    store.holds = scribe->holds;
    scribe->target = target_new(live, &store);
    scribe->outlet = (Outlet){scribe->target, g_byte_array_new(), flush_outlet};
    scribe->jit_names = jit_names_new(target_jit(scribe->target), options->runtimes);
    scribe->pipeline = pipeline_new(live, scribe->target);
    Sink sink = options->recent
                    ? recent_sink(options->recent)
                    : (Sink){write_sample, write_other, scribe, .takes_groups_whole = true};
    pipeline_set_sink(scribe->pipeline, &sink);
    pipeline_set_amender(scribe->pipeline, amend, scribe);
    scribe->merger = merger_new(live, dispatch, scribe);
    scribe->last_flush_us = g_get_monotonic_time();
    scribe->rounds = g_async_queue_new();
    scribe->memory = rounds_new();
    scribe->keeper = keeper_new(live, scribe->holds, options->command_lines, scribe->memory,
                                scribe->rounds, &scribe->backlog);
    scribe->thread = g_thread_new("sonde-scribe", run, scribe);
    return scribe;
}

void scribe_free(Scribe *scribe)
{
    if (scribe->thread)
        scribe_finish(scribe, NULL);
    g_async_queue_unref(scribe->rounds);
    g_byte_array_unref(scribe->replies);
    g_byte_array_unref(scribe->outlet.out);
    concealment_clear(&scribe->concealment);
    stored_names_clear(&scribe->names);
    jit_names_free(scribe->jit_names);
    merger_free(scribe->merger);
    g_clear_pointer(&scribe->follow, follow_free);
    pipeline_free(scribe->pipeline);
    target_free(scribe->target);
    holds_free(scribe->holds);
    rounds_free(scribe->memory);
    g_free(scribe);
}

GByteArray *scribe_begin_round(Scribe *scribe)
{
    return rounds_begin(scribe->memory);
}

void scribe_send(Scribe *scribe, GByteArray *round)
{
    keeper_send(scribe->keeper, round);
}

size_t scribe_backlog(const Scribe *scribe)
{
    return scribe->backlog;
}

bool scribe_has_failed(const Scribe *scribe)
{
    return scribe->has_failed;
}

bool scribe_finish(Scribe *scribe, GError **error)
{
    keeper_finish(g_steal_pointer(&scribe->keeper));
    g_async_queue_push(scribe->rounds, scribe);
    g_thread_join(g_steal_pointer(&scribe->thread));
    if (!scribe->failure)
        return true;
    g_propagate_error(error, g_steal_pointer(&scribe->failure));
    return false;
}

const Tally *scribe_tally(const Scribe *scribe)
{
    return pipeline_tally(scribe->pipeline);
}

GPtrArray *scribe_objects_hit(Scribe *scribe)
{
    GPtrArray *objects = g_ptr_array_new();
    g_ptr_array_set_size(objects, (int)scribe->names.objects.count);
    TABLE_FOREACH(slot, &scribe->names.objects)
        objects->pdata[slot->value] = (Object *)slot->key;
    return objects;
}
