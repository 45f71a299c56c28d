#include "query/dimension.h"

#include "core/nanoseconds.h"
#include "query/amount.h"
#include "query/fields.h"

#include <inttypes.h>

static const char *const kind_marks[] = {
    [FRAME_USER] = "[.] ",         [FRAME_KERNEL] = "[k] ",     [FRAME_HYPERVISOR] = "[H] ",
    [FRAME_GUEST_KERNEL] = "[g] ", [FRAME_GUEST_USER] = "[u] ", [FRAME_TRUNCATED] = "[.] ",
};

static const Task *task_of(const Subject *subject)
{
    return profile_task(subject->profile, subject->context.task);
}

static Frame frame_of(const Subject *subject)
{
    return frame_table_frame(subject->profile->frames, subject->place->frame);
}

static Value describe_command(const Subject *subject, GString *scratch)
{
    return (Value){.text = task_of(subject)->comm};
}

static Value numbered_name(int32_t number, const char *name, GString *scratch)
{
    g_string_printf(scratch, "%7d:%s", number, name);
    return (Value){.rank = number, .text = scratch->str, .number = number};
}

static Value describe_thread(const Subject *subject, GString *scratch)
{
    return numbered_name(task_of(subject)->tid, *task_of(subject)->thread_name, scratch);
}

static void call_thread(const Subject *subject, GString *scratch, const char **names)
{
    names[0] = *task_of(subject)->thread_name;
}

static Value describe_process(const Subject *subject, GString *scratch)
{
    return numbered_name(task_of(subject)->pid, *task_of(subject)->process_name, scratch);
}

static void call_process(const Subject *subject, GString *scratch, const char **names)
{
    names[0] = *task_of(subject)->process_name;
}

static Value describe_cpu(const Subject *subject, GString *scratch)
{
    g_string_printf(scratch, "%.3d", subject->context.cpu);
    return (Value){
        .rank = subject->context.cpu, .text = scratch->str, .number = subject->context.cpu};
}

static Value describe_event(const Subject *subject, GString *scratch)
{
    return (Value){.text = profile_event(subject->profile, subject->context.event)->name};
}

static void call_event(const Subject *subject, GString *scratch, const char **names)
{
    names[0] = describe_event(subject, scratch).text;
    g_string_assign(scratch, names[0]);
    names[1] = g_string_truncate(scratch, event_name_length_without_modifiers(names[0]))->str;
}

static Value describe_cgroup(const Subject *subject, GString *scratch)
{
    return (Value){.text = task_of(subject)->cgroup ? task_of(subject)->cgroup : "[unknown]"};
}

static Value seconds(uint64_t ns, GString *scratch)
{
    g_string_printf(scratch, "%" PRIu64 ".%06" PRIu64, ns / NS_PER_SECOND,
                    ns % NS_PER_SECOND / 1000);
    return (Value){.rank = (int64_t)ns, .text = scratch->str, .number = (int64_t)ns};
}

static Value describe_time(const Subject *subject, GString *scratch)
{
    return seconds(subject->context.time, scratch);
}

static Value describe_timestamp(const Subject *subject, GString *scratch)
{
    return seconds(subject->profile->first_time + subject->context.time, scratch);
}

static Value describe_object(const Subject *subject, GString *scratch)
{
    return (Value){.text = function_object_name(subject->place->function)};
}

/* libc.so.6 is libc too, and [kernel.kallsyms] is kernel. */
static void call_object(const Subject *subject, GString *scratch, const char **names)
{
    const Object *object = subject->place->function->object;
    names[0] = describe_object(subject, scratch).text;
    if (!object)
        return;
    names[1] = object_key(object)->path;
    g_string_assign(scratch, names[0] + (names[0][0] == '['));
    static const char *const endings[] = {".so", ".kallsyms", "]"};
    for (size_t i = 0; i < G_N_ELEMENTS(endings); i++) {
        const char *end = strstr(scratch->str, endings[i]);
        if (end)
            g_string_truncate(scratch, (gsize)(end - scratch->str));
    }
    names[2] = scratch->str;
}

