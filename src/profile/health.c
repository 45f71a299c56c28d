#include "profile/health.h"

#include "core/nanoseconds.h"
#include "perfdata/attr.h"

#include <inttypes.h>

/* Below these shares of the samples, trouble is a figure and not a notice. */
#define NOTABLE_TRUNCATED_SHARE 0.01
#define NOTABLE_DROPPED_SHARE 0.01
#define NOTABLE_UNNAMED_SHARE 0.02
#define NOTABLE_UNCOVERED_SHARE 0.10
#define NOTABLE_WAIT_SHARE 0.05
/* An object lacks symbols when this share of its own samples has no name. */
#define LACKING_SYMBOLS_SHARE 0.10

enum {
    /* The kernel's accounts move in ticks, and include the exec before sampling begins. */
    NOTABLE_UNCOVERED_NS = 50 * 1000 * 1000,
    NOTABLE_DROPPED_SAMPLES = 10,
    NEARLY_LARGEST_COPY = 64000,
    OBJECTS_NAMED = 3,
};

static double percent(uint64_t part, uint64_t whole)
{
    return 100.0 * (double)part / (double)whole;
}

static bool exceeds(uint64_t part, uint64_t whole, double share)
{
    return part > 0 && (double)part >= share * (double)whole;
}

static const char *explain_truncation(const Header *header, UnwindEnd end)
{
    uint32_t copied = header->run.version ? header->run.stack_copy_size
                                          : header_event(header, 0)->attr.sample_stack_user;
    if (end == UNWIND_END_STACK_COPY && header->run.call_graph == CALL_GRAPH_IN_KERNEL)
        return "they go on beyond the stack copy, and the kernel did not unwind them: it had not "
               "yet taken over (--call-graph bpf waits for that) or loaded the rules for their "
               "code, or they pass through code that it cannot unwind, such as a JIT's";
    if (end == UNWIND_END_STACK_COPY && copied >= NEARLY_LARGEST_COPY)
        return "they go on beyond the 64 KB that the kernel can copy, or on another stack; as "
               "root, sonde record --call-graph bpf has neither limit";
    if (end == UNWIND_END_STACK_COPY)
        return header->run.is_polled
                   ? "they are deeper than the stack copy; give the event the term stack-size=65528"
                   : "they are deeper than the stack copy; record with --call-graph dwarf,65528";
    if (end == UNWIND_END_NOT_COPIED)
        return "the kernel could not copy their top frame, as happens in page faults on the stack "
               "and in assembly that keeps its frame below the stack pointer";
    if (end == UNWIND_END_NO_OBJECT)
        return "they pass through code whose file was missing or had changed";
    if (end == UNWIND_END_DEPTH && header->run.call_graph == CALL_GRAPH_IN_KERNEL)
        return "they reached the limit of 4,096 frames, which no option raises";
    if (end == UNWIND_END_DEPTH)
        return "they reached the limit on frames; with frame pointers, that is "
               "kernel.perf_event_max_stack, which --call-graph dwarf does not have";
    return "they pass through code with neither unwind tables nor frame pointers; build it with "
           "-fasynchronous-unwind-tables";
}

/* `by_end` has a figure for each UnwindEnd. Returns the sum of the truncated ones. */
static uint64_t sum_truncated(const uint64_t *by_end, UnwindEnd *commonest)
{
    uint64_t sum = 0;
    *commonest = UNWIND_END_STACK_COPY;
    for (UnwindEnd end = 0; end < UNWIND_END_COUNT; end++) {
        if (!unwind_end_is_truncated(end))
            continue;
        sum += by_end[end];
        if (by_end[end] > by_end[*commonest])
            *commonest = end;
    }
    return sum;
}

static void assess_stacks(Health *health, const Header *header, const Tally *tally,
                          Diagnostics *diagnostics)
{
    for (UnwindEnd end = 0; end < UNWIND_END_COUNT; end++)
        health->samples += tally->unwind_ends[end];
    UnwindEnd commonest;
    health->stacks_truncated = sum_truncated(tally->unwind_ends, &commonest);
    /* Of chains that the kernel walked, only the truncated ones are known: no fair share. */
    bool only_limit = tally->unwind_ends[UNWIND_END_DEPTH] == health->stacks_truncated;
    health->stacks_checked = health->stacks_truncated > 0 && only_limit
                                 ? health->samples
                                 : health->samples - tally->unwind_ends[UNWIND_END_UNKNOWN];
    if (exceeds(health->stacks_truncated, health->samples, NOTABLE_TRUNCATED_SHARE))
        diagnostics_add(diagnostics, "%.1f%% of the stacks are truncated: %s",
                        percent(health->stacks_truncated, health->samples),
                        explain_truncation(header, commonest));
}

