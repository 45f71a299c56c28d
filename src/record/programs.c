#include "record/programs.h"

#include "perfdata/extension.h"
#include "stream/host.h"
#include "stream/procfs.h"

enum {
    LONGEST_COMMAND_LINE = 16 * 1024,
    /* Arguments show only at the end of an exec, which may wait for a disk. */
    PATIENCE_NS = 1000 * 1000 * 1000,
};

/* From `time` on, the pid stands for something else. */
typedef struct {
    int32_t pid;
    int32_t parent;
    uint64_t time;    /* 0 for a process that was already running. */
    uint64_t seen_at; /* When this was observed, or its command line read. */
    bool wants_words;
    GBytes *words;
    /* If its next exec is among records that were lost, only its name gives that away. */
    char name[16];
    bool name_differs;
    bool renamed;
} Change;

struct Programs {
    clockid_t clock;
    bool command_lines;
    GArray *changes; /* Those that are not yet settled. */
    char buffer[LONGEST_COMMAND_LINE + 1];
};

Programs *programs_new(clockid_t clock, bool command_lines)
{
    Programs *programs = g_new(Programs, 1);
    programs->clock = clock;
    programs->command_lines = command_lines && procfs_shares_our_ids();
    programs->changes = g_array_new(FALSE, FALSE, sizeof(Change));
    return programs;
}

void programs_free(Programs *programs)
{
    for (guint i = 0; i < programs->changes->len; i++)
        g_bytes_unref(g_array_index(programs->changes, Change, i).words);
    g_array_unref(programs->changes);
    g_free(programs);
}

static void note_rename(Programs *programs, int32_t pid)
{
    for (guint i = 0; i < programs->changes->len; i++) {
        Change *change = &g_array_index(programs->changes, Change, i);
        change->renamed |= change->pid == pid;
    }
}

void programs_observe(Programs *programs, const Record *record)
{
    bool begins = record->type == PERF_RECORD_COMM &&
                  (!record->time || (record->misc & PERF_RECORD_MISC_COMM_EXEC));
    if (record->pid != record->tid)
        return;
    if (record->type == PERF_RECORD_COMM && !begins)
        note_rename(programs, record->pid);
    if (!begins && record->type != PERF_RECORD_FORK && record->type != PERF_RECORD_EXIT)
        return;
    Change change = {
        .pid = record->pid,
        .parent = record->time ? 0 : procfs_parent_of(record->pid),
        .time = record->time,
        .seen_at = host_clock(programs->clock),
        .wants_words = begins && programs->command_lines,
    };
    if (begins)
        g_strlcpy(change.name, record->comm, sizeof change.name);
    g_array_append_val(programs->changes, change);
}

static void read_words(Programs *programs, Change *change)
{
    ssize_t size = procfs_command_line(change->pid, programs->buffer, sizeof programs->buffer);
    uint64_t now = host_clock(programs->clock);
    change->wants_words = size == 0 && change->time && now - change->seen_at < PATIENCE_NS;
    if (size > 0) {
        change->words = g_bytes_new(programs->buffer, (size_t)size);
        change->seen_at = now;
        g_autofree char *name = procfs_comm(change->pid, 0);
        change->name_differs = name && !g_str_equal(name, change->name);
    }
}

static void store(Change *change, GByteArray *out)
{
    g_autoptr(GBytes) words = change->words;
    if (change->name_differs && !change->renamed)
        g_clear_pointer(&words, g_bytes_unref);
    size_t size = 0;
    StoredProgram program = {.pid = change->pid, .parent = change->parent, .time = change->time};
    program.words = words ? g_bytes_get_data(words, &size) : "";
    program.size = (uint32_t)MIN(size, LONGEST_COMMAND_LINE);
    program.cut = size > LONGEST_COMMAND_LINE;
    if (words || change->parent)
        extension_encode_program(out, &program);
}

static int by_pid_and_time(const void *left, const void *right)
{
    const Change *a = left;
    const Change *b = right;
    return a->pid != b->pid ? (a->pid > b->pid) - (a->pid < b->pid)
                            : (a->time > b->time) - (a->time < b->time);
}

void programs_settle(Programs *programs, uint64_t complete, GByteArray *out)
{
    GArray *changes = programs->changes;
    g_array_sort(changes, by_pid_and_time);
    guint kept = 0;
    for (guint i = 0; i < changes->len; i++) {
        Change *change = &g_array_index(changes, Change, i);
        const Change *next = change + 1;
        if (i + 1 < changes->len && next->pid == change->pid) {
            change->wants_words = false;
            if (next->time <= change->seen_at)
                g_clear_pointer(&change->words, g_bytes_unref);
        }
        if (change->wants_words)
            read_words(programs, change);
        if (change->wants_words || change->seen_at >= complete)
            g_array_index(changes, Change, kept++) = *change;
        else
            store(change, out);
    }
    g_array_set_size(changes, kept);
}