static Value describe_function(const Subject *subject, GString *scratch)
{
    const Function *function = subject->place->function;
    bool add_object = subject->without_object && function->symbol && function->symbol->unnamed;
    if (add_object)
        g_string_printf(scratch, "%s (%s)", function->name, object_short_name(function->object));
    return (Value){
        .prefix = kind_marks[function->kind],
        .text = add_object ? scratch->str : function->name,
        .suffix = function->inlined ? INLINED_MARK : NULL,
        .identity = function,
    };
}

/* From the frame's own symbol, since a place's function may be another recording's. */
static uint64_t offset_in_function(const Subject *subject)
{
    const Symbol *symbol =
        place_of_sample(subject->profile->frames, subject->place->frame).function->symbol;
    return frame_of(subject).offset - (symbol ? symbol->offset : 0);
}

static Value describe_address(const Subject *subject, GString *scratch)
{
    const Function *function = subject->place->function;
    Value value = describe_function(subject, scratch);
    if (function->symbol)
        g_string_printf(scratch, "%s+0x%" PRIx64, function->name, offset_in_function(subject));
    else
        g_string_printf(scratch, "%s@0x%" PRIx64, function->name, frame_of(subject).offset);
    value.text = scratch->str;
    return value;
}

static Value describe_file(const Subject *subject, GString *scratch)
{
    const char *path = subject->place->file ? subject->place->file : "";
    const char *slash = strrchr(path, '/');
    return (Value){.text = slash ? slash + 1 : path};
}

static void call_file(const Subject *subject, GString *scratch, const char **names)
{
    names[0] = describe_file(subject, scratch).text;
    names[1] = subject->place->file;
}

static Value describe_line(const Subject *subject, GString *scratch)
{
    const Place *place = subject->place;
    const Symbol *symbol = place->function->symbol;
    if (place->file)
        g_string_printf(scratch, "%s:%u", describe_file(subject, NULL).text, place->line);
    else if (symbol)
        g_string_printf(scratch, "%s+%" PRIu64, place->function->name, offset_in_function(subject));
    else
        g_string_assign(scratch, "??:0");
    return (Value){.text = scratch->str, .number = place->line};
}

/* Asks a dimension of places about one end of the subject's branch. */
static Value describe_end(DimensionId id, FrameId end, const Subject *subject, GString *scratch)
{
    if (end == NO_FRAME)
        return (Value){.text = "[unknown]"};
    Place place = place_of_sample(subject->profile->frames, end);
    Value value = dimensions[id].describe(&(Subject){subject->profile, .place = &place}, scratch);
    value.identity = NULL;
    return value;
}

static Value describe_source_function(const Subject *subject, GString *scratch)
{
    return describe_end(DIMENSION_FUNCTION, subject->context.source, subject, scratch);
}

static Value describe_target_function(const Subject *subject, GString *scratch)
{
    return describe_end(DIMENSION_FUNCTION, subject->context.target, subject, scratch);
}

static Value describe_source_object(const Subject *subject, GString *scratch)
{
    return describe_end(DIMENSION_OBJECT, subject->context.source, subject, scratch);
}

static Value describe_target_object(const Subject *subject, GString *scratch)
{
    return describe_end(DIMENSION_OBJECT, subject->context.target, subject, scratch);
}

/* A number that is missing is -1. */
static Value describe_detail(const Subject *subject, DetailKey key)
{
    const Details *details = g_ptr_array_index(subject->profile->details, subject->context.details);
    const char *text = details->values[key];
    int64_t number = text && key >= DETAIL_DESCRIPTOR ? g_ascii_strtoll(text, NULL, 10) : -1;
    return (Value){.rank = number, .text = text ? text : "-", .number = number};
}