static void assess_waits(const Header *header, const Tally *tally, Diagnostics *diagnostics)
{
    const uint64_t *amounts = tally->amounts[SYNTHETIC_OFF_CPU];
    uint64_t whole = tally_amount(tally, SYNTHETIC_OFF_CPU);
    if (exceeds(amounts[UNWIND_END_NOT_TAKEN], whole, NOTABLE_UNCOVERED_SHARE))
        diagnostics_add(diagnostics, "%.0f%% of the time off the CPU is under [no stack]: %s",
                        percent(amounts[UNWIND_END_NOT_TAKEN], whole),
                        header_event(header, 0)->attr.exclude_kernel
                            ? "without privilege, sonde has none for a preemption, nor for a sleep "
                              "that ends before it can look, as those under 10 ms may; record as "
                              "root, or after: sudo sysctl kernel.perf_event_paranoid=1"
                            : "the stacks were lost, or the threads had not run since sonde began "
                              "and were new, runnable or the kernel's own");
}

static const char *explain_truncated_waits(const Header *header, UnwindEnd end)
{
    if (end == UNWIND_END_BAD_FRAME || end == UNWIND_END_NO_RULE)
        return "they need a register, such as the frame pointer, that a sleeping thread does not "
               "show; record as root, from before it falls asleep";
    if (end == UNWIND_END_STACK_COPY && !header->run.walked_stacks)
        return "they are deeper than the stack copy, which is at most 64 KB, and shorter while "
               "switches are frequent unless --call-graph dwarf,65528 is given; as root, "
               "--call-graph bpf has no such limit";
    return explain_truncation(header, end);
}

/* An instrument's samples are sums, so its stacks are judged by their amounts. */
static void assess_instrument(const Header *header, const Tally *tally, SyntheticKind kind,
                              Diagnostics *diagnostics)
{
    UnwindEnd commonest;
    uint64_t truncated = sum_truncated(tally->amounts[kind], &commonest);
    uint64_t whole = tally_amount(tally, kind);
    if (!exceeds(truncated, whole, NOTABLE_TRUNCATED_SHARE))
        return;
    diagnostics_add(diagnostics, "%.1f%% of '%s' has truncated stacks: %s",
                    percent(truncated, whole), synthetic_events[kind].name,
                    kind == SYNTHETIC_OFF_CPU ? explain_truncated_waits(header, commonest)
                                              : explain_truncation(header, commonest));
}

static void assess_instruments(const Header *header, const Tally *tally, Diagnostics *diagnostics)
{
    /* The others are parts of these, or count the same calls. */
    static const SyntheticKind kinds[] = {SYNTHETIC_OFF_CPU, SYNTHETIC_LOCK_WAIT, SYNTHETIC_IO_WAIT,
                                          SYNTHETIC_ALLOCATED};
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        assess_instrument(header, tally, kinds[i], diagnostics);
    assess_waits(header, tally, diagnostics);
}

static const char *advise_fewer_samples(const Header *header)
{
    if (header_event(header, 0)->attr.freq)
        return header->run.is_polled ? "lower the frequency" : "lower -F";
    return header->run.is_polled ? "raise the period" : "raise -c";
}

static void assess_losses(Health *health, const Header *header, const Tally *tally,
                          Diagnostics *diagnostics)
{
    health->samples_lost = tally->lost_samples;
    if (health->samples_lost)
        diagnostics_add(diagnostics,
                        "%" PRIu64 " samples (%.1f%%) were lost because the recorder fell behind; "
                        "%s or %s",
                        health->samples_lost,
                        percent(health->samples_lost, health->samples_lost + health->samples),
                        advise_fewer_samples(header),
                        header->run.is_polled ? "poll more often" : "raise -m");
    uint64_t dropped = header->run.dropped_samples;
    if (dropped >= NOTABLE_DROPPED_SAMPLES &&
        exceeds(dropped, health->samples, NOTABLE_DROPPED_SHARE))
        diagnostics_add(diagnostics,
                        "the kernel dropped %" PRIu64 " samples (%.1f%%) although the recorder "
                        "had room for them; %s",
                        dropped, percent(dropped, dropped + health->samples),
                        advise_fewer_samples(header));
    if (header->run.lost_map_records)
        diagnostics_add(diagnostics,
                        "%" PRIu64 " records of processes and their maps were lost, so some code "
                        "may be unknown or misnamed%s",
                        header->run.lost_map_records, header->run.is_polled ? "" : "; raise -m");
}

