#include "stream/sysprof/tasks.h"

#include "perfdata/encode.h"
#include "perfdata/extension.h"

enum {
    LONGEST_COMMAND_LINE = 16384,
};

typedef struct {
    bool is_process; /* Some frame other than a fork has this id as its pid. */
    int32_t owner;   /* The process in which it is a thread, or 0. */

    bool vdso_follows; /* These two serve the pass backwards. */
    bool exit_follows;
    bool has_history; /* A later description of it is not of the start. */
    bool is_described;
    uint64_t described_until; /* The end of the last map in its description. */

    bool is_named;
    bool is_alone; /* It is known to have one thread. */
    bool is_claimed;
    int32_t announced_in; /* The process that lists it in `threads`, or 0. */
    uint64_t exec_time;
    GSList *threads;
} Task;

TABLE_DEFINE(TaskTable, task_table, int32_t, Task *, hash_u64, TABLE_SAME)

struct CaptureTasks {
    const Capture *capture;
    const Event *event;
    bool renames_leaders_only; /* Before release 45, any thread's name is given as its process's. */
    TaskTable table;
    Arena arena;
};

static Task *task_of(CaptureTasks *tasks, int32_t id)
{
    Task **task = &task_table_insert(&tasks->table, id, NULL)->value;
    if (!*task)
        *task = arena_new(&tasks->arena, Task, 1);
    return *task;
}

static int32_t child_of(const CaptureTasks *tasks, const CaptureFrame *fork)
{
    Cursor body = capture_body(tasks->capture, fork);
    return (int32_t)cursor_u32(&body);
}

static bool is_only_in_procfs(const MapRecord *map)
{
    return map->file.inode || g_str_equal(map->path, "[vvar]");
}

/* A listing lies together in the file: a command line, then maps in the order of their addresses.
 * It has no CPU. Nor have some releases' live frames, but those lack inodes and data too. */
static guint note_listing(const Capture *capture, guint first)
{
    const CaptureFrame *head = capture_frame(capture->frames, first);
    guint end = first + (head->type == CAPTURE_PROCESS);
    bool is_listing = false;
    for (uint64_t reached = 0; end < capture->frames->len; end++) {
        const CaptureFrame *frame = capture_frame(capture->frames, end);
        MapRecord map;
        if (frame->type != CAPTURE_MAP || frame->pid != head->pid || frame->cpu >= 0 ||
            !capture_map(capture, frame, &map) || map.start < reached)
            break;
        reached = map.start + map.size;
        is_listing |= head->cpu < 0 && is_only_in_procfs(&map);
    }
    for (guint i = first; is_listing && i < end; i++)
        capture_frame(capture->frames, i)->notes |= NOTE_LISTED;
    return MAX(end, first + 1);
}

/* An exec is a new name that a new vDSO follows. Where each thread's exit is given as its
 * process's, the last one is the true one. */
static void look_back_at(CaptureTasks *tasks, CaptureFrame *frame)
{
    Task *task = task_of(tasks, frame->pid);
    task->is_process |= frame->type != CAPTURE_FORK;
    bool is_live = !(frame->notes & NOTE_LISTED);
    MapRecord map;
    CaptureStack stack;
    if (frame->type == CAPTURE_MAP && is_live && capture_map(tasks->capture, frame, &map)) {
        task->vdso_follows |= g_str_equal(map.path, "[vdso]");
    } else if (frame->type == CAPTURE_PROCESS && is_live) {
        frame->notes |= task->vdso_follows ? NOTE_EXEC : 0;
        task->vdso_follows = false;
    } else if (frame->type == CAPTURE_EXIT) {
        frame->notes |= task->exit_follows ? NOTE_IDLE : 0;
        task->exit_follows = true;
    } else if (frame->type == CAPTURE_FORK && child_of(tasks, frame) != frame->pid) {
        Task *child = task_of(tasks, child_of(tasks, frame));
        child->vdso_follows = child->exit_follows = false;
    } else if (frame->type == CAPTURE_SAMPLE && capture_stack(tasks->capture, frame, &stack) &&
               stack.tid != frame->pid) {
        task_of(tasks, stack.tid)->owner = frame->pid;
    }
}

