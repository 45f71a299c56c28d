/* Turns the collector's messages into the records that the kernel would have sent. */
#include "record/timer.h"

#include "core/nanoseconds.h"
#include "core/timer_message.h"
#include "object/file_identity.h"
#include "perfdata/encode.h"
#include "perfdata/extension.h"

TABLE_DEFINE(ThreadSet, thread_set, int32_t, bool, hash_u64, TABLE_SAME)

/* Unlike an image, it lasts through an exec. */
typedef struct {
    int32_t parent;
    uint64_t accounted_ns;
    uint64_t exec_time;
    bool is_exiting;   /* Its streams are yet to be flushed, so it ends only when it has gone. */
    ThreadSet threads; /* Those that are running, but for the first. */
} Process;

TABLE_DEFINE(Processes, processes, int32_t, Process, hash_u64, TABLE_SAME)

typedef struct {
    Listener listener;
    const Event *event;
    bool command_lines;
    Processes processes;
    uint64_t untimed_threads;
} Timers;

/* One message, with all that it is about. */
typedef struct {
    Timers *timers;
    Process *process;
    Image *image;
    const Message *message;
} Delivery;

static Record record_for(const Delivery *delivery, int32_t tid)
{
    return (Record){.event = delivery->timers->event,
                    .time = *delivery->image->now,
                    .pid = delivery->image->pid,
                    .tid = tid};
}

static bool inherits(const Delivery *delivery)
{
    return delivery->timers->event->attr.inherit;
}

static void write_task(const Delivery *delivery, uint32_t type, int32_t tid)
{
    Record record = record_for(delivery, tid);
    int32_t parent = tid == record.pid ? delivery->process->parent : record.pid;
    record.type = type;
    record.task = (TaskRecord){parent, parent};
    encode_fork_or_exit(delivery->image->outlet->out, &record);
}

static void write_name(const Delivery *delivery, const char *name, uint16_t misc)
{
    g_autofree char *comm = g_strndup(name, TASK_NAME_SIZE - 1);
    Record record = record_for(delivery, delivery->message->tid);
    Outlet *outlet = delivery->image->outlet;
    outlet->flush(outlet);
    if (!misc && g_str_equal(comm, target_thread(outlet->target, record.pid, record.tid).comm))
        return;
    record.misc = misc;
    record.comm = comm;
    encode_comm(outlet->out, &record);
}

/* A child of vfork or posix_spawn is first heard of after its exec. */
static void begin_program(const Delivery *delivery, bool is_new)
{
    const StartMessage *start = delivery->message->body;
    Process *process = delivery->process;
    bool by_fork = start->flags & START_BY_FORK;
    thread_set_clear(&process->threads);
    if (is_new || by_fork || process->is_exiting) {
        *process = (Process){.parent = start->parent};
        if (start->parent != getpid())
            write_task(delivery, PERF_RECORD_FORK, delivery->image->pid);
    }
    if (!by_fork) {
        process->exec_time = *delivery->image->now;
        write_name(delivery, start->name, PERF_RECORD_MISC_COMM_EXEC);
    }
}

static void end_process(const Delivery *delivery)
{
    TABLE_FOREACH(slot, &delivery->process->threads)
        write_task(delivery, PERF_RECORD_EXIT, slot->key);
    write_task(delivery, PERF_RECORD_EXIT, delivery->image->pid);
    thread_set_clear(&delivery->process->threads);
    processes_remove(&delivery->timers->processes, delivery->image->pid);
}

static void name_thread(const Delivery *delivery)
{
    const NameMessage *body = message_body(delivery->message, NameMessage);
    int32_t tid = delivery->message->tid;
    if (!body)
        return;
    bool is_new = false;
    if (tid != delivery->image->pid && inherits(delivery))
        thread_set_insert(&delivery->process->threads, tid, &is_new);
    if (is_new)
        write_task(delivery, PERF_RECORD_FORK, tid);
    write_name(delivery, body->name, 0);
}

static void end_thread(const Delivery *delivery)
{
    int32_t tid = delivery->message->tid;
    if (!thread_set_find(&delivery->process->threads, tid))
        return;
    thread_set_remove(&delivery->process->threads, tid);
    write_task(delivery, PERF_RECORD_EXIT, tid);
}

static void charge(const Delivery *delivery, const TimeMessage *time, uint64_t ns)
{
    Image *image = delivery->image;
    const Event *event = delivery->timers->event;
    int32_t tid = delivery->message->tid;
    delivery->process->accounted_ns += ns;
    if (time->is_paused || ns == 0 || (tid != image->pid && !inherits(delivery)))
        return;
    StackIndex stack = image_stack(image, time->stack);
    if (stack != NO_STACK)
        image_write(image, &(Charge){event, tid, stack}, ns);
    else
        synthetic_encode_sample(
            image->outlet->out, event,
            &(SyntheticSample){image->pid, tid, *image->now, ns, .end = UNWIND_END_NOT_TAKEN});
}

