#include "target/jit.h"

#include "target/jit_state.h"
#include "target/jit_stored.h"
#include "target/tasks.h"

Jit *jit_new(const Header *header, ObjectStore *store, const ObjectStoreOptions *options)
{
    Jit *jit = g_new(Jit, 1);
    *jit = (Jit){.header = header, .store = store, .options = *options};
    return jit;
}

static void sweep_programs(Jit *jit, const ProcessTable *processes)
{
    Programs kept = {0};
    TABLE_FOREACH(slot, &jit->programs) {
        if (!process_table_find(processes, slot->key))
            continue;
        programs_insert(&kept, slot->key, NULL)->value = slot->value;
        if (slot->value.image)
            object_mark(slot->value.image->object);
    }
    programs_clear(&jit->programs);
    jit->programs = kept;
}

void jit_sweep(Jit *jit, const Tasks *tasks)
{
    sweep_programs(jit, &tasks->processes);
    raw_files_clear(&jit->raw_files);
    TABLE_FOREACH(slot, &jit->images) {
        for (const JitImage *image = slot->value;
             image->parent && object_is_marked(image->object) &&
             !object_is_marked(image->parent->object);
             image = image->parent)
            object_mark(image->parent->object);
    }
    Images kept = {0};
    TABLE_FOREACH(slot, &jit->images) {
        if (object_is_marked(slot->value->object))
            images_insert(&kept, slot->key, NULL)->value = slot->value;
        else
            jit_image_free(slot->value);
    }
    images_clear(&jit->images);
    jit->images = kept;
}

void jit_prune(Jit *jit, const Tasks *tasks)
{
    if (jit->programs.count < 2 * (MAX(jit->programs_kept, tasks->processes.count) + 1))
        return;
    Programs kept = {0};
    TABLE_FOREACH(slot, &jit->programs) {
        if (slot->value.image || process_table_find(&tasks->processes, slot->key))
            programs_insert(&kept, slot->key, NULL)->value = slot->value;
    }
    programs_clear(&jit->programs);
    jit->programs = kept;
    jit->programs_kept = kept.count;
}

void jit_free(Jit *jit)
{
    TABLE_FOREACH(slot, &jit->images)
        jit_image_free(slot->value);
    programs_clear(&jit->programs);
    images_clear(&jit->images);
    raw_files_clear(&jit->raw_files);
    arena_clear(&jit->arena);
    g_free(jit);
}

void jit_set_recording(Jit *jit, const char *path)
{
    if (!g_str_equal(path, "-") && g_file_test(path, G_FILE_TEST_IS_REGULAR))
        jit->recording = arena_string(&jit->arena, path);
}

JitImage *jit_image_at(Jit *jit, int32_t pid, uint64_t first_time)
{
    ImagesSlot *slot = images_insert(&jit->images, (Pair){(uint64_t)pid, first_time}, NULL);
    if (!slot->value)
        slot->value = jit_image_new(jit, pid, first_time);
    return slot->value;
}

JitImage *jit_image(Jit *jit, int32_t pid)
{
    const Program *program = programs_find(&jit->programs, pid);
    return program ? program->image : NULL;
}

static JitImage *need_image(Jit *jit, const Record *record)
{
    Program *program = &programs_insert(&jit->programs, record->pid, NULL)->value;
    if (!program->image) {
        program->image = jit_image_at(jit, record->pid, record->time);
        program->image->born = program->born;
    }
    return program->image;
}

static void start_program(Jit *jit, const Record *record, JitImage *parent)
{
    Program *program = &programs_insert(&jit->programs, record->pid, NULL)->value;
    if (program->image)
        program->image->replaced = record->time;
    *program = (Program){.born = record->time};
    if (parent)
        need_image(jit, record)->parent = parent;
}

/* A runtime maps its jitdump for execution, so that recordings say where it is. */
static void take_marker(Jit *jit, const Record *record)
{
    const char *name = strrchr(record->map.path, '/');
    if (name && g_str_has_prefix(name, "/jit-") && g_str_has_suffix(name, ".dump"))
        jit_image_set_dump(need_image(jit, record), record->map.path);
}

void jit_apply(Jit *jit, const Record *record)
{
    if (record->type == PERF_RECORD_MMAP || record->type == PERF_RECORD_MMAP2) {
        take_marker(jit, record);
    } else if (record->type == PERF_RECORD_COMM && (record->misc & PERF_RECORD_MISC_COMM_EXEC)) {
        start_program(jit, record, NULL);
    } else if (record->type == PERF_RECORD_FORK && record->pid != record->task.parent_pid) {
        bool made_up = record->misc & PERF_RECORD_MISC_FORK_EXEC;
        start_program(jit, record, made_up ? NULL : jit_image(jit, record->task.parent_pid));
    } else if (record->type == PERF_RECORD_EXIT && record->pid == record->tid) {
        JitImage *image = jit_image(jit, record->pid);
        if (image)
            image->exited = true;
    } else if (record->type == RECORD_EVENT_TYPE && !jit->recording) {
        jit_stored_take(jit, record);
    }
}

static bool is_anonymous(const char *path)
{
    static const char *const prefixes[] = {
        "//anon", "/dev/zero", "/anon_hugepage", "/SYSV", "[stack", "[heap]", "[anon",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++) {
        if (g_str_has_prefix(path, prefixes[i]))
            return true;
    }
    return false;
}

/* sonde's recorder decides this while the file is there, and writes such a map as anonymous. */
static bool is_code_in_file(Jit *jit, const Record *record, const ObjectKey *key)
{
    if (key->build_id.size || (jit->header->run.version && !jit->options.live))
        return false;
    if (g_str_has_prefix(key->path, "/memfd:") ||
        (g_str_has_prefix(key->path, "/dev/shm/") && g_str_has_suffix(key->path, " (deleted)")))
        return !object_has_file(object_store_get(jit->store, key, record->pid));
    if (g_str_has_suffix(key->path, ".dump"))
        return false;
    bool added;
    RawFilesSlot *slot =
        raw_files_insert(&jit->raw_files, (Pair){hash_string(key->path), key->file.inode}, &added);
    if (added)
        slot->value = jit_is_raw_code(key->path, &key->file);
    return slot->value;
}

Object *jit_claim(Jit *jit, const Record *record, const ObjectKey *key)
{
    bool generated = is_anonymous(key->path) || is_code_in_file(jit, record, key);
    return generated ? need_image(jit, record)->object : NULL;
}
