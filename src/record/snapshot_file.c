/* The processes may be long gone, and their records with them. So each sample is preceded by
 * whatever a reader does not yet know of it: its thread's name, its cgroup, and the pages of code
 * that its stack passes through. */
#include "record/snapshot_file.h"

#include "base/descriptor.h"
#include "base/error.h"
#include "perfdata/encode.h"
#include "perfdata/writer.h"
#include "record/names.h"
#include "stream/host.h"
#include "target/jit_stored.h"

#include <errno.h>
#include <fcntl.h>

#define PAGE UINT64_C(4096)
#define FIELDS_ADDED                                                                               \
    (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |                \
     PERF_SAMPLE_PERIOD)
#define FIELDS_KEPT (PERF_SAMPLE_CPU | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_CGROUP)

/* What the file has said of a process so far. */
typedef struct {
    AddressSpace space;
    JitImage generated;
} Described;

TABLE_DEFINE(Processes, processes, int32_t, Described, hash_u64, TABLE_SAME)
TABLE_DEFINE(NamesGiven, names_given, uint64_t, const char *, hash_u64, TABLE_SAME)

typedef struct {
    Header header;
    GByteArray *out;
    Processes processes;
    AddressSpace modules;
    GArray *loaded_modules; /* Of HostModule. */
    NamesGiven threads;
    NamesGiven cgroups;
    StoredNames names;
    Stack stack;
    uint64_t chain[CHAIN_MAX_ENTRIES];
} Saver;

static void describe_run(Header *header, const Header *run, const Snapshot *snapshot)
{
    host_describe(header);
    for (guint i = 0; i < run->events->len; i++) {
        struct perf_event_attr attr = header_event(run, i)->attr;
        attr.sample_type = FIELDS_ADDED | (attr.sample_type & FIELDS_KEPT);
        attr.read_format = attr.branch_sample_type = 0;
        Event *event = header_add_event(header, &attr);
        header_name_event(header, event, header_event(run, i)->name);
        header_add_event_id(header, event, i + 1);
    }
    if (run->tracing_data)
        header_set_tracing_data(header, g_bytes_ref(run->tracing_data));
    g_ptr_array_extend(header->command_line, run->command_line, NULL, NULL);
    g_ptr_array_add(header->labels, "saved from top, which holds fewer samples the older they are");
    header->compression_level = run->compression_level;
    header->clock = run->clock;
    header->run = run->run;
    if (snapshot->samples->len) {
        header->first_sample_time = snapshot_sample(snapshot, 0)->time;
        header->last_sample_time = snapshot_sample(snapshot, snapshot->samples->len - 1)->time;
    }
    header->run.finished = true;
    header->run.elapsed_ns = header->last_sample_time - header->first_sample_time;
}

static bool is_news(NamesGiven *given, uint64_t id, const char *name)
{
    const char **last = &names_given_insert(given, id, NULL)->value;
    bool differs = *last != name;
    *last = name;
    return differs;
}

/* `bias` is the run-time address of the object's offset 0. */
static bool is_mapped(AddressSpace *space, uint64_t address, const Object *object, uint64_t bias)
{
    const Mapping *mapping = address_space_find(space, address);
    return mapping && mapping->object == object && mapping->start - mapping->offset == bias;
}

static void describe_page(Saver *saver, Described *process, Record record, Object *object,
                          uint64_t address, uint64_t bias)
{
    if (is_mapped(&process->space, address, object, bias))
        return;
    const ObjectKey *key = object_key(object);
    uint64_t page = address - address % PAGE;
    /* Readers take a map of the vDSO to begin at its start. */
    uint64_t start = key->kind == OBJECT_VDSO ? bias : page;
    address_space_map(&process->space, &(Mapping){start, page + PAGE, start - bias, object});
    record.misc = PERF_RECORD_MISC_USER;
    record.map = (MapRecord){start, page + PAGE - start, start - bias, "//anon"};
    if (key->kind != OBJECT_ANONYMOUS) {
        record.map.path = key->kind == OBJECT_VDSO ? "[vdso]" : key->path;
        record.map.build_id = *object_build_id(object);
        record.map.file = key->file;
    }
    encode_map(saver->out, &record);
}

static void describe_generated_function(JitImage *image, const Record *record,
                                        const StackFrame *frame)
{
    if (!image->first_time)
        *image = (JitImage){.pid = record->pid, .first_time = record->time};
    uint64_t place = frame->address - frame->is_return;
    const Symbol *symbol = object_find_symbol(frame->object, frame->offset);
    JitFunction function = {.address = place, .time = record->time, .size = 1, .wanted = true};
    if (symbol) {
        function.address -= frame->offset - symbol->offset;
        function.size = (uint32_t)symbol->size;
        function.name = symbol->name;
    }
    const JitFunction *known = jit_table_find(&image->dumped, place, record->time);
    if (g_strcmp0(known ? known->name : NULL, function.name) != 0)
        jit_table_add(&image->dumped, &function);
}

static bool is_still_loaded(const Saver *saver, const Object *module, uint64_t start)
{
    for (guint i = 0; i < saver->loaded_modules->len; i++) {
        const HostModule *loaded = &g_array_index(saver->loaded_modules, HostModule, i);
        if (loaded->start == start) {
            g_autofree char *name = g_strdup_printf("[%s]", loaded->name);
            return g_str_equal(name, object_key(module)->path);
        }
    }
    return false;
}