static void take_sample(const Delivery *delivery)
{
    const TimeMessage *time = message_body(delivery->message, TimeMessage);
    if (time)
        charge(delivery, time, time->ns);
}

/* The rest of the process's time: its exec, and the last parts of threads that did not end. */
static void take_balance(const Delivery *delivery)
{
    const TimeMessage *time = message_body(delivery->message, TimeMessage);
    if (time && inherits(delivery))
        charge(delivery, time, time->ns - MIN(time->ns, delivery->process->accounted_ns));
}

static void identify(const CodeMessage *code, MapRecord *map)
{
    map->build_id.size = (uint8_t)MIN(code->build_id_size, sizeof code->build_id);
    memcpy(map->build_id.bytes, code->build_id, map->build_id.size);
    if (!code->inode)
        return;
    struct stat status = {.st_size = (off_t)code->file_size,
                          .st_mtim = {(time_t)(code->modified_ns / NS_PER_SECOND),
                                      (long)(code->modified_ns % NS_PER_SECOND)}};
    map->file.inode = code->inode;
    file_identity_set_stamp(&map->file, file_identity_stamp(&status));
}

static void map_code(const Delivery *delivery)
{
    const CodeMessage *code = delivery->message->body;
    size_t fixed = offsetof(CodeMessage, path);
    if (delivery->message->size <= fixed)
        return;
    g_autofree char *path = g_strndup(code->path, delivery->message->size - fixed);
    Record record = record_for(delivery, delivery->message->tid);
    record.misc = PERF_RECORD_MISC_USER;
    record.map = (MapRecord){code->start, code->size, code->offset, *path ? path : "//anon"};
    if (*path)
        identify(code, &record.map);
    encode_map(delivery->image->outlet->out, &record);
}

static void store_words(const Delivery *delivery)
{
    const WordsMessage *words = delivery->message->body;
    size_t fixed = offsetof(WordsMessage, words);
    if (!delivery->timers->command_lines || delivery->message->size < fixed ||
        words->size > MIN(delivery->message->size - fixed, LONGEST_WORDS))
        return;
    StoredProgram program = {.pid = delivery->image->pid,
                             .time = delivery->process->exec_time,
                             .cut = words->is_cut,
                             .size = words->size,
                             .words = words->words};
    extension_encode_program(delivery->image->outlet->out, &program);
}

static void receive(Listener *self, Image *image, const Message *message)
{
    Timers *timers = (Timers *)self;
    bool is_new = false;
    if (message->kind == MESSAGE_START)
        processes_insert(&timers->processes, image->pid, &is_new);
    Delivery delivery = {timers, processes_find(&timers->processes, image->pid), image, message};
    if (!delivery.process)
        return;
    switch (message->kind) {
    case MESSAGE_START:
        begin_program(&delivery, is_new);
        break;
    case MESSAGE_TIME:
        take_sample(&delivery);
        break;
    case MESSAGE_NAME:
        name_thread(&delivery);
        break;
    case MESSAGE_CODE:
        map_code(&delivery);
        break;
    case MESSAGE_WORDS:
        store_words(&delivery);
        break;
    case MESSAGE_NO_TIMER:
        timers->untimed_threads++;
        break;
    case MESSAGE_THREAD_END:
        end_thread(&delivery);
        break;
    case MESSAGE_PROGRAM_BEGIN:
        take_balance(&delivery);
        break;
    case MESSAGE_PROGRAM_END:
        take_balance(&delivery);
        delivery.process->is_exiting = true;
        break;
    case MESSAGE_GONE:
        end_process(&delivery);
        break;
    default:
        break;
    }
}

/* An orphan that nobody reaps never goes. */
static void flush(Listener *self, Image *image)
{
    const Process *process = processes_find(&((Timers *)self)->processes, image->pid);
    if (process && process->is_exiting)
        image->runs_on = false;
}

static void start(Listener *self, Header *live)
{
    ((Timers *)self)->event = header_event(live, 0);
}

static void finish(Listener *self, GByteArray *out)
{
    uint64_t untimed = ((Timers *)self)->untimed_threads;
    if (untimed == 0)
        return;
    extension_encode_notice(out,
                            "%" G_GUINT64_FORMAT
                            " thread%s could not have a CPU timer, so that time is under [no "
                            "stack]; raise ulimit -i",
                            untimed, untimed == 1 ? "" : "s");
}

static void free_timers(Listener *self)
{
    Timers *timers = (Timers *)self;
    TABLE_FOREACH(slot, &timers->processes)
        thread_set_clear(&slot->value.threads);
    processes_clear(&timers->processes);
    g_free(timers);
}

Listener *timer_listener_new(uint64_t period_ns, bool command_lines)
{
    Timers *timers = g_new0(Timers, 1);
    timers->command_lines = command_lines;
    timers->listener = (Listener){
        .topic = TOPIC_TIMER,
        .flag = "-e timer",
        .parameter = period_ns,
        .loss = "so some CPU time is under the wrong stack, or none",
        .start = start,
        .receive = receive,
        .flush = flush,
        .finish = finish,
        .free = free_timers,
    };
    return &timers->listener;
}