#define DESCRIBE_DETAIL(name, key)                                                                 \
    static Value name(const Subject *subject, GString *scratch)                                    \
    {                                                                                              \
        return describe_detail(subject, key);                                                      \
    }

DESCRIBE_DETAIL(describe_state, DETAIL_STATE)
DESCRIBE_DETAIL(describe_waker, DETAIL_WAKER)
DESCRIBE_DETAIL(describe_lock, DETAIL_LOCK)
DESCRIBE_DETAIL(describe_operation, DETAIL_OPERATION)
DESCRIBE_DETAIL(describe_path, DETAIL_PATH)
DESCRIBE_DETAIL(describe_descriptor, DETAIL_DESCRIPTOR)
DESCRIBE_DETAIL(describe_size, DETAIL_SIZE)

static Value describe_probe(const Subject *subject, GString *scratch)
{
    const ProfileEvent *event = profile_event(subject->profile, subject->context.event);
    const Payload *payload = profile_payload(subject->profile, subject->context.details);
    if (event->is_latency && payload)
        return (Value){.text = payload->layout->event};
    return (Value){.text = event->is_probe ? event->name : "-"};
}

static Value describe_duration(const Subject *subject, GString *scratch)
{
    if (!profile_event(subject->profile, subject->context.event)->is_latency)
        return (Value){.rank = -1, .text = "-", .number = -1};
    int64_t ns = (int64_t)MIN(subject->context.period, INT64_MAX);
    g_string_assign(scratch, amount_text((uint64_t)ns, UNIT_NANOSECONDS).text);
    return (Value){.rank = ns, .text = scratch->str, .number = ns};
}