/* Only the first listing of a process that was already running does. */
static bool describes_start(CaptureTasks *tasks, const CaptureFrame *frame)
{
    if (frame->type == CAPTURE_FORK && child_of(tasks, frame) != frame->pid)
        task_of(tasks, child_of(tasks, frame))->has_history = true;
    if (frame->type != CAPTURE_PROCESS && frame->type != CAPTURE_MAP)
        return false;
    Task *task = task_of(tasks, frame->pid);
    MapRecord map;
    if (!(frame->notes & NOTE_LISTED)) {
        task->has_history |= frame->notes & NOTE_EXEC;
        /* A kernel thread's listing has no maps to be known by. */
        bool may_be_listed = frame->type == CAPTURE_PROCESS && frame->cpu < 0;
        return may_be_listed && !task->has_history && !task->is_described;
    }
    if (frame->type == CAPTURE_PROCESS) {
        task->has_history |= task->is_described;
        task->is_described = true;
    } else if (capture_map(tasks->capture, frame, &map)) {
        task->has_history |= map.start < task->described_until;
        task->described_until = map.start + map.size;
    }
    return !task->has_history;
}

CaptureTasks *capture_tasks_new(Capture *capture, const Event *event)
{
    CaptureTasks *tasks = g_new(CaptureTasks, 1);
    *tasks = (CaptureTasks){
        .capture = capture,
        .event = event,
        .renames_leaders_only = capture_metadata(capture, "org.gnome.sysprof.version") != NULL,
    };
    for (guint i = 0; i < capture->frames->len;)
        i = note_listing(capture, i);
    capture_sort(capture);
    for (guint i = capture->frames->len; i-- > 0;)
        look_back_at(tasks, capture_frame(capture->frames, i));
    for (guint i = 0; i < capture->frames->len; i++) {
        CaptureFrame *frame = capture_frame(capture->frames, i);
        if (describes_start(tasks, frame))
            frame->time = 0;
    }
    capture_sort(capture);
    return tasks;
}

void capture_tasks_free(CaptureTasks *tasks)
{
    TABLE_FOREACH(slot, &tasks->table)
        g_slist_free(slot->value->threads);
    task_table_clear(&tasks->table);
    arena_clear(&tasks->arena);
    g_free(tasks);
}

static Record record_for(const CaptureTasks *tasks, const CaptureFrame *frame, uint32_t type)
{
    return (Record){.type = type,
                    .event = tasks->event,
                    .time = frame->time,
                    .pid = frame->pid,
                    .tid = frame->pid,
                    .cpu = frame->cpu,
                    .task = {frame->pid, frame->pid}};
}

static void end_threads(CaptureTasks *tasks, Task *task, const CaptureFrame *frame, GByteArray *out)
{
    Record exit = record_for(tasks, frame, PERF_RECORD_EXIT);
    for (; task->threads; task->threads = g_slist_delete_link(task->threads, task->threads)) {
        exit.tid = GPOINTER_TO_INT(task->threads->data);
        Task *thread = task_of(tasks, exit.tid);
        if (thread->announced_in == frame->pid) {
            thread->announced_in = 0;
            encode_fork_or_exit(out, &exit);
        }
    }
}

void capture_tasks_meet(CaptureTasks *tasks, const CaptureFrame *frame, int32_t tid,
                        GByteArray *out)
{
    if (tid == frame->pid || task_of(tasks, tid)->announced_in == frame->pid)
        return;
    task_of(tasks, tid)->announced_in = frame->pid;
    Task *task = task_of(tasks, frame->pid);
    task->threads = g_slist_prepend(task->threads, GINT_TO_POINTER(tid));
    Record fork = record_for(tasks, frame, PERF_RECORD_FORK);
    fork.tid = tid;
    encode_fork_or_exit(out, &fork);
}