/* False when the samples cannot be turned into time. */
static bool sampled_ns(const Header *header, const Tally *tally, uint64_t *ns)
{
    EventTally event = tally_event(tally, 0);
    return attr_cpu_ns(&header_event(header, 0)->attr, event.samples, event.period, ns);
}

static bool waited_for_counter(const Header *header)
{
    CounterWait wait = header->run.counter_wait;
    return wait.event < header->events->len && exceeds(wait.thousandths, 1000, NOTABLE_WAIT_SHARE);
}

/* The ways in which events happen without being counted in any sample. */
static void assess_counters(const Header *header, const Tally *tally, Diagnostics *diagnostics)
{
    CounterWait wait = header->run.counter_wait;
    if (waited_for_counter(header))
        diagnostics_add(diagnostics,
                        "events took turns on the CPU's counters, so their counts are too low (%s "
                        "had none for %.0f%% of the time); record fewer events at once",
                        header_event(header, wait.event)->name, percent(wait.thousandths, 1000));
    /* Where samples stand for time, assess_coverage() can tell whether it matters. */
    uint64_t ns;
    if (tally->records[PERF_RECORD_THROTTLE] && header->events->len &&
        !sampled_ns(header, tally, &ns))
        diagnostics_add(diagnostics,
                        "the kernel throttled the sampling, so counts are too low and shares may "
                        "be skewed; %s",
                        advise_fewer_samples(header));
}

/* Where a recorder is refused the kernel, it adds :u to the name itself. */
static bool asked_for_user_mode(const Header *header)
{
    const char *name = header_event(header, 0)->name;
    for (guint i = 0; strpbrk(name, ":/") && i < header->command_line->len; i++) {
        if (strstr(header->command_line->pdata[i], name))
            return true;
    }
    return false;
}

static const char *explain_uncovered(const Health *health, const Header *header, const Tally *tally)
{
    const struct perf_event_attr *attr = &header_event(header, 0)->attr;
    if (attr_is_timer(attr) && attr->inherit)
        return "CPU timers miss the exit of a process, and any program that is static, setuid or "
               "started without sonde's LD_PRELOAD; 'sonde doctor' says how to get perf events";
    if (attr->exclude_kernel && !attr_is_timer(attr) &&
        header->run.system_ns >= health->uncovered_ns / 2)
        return asked_for_user_mode(header)
                   ? "it was spent in the kernel, which the event's :u leaves out"
                   : "it was spent in the kernel, which this user may not sample; record as root, "
                     "or after: sudo sysctl kernel.perf_event_paranoid=1";
    if (exceeds(health->samples_lost, health->samples, NOTABLE_UNCOVERED_SHARE / 2))
        return "its samples were lost";
    if (waited_for_counter(header))
        return "the event had to wait for a hardware counter";
    if (tally->records[PERF_RECORD_THROTTLE])
        return attr->freq ? "the kernel throttled the sampling; lower -F"
                          : "the kernel throttled the sampling; raise -c";
    if (!attr->inherit)
        return "it was spent in threads or processes that were not followed; leave out "
               "--no-inherit";
    return "it was spent in tasks that ended before their next sample (raise -F), "
           "that were running before sonde attached (add them to -p), or that are setuid; "
           "or in very frequent switches, when the timer is stopped";
}

static void assess_coverage(Health *health, const Header *header, const Tally *tally,
                            Diagnostics *diagnostics)
{
    const RunNotes *run = &header->run;
    if (!run->finished || header->events->len == 0)
        return;
    health->cpu_ns = run->user_ns + run->system_ns;
    uint64_t covered;
    if (sampled_ns(header, tally, &covered))
        health->uncovered_ns = health->cpu_ns - MIN(covered, health->cpu_ns);
    else if (header_event(header, 0)->attr.exclude_kernel)
        health->uncovered_ns = run->system_ns;
    else
        return;
    health->knows_cpu_time = health->cpu_ns > 0;
    if (health->uncovered_ns >= NOTABLE_UNCOVERED_NS &&
        exceeds(health->uncovered_ns, health->cpu_ns, NOTABLE_UNCOVERED_SHARE))
        diagnostics_add(
            diagnostics, "%.0f%% of the CPU time (%.2f s of %.2f s) is not covered by samples: %s",
            percent(health->uncovered_ns, health->cpu_ns),
            (double)health->uncovered_ns / NS_PER_SECOND, (double)health->cpu_ns / NS_PER_SECOND,
            explain_uncovered(health, header, tally));
}

