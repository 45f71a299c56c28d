#include "views/text/header.h"

#include "core/nanoseconds.h"
#include "views/text/attr.h"

#include <inttypes.h>

static void print_text(Output *output, const char *label, const char *text)
{
    if (!text)
        return;
    output_format(output, "# %s : ", label);
    output_name(output, text, 0);
    output_text(output, "\n");
}

static void print_capture_time(Output *output, const Header *header)
{
    int64_t seconds = header->clock.wall_ns ? (int64_t)(header->clock.wall_ns / NS_PER_SECOND)
                                            : header->modified_ns / NS_PER_SECOND;
    g_autoptr(GDateTime) time = g_date_time_new_from_unix_local(seconds);
    g_autofree char *text = time ? g_date_time_format(time, "%a %b %_d %H:%M:%S %Y") : NULL;
    print_text(output, "captured on   ", text);
}

static void print_machine(Output *output, const Header *header)
{
    print_text(output, "hostname", header->hostname);
    print_text(output, "os release", header->os_release);
    print_text(output, "perf version", header->version);
    print_text(output, "arch", header->arch);
    if (header->cpus_online)
        output_format(output, "# nrcpus online : %" PRIu32 "\n# nrcpus avail : %" PRIu32 "\n",
                      header->cpus_online, header->cpus_available);
    print_text(output, "cpudesc", header->cpu_description);
    print_text(output, "cpuid", header->cpu_id);
    if (header->total_memory_kb)
        output_format(output, "# total memory : %" PRIu64 " kB\n", header->total_memory_kb);
}

static void print_command_line(Output *output, const Header *header)
{
    if (header->command_line->len == 0)
        return;
    output_text(output, "# cmdline : ");
    for (uint32_t i = 0; i < header->command_line->len; i++) {
        output_name(output, g_ptr_array_index(header->command_line, i), 0);
        output_text(output, " ");
    }
    output_text(output, "\n");
}

static void print_event(Output *output, const Event *event)
{
    output_text(output, "# event : name = ");
    output_name(output, event->name, 0);
    output_text(output, ", ");
    for (uint32_t i = 0; i < event->ids->len; i++)
        output_format(output, "%s%" PRIu64 "%s", i ? ", " : ", id = { ",
                      g_array_index(event->ids, uint64_t, i),
                      i + 1 == event->ids->len ? " }, " : "");
    attr_print(output, &event->attr, " = ");
    output_text(output, "\n");
}

void header_print_group(Output *output, const Header *header, const Event *leader)
{
    for (uint32_t i = 0; i < leader->group_size; i++) {
        output_text(output, i ? "," : "{");
        output_name(output, header_event(header, leader->index + i)->name, 0);
    }
    output_text(output, "}");
}

static void print_groups(Output *output, const Header *header)
{
    for (uint32_t i = 0; i < header->events->len; i++) {
        if (header_event(header, i)->group_size < 2)
            continue;
        output_text(output, "# group: ");
        header_print_group(output, header, header_event(header, i));
        output_text(output, "\n");
    }
}

static void print_time(Output *output, const char *label, uint64_t ns)
{
    output_format(output, "# time of %s sample : %" PRIu64 ".%06" PRIu64 "\n", label,
                  ns / NS_PER_SECOND, ns % NS_PER_SECOND / 1000);
}

static void print_call_graph(Output *output, const RunNotes *run)
{
    if (run->call_graph != CALL_GRAPH_DWARF && run->call_graph != CALL_GRAPH_IN_KERNEL) {
        const char *name = run->call_graph == CALL_GRAPH_BRANCHES ? "lbr" : "fp";
        print_text(output, "call graph", run->call_graph == CALL_GRAPH_NONE ? "none" : name);
        return;
    }
    output_text(output, "# call graph : ");
    double all = (double)run->walked_stacks + (double)run->copied_stacks;
    if (run->walked_stacks)
        output_format(output, "bpf for %.1f%% of %.0f stacks, else ",
                      100 * (double)run->walked_stacks / all, all);
    else if (run->call_graph == CALL_GRAPH_IN_KERNEL && !run->finished)
        output_text(output, "bpf where it could, else ");
    output_format(output, "dwarf, from stack copies of %" PRIu32 " bytes\n", run->stack_copy_size);
}

static void print_run(Output *output, const Header *header)
{
    const RunNotes *run = &header->run;
    if (header->last_sample_time) {
        print_time(output, "first", header->first_sample_time);
        print_time(output, "last", header->last_sample_time);
        output_format(output, "# sample duration : %10.3f ms\n",
                      (double)(header->last_sample_time - header->first_sample_time) / 1e6);
    }
    if (header->compression_level)
        output_format(output, "# compressed : Zstd, level = %" PRIu32 ", ratio = %" PRIu32 "\n",
                      header->compression_level, header->compression_ratio);
    if (!run->version)
        return;
    output_format(output, "# sonde format : %" PRIu32 "\n", run->version);
    print_text(output, "target", run->target);
    for (guint i = 0; i < header->labels->len; i++)
        print_text(output, "label", header->labels->pdata[i]);
    print_call_graph(output, run);
    if (run->dropped_samples)
        output_format(output, "# dropped by the kernel : %" PRIu64 " samples\n",
                      run->dropped_samples);
}

char *header_describe_target(const Header *header, const char *path)
{
    GString *text = g_string_new(header->run.target);
    const GPtrArray *words = header->run.target ? NULL : header->command_line;
    for (guint i = 0; words && i < words->len; i++)
        g_string_append_printf(text, "%s%s", i ? " " : "", (char *)words->pdata[i]);
    if (!text->len)
        g_string_assign(text, path);
    return g_string_free(text, FALSE);
}

void header_print(Output *output, const Header *header)
{
    output_text(output, "# ========\n");
    print_capture_time(output, header);
    output_text(output, "# header version : 1\n");
    if (!header->is_pipe)
        output_format(output,
                      "# data offset    : %" PRIu64 "\n# data size      : %" PRIu64 "\n"
                      "# feat offset    : %" PRIu64 "\n",
                      header->data_offset, header->data_size,
                      header->data_offset + header->data_size);
    print_machine(output, header);
    print_command_line(output, header);
    for (uint32_t i = 0; i < header->events->len; i++)
        print_event(output, header_event(header, i));
    print_groups(output, header);
    print_run(output, header);
    output_text(output, "# ========\n#\n");
}