/* Its two ids are of processes in old captures, and of threads in new ones. */
static void encode_fork(CaptureTasks *tasks, const CaptureFrame *frame, GByteArray *out)
{
    int32_t owner = task_of(tasks, frame->pid)->owner;
    CaptureFrame parent = *frame;
    parent.pid = owner && !task_of(tasks, frame->pid)->is_process ? owner : frame->pid;
    int32_t id = child_of(tasks, frame);
    Task *child = task_of(tasks, id);
    if (id == parent.pid || !child->is_process) {
        task_of(tasks, parent.pid)->is_alone = false;
        if (id != parent.pid)
            child->owner = parent.pid;
        capture_tasks_meet(tasks, &parent, id, out);
        return;
    }
    child->is_named = child->is_alone = true;
    child->is_claimed = false;
    child->exec_time = 0;
    Record fork = record_for(tasks, &parent, PERF_RECORD_FORK);
    fork.pid = fork.tid = id;
    encode_fork_or_exit(out, &fork);
}

static void encode_name(CaptureTasks *tasks, const CaptureFrame *frame, const char *name,
                        GByteArray *out)
{
    Task *task = task_of(tasks, frame->pid);
    Record record = record_for(tasks, frame, PERF_RECORD_COMM);
    record.comm = name;
    if (frame->notes & NOTE_EXEC) {
        end_threads(tasks, task, frame, out);
        record.misc = PERF_RECORD_MISC_COMM_EXEC;
        task->exec_time = frame->time;
        task->is_alone = true;
        task->is_claimed = false;
    }
    /* A process that was gone when it was listed has no name. */
    if (!*name && !record.misc)
        return;
    if (!task->is_named || task->is_alone || tasks->renames_leaders_only)
        encode_comm(out, &record);
    task->is_named = true;
}

/* The words of the command line are joined by spaces. */
static void encode_description(CaptureTasks *tasks, const CaptureFrame *frame, const char *line,
                               GByteArray *out)
{
    Task *task = task_of(tasks, frame->pid);
    g_autofree char *words = g_strchomp(g_strndup(line, strnlen(line, LONGEST_COMMAND_LINE)));
    StoredProgram program = {.pid = frame->pid,
                             .time = task->exec_time,
                             .cut = strlen(line) > LONGEST_COMMAND_LINE,
                             .size = (uint32_t)strlen(words),
                             .words = words};
    g_strdelimit(words, " ", '\0');
    if (!frame->time || task->exec_time)
        extension_encode_program(out, &program);
    const char *slash = words[0] == '/' || words[0] == '.' ? strrchr(words, '/') : NULL;
    if (!task->exec_time && words[0]) {
        task->is_named = false;
        encode_name(tasks, frame, slash ? slash + 1 : words, out);
    }
}

bool capture_tasks_encode(CaptureTasks *tasks, const CaptureFrame *frame, GByteArray *out)
{
    if (frame->type == CAPTURE_FORK) {
        encode_fork(tasks, frame, out);
    } else if (frame->type == CAPTURE_EXIT) {
        end_threads(tasks, task_of(tasks, frame->pid), frame, out);
        Record exit = record_for(tasks, frame, PERF_RECORD_EXIT);
        encode_fork_or_exit(out, &exit);
    } else {
        Cursor body = capture_body(tasks->capture, frame);
        const char *text = cursor_string(&body);
        if (body.failed)
            return false;
        (frame->notes & NOTE_LISTED ? encode_description : encode_name)(tasks, frame, text, out);
    }
    return true;
}

bool capture_tasks_claim_program(CaptureTasks *tasks, int32_t pid)
{
    Task *task = task_of(tasks, pid);
    bool is_first = !task->is_claimed;
    task->is_claimed = true;
    return is_first;
}
