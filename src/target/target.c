#include "target/target.h"

#include "core/cpu.h"
#include "perfdata/extension.h"
#include "target/cgroups.h"
#include "target/replaced.h"
#include "target/tasks.h"

TABLE_DEFINE(PathIds, path_ids, const char *, BuildId, hash_string, TABLE_SAME_STRING)

struct Target {
    const Header *header;
    ObjectStore *store;
    Kernel *kernel;
    Jit *jit;
    Tasks tasks;
    Cgroups cgroups;
    Search search;
    PathIds build_ids;
    uint32_t build_ids_taken;  /* Of the header's, which grow as a pipe is read. */
    GPtrArray *stored_objects; /* Of Object, by the index that the recording gives them. */
};

Target *target_new(const Header *header, const ObjectStoreOptions *options)
{
    Target *target = g_new0(Target, 1);
    target->header = header;
    target->search = options->search;
    target->store = object_store_new(options);
    target->kernel = kernel_new(header, target->store, options);
    target->jit = jit_new(header, target->store, options);
    target->stored_objects = g_ptr_array_new();
    tasks_init(&target->tasks);
    return target;
}

void target_free(Target *target)
{
    tasks_clear(&target->tasks);
    cgroups_clear(&target->cgroups);
    path_ids_clear(&target->build_ids);
    g_ptr_array_unref(target->stored_objects);
    object_store_free(target->store);
    jit_free(target->jit);
    kernel_free(target->kernel);
    g_free(target);
}

/* From the header's table. Two ids for one path mean that the file was replaced: neither is used.
 */
static BuildId listed_build_id(Target *target, const char *path)
{
    const GArray *entries = target->header->build_ids;
    for (; target->build_ids_taken < entries->len; target->build_ids_taken++) {
        const BuildIdEntry *entry = &g_array_index(entries, BuildIdEntry, target->build_ids_taken);
        if (entry->mode == PERF_RECORD_MISC_GUEST_KERNEL ||
            entry->mode == PERF_RECORD_MISC_GUEST_USER)
            continue;
        bool added;
        BuildId *id = &path_ids_insert(&target->build_ids, entry->path, &added)->value;
        *id = added || build_id_equal(id, &entry->id) ? entry->id : (BuildId){0};
    }
    /* sonde's own map records have every id that there is. */
    const BuildId *id =
        target->header->run.version ? NULL : path_ids_find(&target->build_ids, path);
    return id ? *id : (BuildId){0};
}

static bool is_narrow_vdso(const Target *target, const MapRecord *map)
{
    const Cpu *cpu = target->header->arch ? cpu_find(target->header->arch) : NULL;
    return cpu && cpu->word_size == 8 && map->start <= UINT32_MAX;
}

static void map_for_process(Target *target, const Record *record, const MapRecord *map)
{
    ObjectKey key = {.path = map->path, .build_id = map->build_id, .file = map->file};
    Mapping mapping = {
        .start = map->start,
        .end = map_record_end(map),
        .offset = map->offset,
    };
    if (g_str_equal(map->path, "[vdso]")) {
        key.kind = OBJECT_VDSO;
        key.path = is_narrow_vdso(target, map) ? "[vdso32]" : "[vdso]";
        mapping.offset = 0;
    }
    if (key.build_id.size == 0)
        key.build_id = listed_build_id(target, key.path);
    mapping.object = jit_claim(target->jit, record, &key);
    if (mapping.object) {
        mapping.offset = map->start;
    } else {
        if (!map->build_id.size && !target->header->run.version)
            replaced_check(target->header, &target->search, record, &key);
        mapping.object = object_store_get(target->store, &key, record->pid);
    }
    Thread *thread = tasks_thread(&target->tasks, record->pid, record->tid);
    address_space_map(&thread->process->space, &mapping);
}

static void apply_map(Target *target, const Record *record)
{
    MapRecord map = record->map;
    uint16_t mode = record_mode(record);
    if (mode == PERF_RECORD_MISC_KERNEL) {
        bool is_kernel = g_str_has_prefix(map.path, KERNEL_PATH);
        if (map.build_id.size == 0)
            map.build_id = listed_build_id(target, is_kernel ? KERNEL_PATH : map.path);
        kernel_map(target->kernel, &map);
    } else if (map.executable && mode != PERF_RECORD_MISC_GUEST_KERNEL &&
               mode != PERF_RECORD_MISC_GUEST_USER) {
        map_for_process(target, record, &map);
    }
}

