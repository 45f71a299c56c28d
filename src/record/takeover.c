#include "record/takeover.h"

#include "base/error.h"
#include "perfdata/encode.h"
#include "record/sequels.h"
#include "unwind/bpf/walker.h"

#include <errno.h>
#include <unistd.h>

struct Takeover {
    Instrument instrument;
    KernelUnwinding wish;
    const GPtrArray *specs; /* NULL for the default event. */
    Diagnostics *diagnostics;
    const Header *live;
    GError *refusal; /* Why there is no walker, or why the last event was turned down. */
    bool is_unfit;   /* No walker can be had. */
    bool is_serving;
    bool serves_rare_events; /* Waits or probes, of which there may be only one. */
    GArray *probes;          /* Of uint64_t: the tracepoints that are served. */
    GArray *carriers;        /* Of int: the events that carry their program. */

    GMutex lock; /* For these two, once the instrument has started. */
    Walker *walker;
    GByteArray *waiting[TAKER_COUNT];

    Sequels *sequels; /* These belong to the scribe's thread. */
    uint64_t walked_stacks;
    uint64_t copied_stacks;
};

static bool insists(const Takeover *takeover)
{
    return takeover->wish >= KERNEL_UNWINDING_REQUIRED;
}

static bool fail(GError **error, const char *cause)
{
    return error_set(error, "--call-graph bpf cannot be used: %s", cause);
}

static bool prepare(Instrument *self, const ScopeOptions *scope, SamplerOptions *sampler,
                    Diagnostics *diagnostics, GError **error)
{
    Takeover *takeover = (Takeover *)self;
    takeover->specs = sampler->events;
    takeover->diagnostics = diagnostics;
    if (insists(takeover) && sampler->by_timers)
        return fail(error, "it needs perf events, and this would be recorded by CPU timers; "
                           "leave it out, or see 'sonde doctor'");
    return true;
}

static bool has_tracepoints(const GPtrArray *specs)
{
    for (guint i = 0; specs && i < specs->len; i++) {
        if (event_spec_encoding(event_spec_at(specs, i), 0)->type == PERF_TYPE_TRACEPOINT)
            return true;
    }
    return false;
}

static bool have_walker(Takeover *takeover)
{
    if (!takeover->walker && !takeover->is_unfit) {
        WalkerOptions options = {.probes = has_tracepoints(takeover->specs),
                                 .both_paths = takeover->wish == KERNEL_UNWINDING_BESIDE_COPIES};
        g_clear_error(&takeover->refusal);
        takeover->walker = walker_new(&options, &takeover->refusal);
        takeover->is_unfit = !takeover->walker;
    }
    return takeover->walker != NULL;
}

/* The wait comes before the recording's clocks start. */
static bool arm(Instrument *self, GError **error)
{
    Takeover *takeover = (Takeover *)self;
    if (!insists(takeover) ||
        (have_walker(takeover) && walker_wait(takeover->walker, &takeover->refusal)))
        return true;
    return fail(error, takeover->refusal->message);
}

/* A probe is served once, for all its events. The kernel tells it from any other tracepoint.
 * Since Linux 6.10 a task that has inherited the program takes it off the probe when it ends, so
 * the program goes on an event of its own, which is never inherited or enabled. */
static bool attach_to_probe(Takeover *takeover, uint64_t tracepoint, EventSite site, GError **error)
{
    for (guint i = 0; i < takeover->probes->len; i++) {
        if (g_array_index(takeover->probes, uint64_t, i) == tracepoint)
            return true;
    }
    struct perf_event_attr attr = {
        .type = PERF_TYPE_TRACEPOINT, .config = tracepoint, .disabled = true};
    site.group_fd = -1;
    int fd = event_open(&attr, "the probe", NULL, site, error);
    if (fd < 0)
        return false;
    g_autoptr(GError) failure = NULL;
    if (!walker_attach(takeover->walker, fd, WALKER_HOOK_PROBE, &failure)) {
        close(fd);
        return error_set(error, "%s",
                         failure->code == EINVAL ? "it is a tracepoint and not a probe"
                                                 : failure->message);
    }
    g_array_append_val(takeover->carriers, fd);
    g_array_append_val(takeover->probes, tracepoint);
    return true;
}