/* Generated code, such as a BPF program, is a module whose name has no brackets. */
static void describe_module(Saver *saver, Record record, const StackFrame *frame, uint64_t start)
{
    if (is_mapped(&saver->modules, start + frame->offset, frame->object, start))
        return;
    const ObjectKey *key = object_key(frame->object);
    const Symbol *symbol = object_find_symbol(frame->object, frame->offset);
    uint64_t size = symbol ? symbol->offset + symbol->size : frame->offset + 1;
    bool displaces = address_space_find(&saver->modules, start + frame->offset) != NULL;
    address_space_map(&saver->modules, &(Mapping){start, start + size, 0, frame->object});
    record.misc = PERF_RECORD_MISC_KERNEL;
    if (key->path[0] != '[') {
        record.kernel_symbol = (KernelSymbolRecord){start, (uint32_t)size, .name = key->path};
        encode_kernel_symbol(saver->out, &record);
    } else if (displaces || !is_still_loaded(saver, frame->object, start)) {
        record.pid = -1;
        record.map = (MapRecord){start, size, 0, key->path, key->build_id};
        encode_map(saver->out, &record);
    }
}

/* Generated functions are stored apart from other names, so such a frame loses its object. */
static void describe_frame(Saver *saver, const Record *record, StackFrame *frame)
{
    ObjectKind kind = frame->object ? object_key(frame->object)->kind : OBJECT_KERNEL;
    uint64_t place = frame->address - frame->is_return;
    uint64_t bias = kind == OBJECT_ANONYMOUS ? 0 : place - frame->offset;
    if (kind == OBJECT_MODULE)
        describe_module(saver, *record, frame, bias);
    if (kind == OBJECT_MODULE || kind == OBJECT_KERNEL)
        return;
    Described *process = &processes_insert(&saver->processes, record->pid, NULL)->value;
    /* perf looks up the return address itself, which may begin the next page. */
    describe_page(saver, process, *record, frame->object, frame->address, bias);
    describe_page(saver, process, *record, frame->object, place, bias);
    if (kind == OBJECT_ANONYMOUS) {
        describe_generated_function(&process->generated, record, frame);
        frame->object = NULL;
    }
}

static void save_sample(Saver *saver, const HeldSample *sample)
{
    const Trace *trace = sample->trace;
    Record record = held_sample_record(sample);
    record.event = header_event(&saver->header, sample->event->index);
    record.comm = trace->comm;
    if (is_news(&saver->threads, (uint32_t)trace->tid, trace->comm))
        encode_comm(saver->out, &record);
    if (is_news(&saver->cgroups, trace->cgroup_id, trace->cgroup) && trace->cgroup)
        encode_cgroup(saver->out, record.event, trace->cgroup_id, trace->cgroup);

    Stack *stack = &saver->stack;
    stack->depth = trace->depth;
    for (uint32_t i = 0; i < trace->depth; i++) {
        stack->frames[i] = trace->frames[i];
        describe_frame(saver, &record, &stack->frames[i]);
    }
    stored_names_add(&saver->names, stack, &saver->header, saver->out);
    record.misc = chain_mode(trace->frames[0].kind);
    record.sample = (Sample){
        .ip = trace->frames[0].address,
        .period = sample->period,
        .chain = {(const uint8_t *)saver->chain, (uint32_t)chain_from_stack(stack, saver->chain)},
        .cgroup = trace->cgroup_id,
        .end = trace->end,
    };
    encode_plain_sample(saver->out, &record);
}

static bool save_records(Saver *saver, const Snapshot *snapshot, const Destination *destination,
                         GError **error)
{
    g_autoptr(Writer) writer = writer_new(destination, &saver->header, error);
    if (!writer)
        return false;
    saver->out = writer_buffer(writer);
    encode_bytes(saver->out, snapshot->notices->data, snapshot->notices->len);
    const Event *first = header_event(&saver->header, 0);
    if (header_samples_kernel(&saver->header))
        host_describe_kernel(first, saver->loaded_modules, saver->out);
    for (guint i = 0; i < snapshot->samples->len; i++) {
        save_sample(saver, snapshot_sample(snapshot, i));
        if (!writer_commit(writer, error))
            return false;
    }
    Record loss = {.event = first,
                   .time = saver->header.last_sample_time,
                   .lost = snapshot->tally.lost_samples};
    if (loss.lost)
        encode_lost(saver->out, &loss);
    TABLE_FOREACH(slot, &saver->processes)
        jit_stored_encode(&slot->value.generated, saver->out);
    return writer_finish(writer, error);
}

static void saver_free(Saver *saver)
{
    TABLE_FOREACH(slot, &saver->processes) {
        address_space_clear(&slot->value.space);
        jit_table_clear(&slot->value.generated.dumped);
    }
    processes_clear(&saver->processes);
    address_space_clear(&saver->modules);
    g_array_unref(saver->loaded_modules);
    names_given_clear(&saver->threads);
    names_given_clear(&saver->cgroups);
    stored_names_clear(&saver->names);
    header_clear(&saver->header);
    g_free(saver);
}

bool snapshot_save(const Snapshot *snapshot, const Header *run, const char *path, GError **error)
{
    g_auto(Descriptor) fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    int cause = errno;
    if (fd < 0)
        return error_set_code(error, cause, "cannot create %s: %s; name another file with -o", path,
                              g_strerror(cause));
    Saver *saver = g_new0(Saver, 1);
    saver->loaded_modules = host_modules();
    header_init(&saver->header);
    describe_run(&saver->header, run, snapshot);
    bool saved = save_records(saver, snapshot, &(Destination){.fd = fd, .name = path}, error);
    saver_free(saver);
    if (!saved)
        unlink(path);
    return saved;
}