static void apply_comm(Target *target, const Record *record)
{
    Thread *thread = tasks_thread(&target->tasks, record->pid, record->tid);
    tasks_rename(&target->tasks, thread, record->comm);
    if (record->misc & PERF_RECORD_MISC_COMM_EXEC)
        address_space_clear(&thread->process->space);
}

static void apply_fork(Target *target, const Record *record)
{
    const TaskRecord *task = &record->task;
    const Thread *parent = tasks_thread(&target->tasks, task->parent_pid, task->parent_tid);
    bool new_process = record->pid != task->parent_pid;
    Thread *child = tasks_fork(&target->tasks, parent, record->pid, record->tid);
    /* A recorder made this record up for a process that was already running. */
    if (new_process && (record->misc & PERF_RECORD_MISC_FORK_EXEC))
        address_space_clear(&child->process->space);
}

static void apply_stored_object(Target *target, Cursor payload)
{
    StoredObject stored;
    if (!extension_decode_object(payload, &stored) || stored.index != target->stored_objects->len ||
        stored.kind > OBJECT_ANONYMOUS)
        return;
    ObjectKey key = {stored.kind, stored.path, stored.build_id, stored.file};
    Object *object = object_store_get(target->store, &key, -1);
    if (stored.fingerprint)
        object_expect_fingerprint(object, stored.fingerprint);
    g_ptr_array_add(target->stored_objects, object);
}

static void apply_stored_symbol(Target *target, Cursor payload)
{
    StoredSymbol stored;
    if (!extension_decode_symbol(payload, &stored) ||
        stored.object_index >= target->stored_objects->len)
        return;
    Symbol symbol = {
        .offset = stored.offset,
        .size = stored.size,
        .name = stored.name,
        .unnamed = stored.unnamed,
    };
    object_add_symbol(g_ptr_array_index(target->stored_objects, stored.object_index), &symbol);
}

static void apply_extension(Target *target, const Record *record)
{
    Extension extension = extension_open(record->payload);
    if (extension.kind == EXTENSION_OBJECT)
        apply_stored_object(target, extension.payload);
    else if (extension.kind == EXTENSION_SYMBOL)
        apply_stored_symbol(target, extension.payload);
}

static void apply_exit(Target *target, const Record *record)
{
    tasks_exit(&target->tasks, record->tid);
    jit_prune(target->jit, &target->tasks);
}

static void apply_kernel_symbol(Target *target, const Record *record)
{
    kernel_apply_symbol(target->kernel, &record->kernel_symbol);
}

static void apply_cgroup(Target *target, const Record *record)
{
    cgroups_apply(&target->cgroups, record);
}

static void (*const appliers[])(Target *target, const Record *record) = {
    [PERF_RECORD_MMAP] = apply_map,
    [PERF_RECORD_MMAP2] = apply_map,
    [PERF_RECORD_COMM] = apply_comm,
    [PERF_RECORD_FORK] = apply_fork,
    [PERF_RECORD_EXIT] = apply_exit,
    [RECORD_EVENT_TYPE] = apply_extension,
    [PERF_RECORD_KSYMBOL] = apply_kernel_symbol,
    [PERF_RECORD_CGROUP] = apply_cgroup,
};

void target_apply(Target *target, const Record *record)
{
    jit_apply(target->jit, record);
    if (record->type < G_N_ELEMENTS(appliers) && appliers[record->type])
        appliers[record->type](target, record);
}

ThreadView target_thread(Target *target, int32_t pid, int32_t tid)
{
    Thread *thread = tasks_thread(&target->tasks, pid, tid);
    return (ThreadView){thread->comm, &thread->process->space};
}

const char *target_cgroup(const Target *target, uint64_t id)
{
    return cgroups_path(&target->cgroups, id);
}

void target_sweep(Target *target)
{
    tasks_sweep(&target->tasks);
    cgroups_sweep(&target->cgroups);
    kernel_mark_objects(target->kernel);
    jit_sweep(target->jit, &target->tasks);
    object_store_sweep(target->store);
}

bool target_knows_thread(const Target *target, int32_t tid)
{
    return thread_table_find(&target->tasks.threads, tid) != NULL;
}

Jit *target_jit(Target *target)
{
    return target->jit;
}

Kernel *target_kernel(Target *target)
{
    return target->kernel;
}