static bool attach(Takeover *takeover, int fd, const struct perf_event_attr *attr, EventSite site,
                   GError **error)
{
    bool is_tracepoint = attr->type == PERF_TYPE_TRACEPOINT;
    if (attr->clockid != CLOCK_MONOTONIC)
        return error_set(error, "it is not timed by the monotonic clock");
    if (!is_tracepoint && (attr->sample_type & ~ENCODED_WALK_FIELDS))
        return error_set(error, "its samples hold addresses, branches or counts");
    if (!have_walker(takeover))
        return false;
    if (is_tracepoint)
        return attach_to_probe(takeover, attr->config, site, error);
    return walker_attach(takeover->walker, fd, WALKER_HOOK_SAMPLE, error);
}

void takeover_offer(Takeover *takeover, int fd, const struct perf_event_attr *attr, EventSite site,
                    const EventSpec *spec)
{
    if (!takeover || takeover->is_unfit || !(attr->sample_type & PERF_SAMPLE_STACK_USER) ||
        (spec && spec->terms.copies_only))
        return;
    g_autoptr(GError) failure = NULL;
    bool is_served = attach(takeover, fd, attr, site, &failure);
    takeover->is_serving |= is_served;
    takeover->serves_rare_events |= is_served && (!spec || attr->type == PERF_TYPE_TRACEPOINT);
    if (!failure || !insists(takeover))
        return;
    g_clear_error(&takeover->refusal);
    error_format(&takeover->refusal, 0, "the kernel cannot unwind the stacks of %s, since %s",
                 spec ? spec->name : "waits", failure->message);
}

void takeover_release(Takeover *takeover)
{
    if (!takeover)
        return;
    for (guint i = 0; i < takeover->carriers->len; i++)
        close(g_array_index(takeover->carriers, int, i));
    g_array_set_size(takeover->carriers, 0);
}

void takeover_withdraw(Takeover *takeover)
{
    if (!takeover)
        return;
    takeover->is_serving = takeover->serves_rare_events = false;
    takeover_release(takeover);
    g_array_set_size(takeover->probes, 0);
    g_clear_error(&takeover->refusal);
}

static bool start(Instrument *self, const Scope *scope, Header *live, GError **error)
{
    Takeover *takeover = (Takeover *)self;
    takeover->live = live;
    if (!takeover->is_serving)
        g_clear_pointer(&takeover->walker, walker_free);
    if (!insists(takeover))
        return true;
    const char *cause = takeover->refusal ? takeover->refusal->message : NULL;
    if (!takeover->is_serving)
        return error_set(error, "--call-graph bpf cannot be used: %s; use --call-graph dwarf",
                         cause ? cause : "no event takes its stacks that way");
    if (cause)
        diagnostics_add_lasting(takeover->diagnostics, "%s; they come from stack copies", cause);
    return true;
}

void takeover_watch(const Takeover *takeover, GArray *poll_fds)
{
    if (!takeover || !takeover->walker)
        return;
    struct pollfd output = {.fd = walker_poll_fd(takeover->walker), .events = POLLIN};
    g_array_append_val(poll_fds, output);
}

static void encode_walked(const Takeover *takeover, const Walked *walked, const Event *event,
                          GByteArray *out)
{
    uint32_t skipped = event->attr.exclude_callchain_kernel ? walked->kernel_words : 0;
    Record record = {
        .event = event,
        .misc = walked->kernel_words ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER,
        .time = walked->time,
        .pid = walked->pid,
        .tid = walked->tid,
        .cpu = (int32_t)walked->cpu,
        .sample =
            {
                .id = walked->id,
                .ip = walked->ip,
                /* Its twin has the weight, and is told from it by that. */
                .period = takeover->wish == KERNEL_UNWINDING_BESIDE_COPIES ? 1 : walked->period,
                .chain = {(const uint8_t *)(walked_chain(walked) + skipped),
                          walked->kernel_words + walked->user_words - skipped},
                .cgroup = walked->cgroup,
                .end = walked->end,
            },
    };
    encode_walked_sample(out, &record);
}

static void sort_walked(void *data, const Walked *walked)
{
    Takeover *takeover = data;
    if (walked->hook == WALKER_HOOK_PROBE) {
        sequel_encode(takeover->waiting[TAKER_SAMPLER], header_event(takeover->live, 0), walked);
        return;
    }
    Event *const *event = event_id_table_find(&takeover->live->events_by_id, walked->id);
    if (event)
        encode_walked(takeover, walked, *event,
                      takeover->waiting[(*event)->is_helper ? TAKER_SWITCHES : TAKER_SAMPLER]);
}