/* perf's "pid" is a thread, and its "tgid" a process. The order settles what a short name means. */
const Dimension dimensions[DIMENSION_COUNT] = {
    [DIMENSION_COMMAND] = {"comm", NULL, "Command", "The thread's name at the time", SCOPE_CONTEXT,
                           READS_TASK, .describe = describe_command},
    [DIMENSION_PID] = {"pid", NULL, "    Pid:Command",
                       "In --sort the thread, as in perf; in --where the process", SCOPE_CONTEXT,
                       READS_TASK, NUMBERS_WHOLE, .describe = describe_thread, .call = call_thread},
    [DIMENSION_THREAD] = {"tid", "thread", "    Tid:Command", "The thread's id and last name",
                          SCOPE_CONTEXT, READS_TASK, NUMBERS_WHOLE, .describe = describe_thread,
                          .call = call_thread},
    [DIMENSION_PROCESS] = {"tgid", "process", "   Tgid:Command", "The process's id and last name",
                           SCOPE_CONTEXT, READS_TASK, NUMBERS_WHOLE, .describe = describe_process,
                           .call = call_process},
    [DIMENSION_CPU] = {"cpu", NULL, "CPU", "The CPU's number", SCOPE_CONTEXT, READS_CPU,
                       NUMBERS_WHOLE, .has_no_names = true, .describe = describe_cpu},
    [DIMENSION_OBJECT] = {"dso", "object", "Shared Object", "The program, library or module",
                          SCOPE_PLACE, .describe = describe_object, .call = call_object},
    [DIMENSION_FUNCTION] = {"symbol", "function", "Symbol", "The function", SCOPE_PLACE,
                            .ragged = true, .describe = describe_function},
    [DIMENSION_ADDRESS] = {"symoff", "address", "Symbol Offset",
                           "The instruction, as FUNCTION+OFFSET", SCOPE_PLACE, .ragged = true,
                           .describe = describe_address},
    [DIMENSION_LINE] = {"srcline", "line", "Source:Line", "The line of source, as FILE:LINE",
                        SCOPE_PLACE, READS_LINES, NUMBERS_WHOLE, .ragged = true,
                        .describe = describe_line},
    [DIMENSION_FILE] = {"srcfile", "file", "Source File", "The source file", SCOPE_PLACE,
                        READS_LINES, .ragged = true, .describe = describe_file, .call = call_file},
    [DIMENSION_EVENT] = {"event", NULL, "Event", "The event that was sampled", SCOPE_CONTEXT,
                         READS_EVENT, .describe = describe_event, .call = call_event},
    [DIMENSION_CGROUP] = {"cgroup", NULL, "Cgroup", "The thread's cgroup", SCOPE_CONTEXT,
                          READS_TASK | READS_CGROUP, .describe = describe_cgroup},
    [DIMENSION_TIME] = {"time", NULL, "Time",
                        "Seconds since the first sample, in slices of --time-quantum",
                        SCOPE_CONTEXT, READS_TIME, NUMBERS_TIME, .has_no_names = true,
                        .is_scale = true, .describe = describe_time},
    [DIMENSION_TIMESTAMP] = {"timestamp", NULL, "Timestamp",
                             "The same on the recording's clock, as script shows it", SCOPE_CONTEXT,
                             READS_TIME, NUMBERS_TIME, .has_no_names = true, .is_scale = true,
                             .describe = describe_timestamp},
    [DIMENSION_SOURCE_FUNCTION] = {"symbol_from", "from", "Source Symbol",
                                   "The function that a branch left", SCOPE_CONTEXT, READS_BRANCH,
                                   .describe = describe_source_function},
    [DIMENSION_TARGET_FUNCTION] = {"symbol_to", "to", "Target Symbol",
                                   "The function that a branch went to", SCOPE_CONTEXT,
                                   READS_BRANCH, .describe = describe_target_function},
    [DIMENSION_SOURCE_OBJECT] = {"dso_from", NULL, "Source Shared Object",
                                 "The object that a branch left", SCOPE_CONTEXT, READS_BRANCH,
                                 .describe = describe_source_object},
    [DIMENSION_TARGET_OBJECT] = {"dso_to", NULL, "Target Shared Object",
                                 "The object that a branch went to", SCOPE_CONTEXT, READS_BRANCH,
                                 .describe = describe_target_object},
    [DIMENSION_STATE] = {"state", NULL, "State",
                         "How a thread waited: asleep, disk, runnable or blocked", SCOPE_CONTEXT,
                         READS_DETAILS, .describe = describe_state},
    [DIMENSION_WAKER] = {"waker", NULL, "Waker", "What woke the thread", SCOPE_CONTEXT,
                         READS_DETAILS, .describe = describe_waker},
    [DIMENSION_LOCK] = {"lock", NULL, "Lock", "The lock that was waited for", SCOPE_CONTEXT,
                        READS_DETAILS, .describe = describe_lock},
    [DIMENSION_OPERATION] = {"operation", NULL, "Operation", "The kind of wait or of I/O",
                             SCOPE_CONTEXT, READS_DETAILS, .describe = describe_operation},
    [DIMENSION_PATH] = {"path", NULL, "Path", "The file or socket of the I/O", SCOPE_CONTEXT,
                        READS_DETAILS, .describe = describe_path},
    [DIMENSION_DESCRIPTOR] = {"fd", "descriptor", "Descriptor", "The descriptor of the I/O",
                              SCOPE_CONTEXT, READS_DETAILS, NUMBERS_WHOLE, .has_no_names = true,
                              .describe = describe_descriptor},
    [DIMENSION_SIZE] = {"size", NULL, "Size", "The bytes of one call, rounded up to a power of two",
                        SCOPE_CONTEXT, READS_DETAILS, NUMBERS_WHOLE, .has_no_names = true,
                        .is_scale = true, .describe = describe_size},
    [DIMENSION_PROBE] = {"probe", NULL, "Probe", "The probe that was hit, or that timed the call",
                         SCOPE_CONTEXT, READS_PROBE | READS_EVENT, .describe = describe_probe},
    [DIMENSION_DURATION] = {"duration", NULL, "Duration",
                            "How long the call took, in steps of 1, 2, 5, 10", SCOPE_CONTEXT,
                            READS_DURATION | READS_EVENT, NUMBERS_TIME, .has_no_names = true,
                            .is_scale = true, .describe = describe_duration},
    [DIMENSION_FIELD] = {.scope = SCOPE_CONTEXT, READS_FIELDS, NUMBERS_REAL},
};

