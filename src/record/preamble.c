#include "record/preamble.h"

#include "perfdata/attr.h"
#include "perfdata/encode.h"
#include "record/takeover.h"
#include "stream/host.h"

static void describe_events(Header *stored, const Header *live)
{
    for (guint i = 0; i < live->events->len; i++) {
        const Event *sampled = header_event(live, i);
        if (sampled->is_helper)
            continue;
        struct perf_event_attr attr = sampling_stored_attr(&sampled->attr, i == 0);
        Event *event = header_add_event(stored, &attr);
        header_name_event(stored, event, sampled->name);
        event->group_size = sampled->group_size;
        for (guint j = 0; j < sampled->ids->len; j++)
            header_add_event_id(stored, event, g_array_index(sampled->ids, uint64_t, j));
    }
    if (live->tracing_data)
        header_set_tracing_data(stored, g_bytes_ref(live->tracing_data));
}

static CallGraphMode call_graph_of(const struct perf_event_attr *attr)
{
    if ((attr->sample_type & PERF_SAMPLE_STACK_USER) ||
        (attr_is_timer(attr) && (attr->sample_type & PERF_SAMPLE_CALLCHAIN)))
        return CALL_GRAPH_DWARF;
    if (attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK)
        return CALL_GRAPH_BRANCHES;
    return attr->sample_type & PERF_SAMPLE_CALLCHAIN ? CALL_GRAPH_FRAME_POINTER : CALL_GRAPH_NONE;
}

void preamble_fill_header(Header *stored, const Header *live, const RecorderOptions *options,
                          const Scope *scope)
{
    describe_events(stored, live);
    for (char **word = options->invocation; *word; word++) {
        g_ptr_array_add(stored->command_line, *word);
        if (options->no_command_lines && options->scope.command && *word == *options->scope.command)
            break;
    }
    if (options->labels)
        g_ptr_array_extend(stored->labels, options->labels, NULL, NULL);
    stored->compression_level = options->compression_level;
    const struct perf_event_attr *first = &header_event(live, 0)->attr;
    stored->clock =
        (ClockReference){first->clockid, host_clock(CLOCK_REALTIME), host_clock(first->clockid)};
    g_autofree char *target = scope_describe(scope);
    bool hides_target = options->no_command_lines && scope->kind == SCOPE_OF_COMMAND;
    stored->run.target =
        arena_string(&stored->arena, hides_target ? options->scope.command[0] : target);
    stored->run.call_graph = call_graph_of(first);
    stored->run.stack_copy_size = first->sample_stack_user;
    takeover_describe(options->sampler.takeover, &stored->run);
}

/* A hardware counter takes its first samples inside exec, before the kernel names the task. */
static void name_command(const Scope *scope, const Event *event, GByteArray *out)
{
    g_autofree char *file = g_path_get_basename(scope->options->command[0]);
    char name[16];
    g_strlcpy(name, file, sizeof name);
    int32_t pid = scope->workload.pid;
    /* Without a time, it would stand for a program that was already running. */
    uint64_t now = host_clock(event->attr.clockid);
    encode_comm(out, &(Record){.event = event, .time = now, .pid = pid, .tid = pid, .comm = name});
}

void preamble_describe_present(const Scope *scope, const Event *event, Diagnostics *diagnostics,
                               GByteArray *out)
{
    if (event->attr.sample_type & PERF_SAMPLE_CGROUP)
        host_describe_cgroups(event, out);
    if (scope->kind == SCOPE_OF_COMMAND) {
        name_command(scope, event, out);
        return;
    }
    g_autoptr(GArray) processes = scope_processes(scope);
    bool described = true;
    for (guint i = 0; i < processes->len; i++)
        described &= procfs_describe_process(g_array_index(processes, int32_t, i), event, out);
    if (!described && scope->kind == SCOPE_OF_CPUS)
        diagnostics_add_lasting(diagnostics,
                                "other users' processes that were already running have no names "
                                "and no stacks, since their maps cannot be read; use sudo");
}