Health health_assess_run(const Header *header, const Tally *tally, Diagnostics *diagnostics)
{
    Health health = {0};
    for (SyntheticKind kind = 0; kind < SYNTHETIC_COUNT; kind++)
        health.has_sums |= tally_amount(tally, kind) > 0;
    assess_stacks(&health, header, tally, diagnostics);
    assess_instruments(header, tally, diagnostics);
    assess_losses(&health, header, tally, diagnostics);
    assess_counters(header, tally, diagnostics);
    assess_coverage(&health, header, tally, diagnostics);
    return health;
}

typedef struct {
    Object *object;
    uint64_t samples;
    uint64_t unnamed;
} ObjectSamples;

TABLE_DEFINE(ObjectCounts, object_counts, Object *, ObjectSamples, hash_pointer, TABLE_SAME)

static void count_by_object(const FrameTable *frames, const GArray *samples_at,
                            ObjectCounts *counts)
{
    for (FrameId id = 0; id < samples_at->len; id++) {
        uint64_t samples = g_array_index(samples_at, uint64_t, id);
        Frame frame = frame_table_frame(frames, id);
        if (samples == 0 || frame.kind == FRAME_TRUNCATED)
            continue;
        const Symbol *symbol = frame.object ? object_find_symbol(frame.object, frame.offset) : NULL;
        ObjectSamples *count = &object_counts_insert(counts, frame.object, NULL)->value;
        count->object = frame.object;
        count->samples += samples;
        count->unnamed += !symbol || symbol->unnamed ? samples : 0;
    }
}

static const char *name_of(const ObjectSamples *count)
{
    return count->object ? object_short_name(count->object) : "unmapped memory";
}

static int most_unnamed_first(const void *left, const void *right)
{
    const ObjectSamples *a = left;
    const ObjectSamples *b = right;
    if (a->unnamed != b->unnamed)
        return a->unnamed < b->unnamed ? 1 : -1;
    return strcmp(name_of(a), name_of(b));
}

/* NULL for the kernel's objects, which have a notice of their own. */
static const char *cure_for_symbols(Object *object)
{
    static const char *const by_kind[] = {
        [OBJECT_FILE] = "install the debug symbols, or profile a build that is not stripped",
        [OBJECT_VDSO] = "the kernel names only the entry points of its vDSO",
        [OBJECT_ANONYMOUS] = ("that code was generated at run time; record with --jit, or have its "
                              "runtime write a perf map or jitdump"),
    };
    if (!object)
        return "the recording lacks those processes' maps";
    if (object_key(object)->kind == OBJECT_FILE && !object_has_file(object))
        return "the file that ran was not found; if it has moved, say where with --symfs";
    return by_kind[object_key(object)->kind];
}

void health_assess_symbols(Health *health, const FrameTable *frames, const GArray *samples_at,
                           Diagnostics *diagnostics)
{
    g_auto(ObjectCounts) counts = {0};
    count_by_object(frames, samples_at, &counts);
    g_autoptr(GArray) lacking = g_array_new(FALSE, FALSE, sizeof(ObjectSamples));
    uint64_t samples = 0;
    uint64_t unnamed = 0;
    TABLE_FOREACH(slot, &counts) {
        samples += slot->value.samples;
        health->samples_without_symbols += slot->value.unnamed;
        if (!exceeds(slot->value.unnamed, slot->value.samples, LACKING_SYMBOLS_SHARE))
            continue;
        health->objects_without_symbols += slot->key != NULL;
        if (cure_for_symbols(slot->key)) {
            g_array_append_val(lacking, slot->value);
            unnamed += slot->value.unnamed;
        }
    }
    if (!exceeds(unnamed, samples, NOTABLE_UNNAMED_SHARE))
        return;

    g_array_sort(lacking, most_unnamed_first);
    const ObjectSamples *worst = &g_array_index(lacking, ObjectSamples, 0);
    g_autoptr(GString) names = g_string_new(NULL);
    for (guint i = 0; i < MIN(lacking->len, OBJECTS_NAMED); i++)
        g_string_append_printf(names, "%s%s", i ? ", " : "", name_of(&worst[i]));
    if (lacking->len > OBJECTS_NAMED)
        g_string_append_printf(names, " and %u more", lacking->len - OBJECTS_NAMED);
    diagnostics_add(diagnostics, "%.1f%% of the samples are in code without symbols (%s); %s",
                    percent(unnamed, samples), names->str, cure_for_symbols(worst->object));
}

Health health_assess(Recording *recording)
{
    Health health = health_assess_run(recording_header(recording), recording_tally(recording),
                                      recording_diagnostics(recording));
    health_assess_symbols(&health, recording_frames(recording), recording_samples_at(recording),
                          recording_diagnostics(recording));
    return health;
}
