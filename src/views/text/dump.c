#include "views/text/dump.h"

#include <inttypes.h>
#include <sys/mman.h>

enum {
    BYTES_PER_LINE = 16,
};

static void print_bytes(Output *output, const Record *record)
{
    output_format(output, ".\n. ... raw event: size %u bytes\n", record->size);
    for (size_t start = 0; start < record->size; start += BYTES_PER_LINE) {
        char hex[3 * BYTES_PER_LINE + 1] = "";
        char text[BYTES_PER_LINE + 1] = "";
        for (size_t i = 0; i < BYTES_PER_LINE && start + i < record->size; i++) {
            uint8_t byte = record->bytes[start + i];
            hex[3 * i] = ' ';
            hex[3 * i + 1] = "0123456789abcdef"[byte >> 4];
            hex[3 * i + 2] = "0123456789abcdef"[byte & 15];
            text[i] = g_ascii_isprint(byte) ? (char)byte : '.';
        }
        output_format(output, ".  %04zx: %-48s  %s\n", start, hex, text);
    }
    output_text(output, "\n");
}

static void describe_sample(Output *output, const Record *record)
{
    const Sample *sample = &record->sample;
    output_format(output, "(IP, 0x%x): %d/%d: 0x%" PRIx64 " period: %" PRIu64 " addr: %#" PRIx64,
                  record->misc, record->pid, record->tid, sample->ip, sample->period,
                  sample->address);
    if (record->event->attr.sample_type & PERF_SAMPLE_CALLCHAIN)
        output_format(output, "\n... FP chain: nr:%u", sample->chain.count);
    for (uint32_t i = 0; i < sample->chain.count; i++)
        output_format(output, "\n..... %2u: %016" PRIx64, i, words_at(&sample->chain, i));
    if (record->event->attr.sample_type & PERF_SAMPLE_BRANCH_STACK)
        output_format(output, "\n... branch stack: nr:%u",
                      sample->branches.count / WORDS_PER_BRANCH);
    for (uint32_t i = 0; i < sample->branches.count; i += WORDS_PER_BRANCH)
        output_format(output, "\n..... %2u: %016" PRIx64 " -> %016" PRIx64, i / WORDS_PER_BRANCH,
                      words_at(&sample->branches, i), words_at(&sample->branches, i + 1));
    if (sample->registers.count)
        output_format(output, "\n... user regs: mask 0x%" PRIx64 " ABI %s-bit",
                      (uint64_t)record->event->attr.sample_regs_user,
                      sample->register_abi == PERF_SAMPLE_REGS_ABI_32 ? "32" : "64");
    if (sample->stack)
        output_format(output, "\n... ustack: size %u", sample->stack_size);
}

static void describe_map(Output *output, const Record *record)
{
    const MapRecord *map = &record->map;
    output_format(output, " %d/%d: [%#" PRIx64 "(%#" PRIx64 ") @ %#" PRIx64, record->pid,
                  record->tid, map->start, map->size, map->offset);
    if (map->build_id.size)
        output_format(output, " <%s>", build_id_text(&map->build_id).text);
    else if (record->type == PERF_RECORD_MMAP2)
        output_format(output, " %02x:%02x %" PRIu64 " %" PRIu64, map->file.major, map->file.minor,
                      map->file.inode, map->file.generation);
    if (record->type == PERF_RECORD_MMAP2)
        output_format(output, "]: %c%c%c%c ", map->protection & PROT_READ ? 'r' : '-',
                      map->protection & PROT_WRITE ? 'w' : '-',
                      map->protection & PROT_EXEC ? 'x' : '-', map->flags & MAP_SHARED ? 's' : 'p');
    else
        output_text(output, map->executable ? "]: x " : "]: r ");
    output_name(output, map->path, 0);
}

static void describe_comm(Output *output, const Record *record)
{
    output_text(output, record->misc & PERF_RECORD_MISC_COMM_EXEC ? " exec: " : ": ");
    output_name(output, record->comm, 0);
    output_format(output, ":%d/%d", record->pid, record->tid);
}

static void describe_task(Output *output, const Record *record)
{
    output_format(output, "(%d:%d):(%d:%d)", record->pid, record->tid, record->task.parent_pid,
                  record->task.parent_tid);
}

static void describe_loss(Output *output, const Record *record)
{
    output_format(output, ": lost:%" PRIu64, record->lost);
}

static void describe_kernel_symbol(Output *output, const Record *record)
{
    const KernelSymbolRecord *symbol = &record->kernel_symbol;
    output_format(output, " addr %" PRIx64 " len %u flags 0x%x name ", symbol->address,
                  symbol->size, symbol->removed);
    output_name(output, symbol->name, 0);
}

static void (*const describers[])(Output *output, const Record *record) = {
    [PERF_RECORD_MMAP] = describe_map,
    [PERF_RECORD_MMAP2] = describe_map,
    [PERF_RECORD_COMM] = describe_comm,
    [PERF_RECORD_SAMPLE] = describe_sample,
    [PERF_RECORD_FORK] = describe_task,
    [PERF_RECORD_EXIT] = describe_task,
    [PERF_RECORD_LOST] = describe_loss,
    [PERF_RECORD_LOST_SAMPLES] = describe_loss,
    [PERF_RECORD_KSYMBOL] = describe_kernel_symbol,
};

static bool print_record(void *data, const Record *record, bool damaged, uint64_t position,
                         GError **error)
{
    Output *output = data;
    output_format(output, "\n%#" PRIx64 " [%#x]: event: %u\n", position, record->size,
                  record->type);
    print_bytes(output, record);
    if (record->cpu >= 0)
        output_format(output, "%d ", record->cpu);
    const char *name = record_type_name(record->type);
    output_format(output, "%" PRIu64 " %#" PRIx64 " [%#x]: PERF_RECORD_%s", record->time, position,
                  record->size, name ? name : "UNKNOWN");
    if (damaged)
        output_text(output, " (damaged)");
    else if (record->type < G_N_ELEMENTS(describers) && describers[record->type])
        describers[record->type](output, record);
    output_text(output, "\n");
    return !output->failure || output_flush(output, error);
}

bool dump_print(Recording *recording, Output *output, GError **error)
{
    return recording_walk(recording, print_record, output, error);
}