Value dimension_describe(DimensionId id, const Subject *subject, GString *scratch)
{
    return dimension_is_field(id) ? field_describe(id, subject, scratch)
                                  : dimensions[id].describe(subject, scratch);
}

void dimension_call(DimensionId id, const Subject *subject, GString *scratch,
                    const char *names[DIMENSION_NAMES_LIMIT + 1])
{
    memset((void *)names, 0, (DIMENSION_NAMES_LIMIT + 1) * sizeof *names);
    if (dimension_of(id)->call)
        dimensions[id].call(subject, scratch, names);
    else if (!dimension_of(id)->has_no_names)
        names[0] = dimension_describe(id, subject, scratch).text;
}

static bool has_details(const Profile *profile)
{
    for (DetailsId id = 1; id < profile->details->len; id++) {
        if (!profile_payload(profile, id))
            return true;
    }
    return false;
}

const char *dimension_lack(const Profile *profile, Reads reads)
{
    static const struct {
        Reads reads;
        uint64_t field;
        const char *cure;
    } fields[] = {
        {READS_CPU, PERF_SAMPLE_CPU,
         "the samples do not say which CPU they were taken on; record with --sample-cpu"},
        {READS_BRANCH, PERF_SAMPLE_BRANCH_STACK, "the samples have no branches; record with -b"},
        {READS_TIME, PERF_SAMPLE_TIME, "the samples have no times; record with -T"},
        {READS_CGROUP, PERF_SAMPLE_CGROUP,
         "the samples do not say which cgroup they were taken in; record with --all-cgroups"},
    };
    if ((reads & READS_DETAILS) && !has_details(profile))
        return "the samples tell of no waits, locks or I/O; record with --off-cpu, --locks or --io";
    uint64_t present = 0;
    bool has_probes = false;
    bool has_latency = false;
    for (EventId id = 0; id < profile->events->len; id++) {
        present |= profile_event(profile, id)->attr->sample_type;
        has_probes |= profile_event(profile, id)->is_probe;
        has_latency |= profile_event(profile, id)->is_latency;
    }
    if ((reads & READS_DURATION) && !has_latency)
        return "the samples have no durations; record with --probe 'FUNCTION%latency'";
    if ((reads & READS_PROBE) && !has_probes && !has_latency)
        return "the samples are not of probes; record with --probe";
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++) {
        if ((reads & fields[i].reads) && !(present & fields[i].field))
            return fields[i].cure;
    }
    return NULL;
}

bool dimension_is_recorded(const Profile *profile, DimensionId id)
{
    if (dimension_is_field(id))
        return id != DIMENSION_FIELD && field_layout(profile, id);
    if (!(dimensions[id].reads & READS_DETAILS))
        return !dimension_lack(profile, dimensions[id].reads);
    for (guint i = 0; i < profile->details->len; i++) {
        if (((const Details *)g_ptr_array_index(profile->details, i))->values[id - DIMENSION_STATE])
            return true;
    }
    return false;
}

static bool is_named(const Dimension *dimension, const char *word)
{
    return g_ascii_strncasecmp(word, dimension->name, strlen(word)) == 0 ||
           (dimension->alias && g_ascii_strcasecmp(word, dimension->alias) == 0);
}

bool dimension_find(const char *word, DimensionId *id)
{
    for (*id = 0; *id < DIMENSION_FIELD; (*id)++) {
        if (is_named(&dimensions[*id], word))
            return true;
    }
    return false;
}

int value_compare(const Value *first, const Value *second)
{
    if (first->rank != second->rank)
        return first->rank < second->rank ? -1 : 1;
    return strcmp(first->text, second->text);
}