void takeover_drain(Takeover *takeover, Taker taker, Duplicates *duplicates, GByteArray *out)
{
    if (!takeover || !takeover->is_serving)
        return;
    g_mutex_lock(&takeover->lock);
    if (takeover->walker)
        walker_drain(takeover->walker, sort_walked, takeover);
    GByteArray *waiting = takeover->waiting[taker];
    Record record;
    for (size_t done = 0; done < waiting->len; done += record.size) {
        if (record_decode(takeover->live, waiting->data + done, &record) &&
            duplicates_keep(duplicates, &record))
            encode_bytes(out, record.bytes, record.size);
    }
    g_byte_array_set_size(waiting, 0);
    g_mutex_unlock(&takeover->lock);
}

/* CPU samples come often enough to ask for their own rows. */
static void foresee(Takeover *takeover, const Record *record)
{
    bool is_map = record->type == PERF_RECORD_MMAP || record->type == PERF_RECORD_MMAP2;
    if (!is_map || !takeover->serves_rare_events || !record->map.executable || record->pid <= 0)
        return;
    const MapRecord *map = &record->map;
    g_mutex_lock(&takeover->lock);
    if (takeover->walker)
        walker_foresee(takeover->walker, record->pid, map->start, map_record_end(map), map->offset);
    g_mutex_unlock(&takeover->lock);
}

static bool precede(Instrument *self, const Record *record, Outlet *outlet)
{
    Takeover *takeover = (Takeover *)self;
    foresee(takeover, record);
    return !takeover->probes->len || !sequels_take(takeover->sequels, record, outlet->target);
}

static void amend(Instrument *self, const Hit *hit, Stack *stack)
{
    Takeover *takeover = (Takeover *)self;
    const struct perf_event_attr *attr = &hit->record->event->attr;
    if (!(attr->sample_type & PERF_SAMPLE_STACK_USER) || stack->depth == 0 ||
        stack->frames[stack->depth - 1].kind != FRAME_USER)
        return;
    if (!hit->unwound ||
        (attr->type == PERF_TYPE_TRACEPOINT && sequels_apply(takeover->sequels, hit, stack)))
        takeover->walked_stacks++;
    else
        takeover->copied_stacks++;
}

void takeover_describe(const Takeover *takeover, RunNotes *run)
{
    if (!takeover || !takeover->is_serving)
        return;
    run->call_graph = CALL_GRAPH_IN_KERNEL;
    run->walked_stacks = takeover->walked_stacks;
    run->copied_stacks = takeover->copied_stacks;
}

static void disarm(Instrument *self)
{
    Takeover *takeover = (Takeover *)self;
    g_mutex_lock(&takeover->lock);
    g_clear_pointer(&takeover->walker, walker_free);
    g_mutex_unlock(&takeover->lock);
}

static void free_takeover(Instrument *self)
{
    Takeover *takeover = (Takeover *)self;
    disarm(self);
    for (Taker taker = 0; taker < TAKER_COUNT; taker++)
        g_byte_array_unref(takeover->waiting[taker]);
    g_mutex_clear(&takeover->lock);
    g_array_unref(takeover->probes);
    g_array_unref(takeover->carriers);
    g_clear_error(&takeover->refusal);
    sequels_free(takeover->sequels);
    g_free(takeover);
}

void takeover_add(GPtrArray *instruments, SamplerOptions *sampler)
{
    if (sampler->request.kernel_unwinding == KERNEL_UNWINDING_NEVER)
        return;
    Takeover *takeover = g_new(Takeover, 1);
    *takeover = (Takeover){
        .instrument = {.prepare = prepare,
                       .arm = arm,
                       .start = start,
                       .precede = precede,
                       .amend = amend,
                       .disarm = disarm,
                       .free = free_takeover,
                       .has_no_events = true},
        .wish = sampler->request.kernel_unwinding,
        .probes = g_array_new(FALSE, FALSE, sizeof(uint64_t)),
        .carriers = g_array_new(FALSE, FALSE, sizeof(int)),
        .sequels = sequels_new(),
    };
    g_mutex_init(&takeover->lock);
    for (Taker taker = 0; taker < TAKER_COUNT; taker++)
        takeover->waiting[taker] = g_byte_array_new();
    g_ptr_array_add(instruments, &takeover->instrument);
    sampler->takeover = takeover;
}
