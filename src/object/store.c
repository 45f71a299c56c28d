/* Knows each object by its key, and owns it. */
#include "base/table.h"
#include "object/object_parts.h"
#include "object/relocatable.h"
#include "object/unwind_table.h"

#define DELETED_SUFFIX " (deleted)"

static inline uint64_t hash_key(const ObjectKey *key)
{
    uint64_t identity =
        key->build_id.size ? hash_bytes(key->build_id.bytes, BUILD_ID_MAX_SIZE) : key->file.inode;
    return hash_pair(hash_string(key->path), identity);
}

/* The path counts even beside a build id, so that each is reported under the name it ran as. */
static inline bool same_key(const ObjectKey *a, const ObjectKey *b)
{
    if (a->kind != b->kind || !a->build_id.size != !b->build_id.size ||
        strcmp(a->path, b->path) != 0)
        return false;
    return a->build_id.size ? build_id_equal(&a->build_id, &b->build_id)
                            : memcmp(&a->file, &b->file, sizeof a->file) == 0;
}

TABLE_DEFINE(ObjectTable, object_table, const ObjectKey *, Object *, hash_key, same_key)

struct ObjectStore {
    ObjectStoreOptions options;
    ObjectTable objects;
    GArray *retired; /* Of Loaded. */
};

static void loaded_clear(void *data)
{
    Loaded *loaded = data;
    g_clear_pointer(&loaded->unwind_table, unwind_table_free);
    g_clear_pointer(&loaded->source, source_index_free);
    g_clear_pointer(&loaded->go, go_table_free);
    g_clear_pointer(&loaded->plt, plt_free);
    g_clear_pointer(&loaded->symbols, elf_symbols_free);
    g_clear_pointer(&loaded->embedded_symbols, elf_file_free);
    g_clear_pointer(&loaded->debug_file, elf_file_free);
    g_clear_pointer(&loaded->binary, elf_file_free);
}

ObjectStore *object_store_new(const ObjectStoreOptions *options)
{
    ObjectStore *store = g_new0(ObjectStore, 1);
    store->options = *options;
    store->retired = g_array_new(false, false, sizeof(Loaded));
    g_array_set_clear_func(store->retired, loaded_clear);
    return store;
}

static void object_free(Object *object)
{
    loaded_clear(&object->loaded);
    symbol_set_free(object->symbols);
    g_free((char *)object->key.path);
    g_free(object->short_name);
    g_free(object);
}

void object_mark(Object *object)
{
    if (object)
        object->marked = true;
}

bool object_is_marked(const Object *object)
{
    return object->marked;
}

void object_store_sweep(ObjectStore *store)
{
    ObjectTable kept = {0};
    TABLE_FOREACH(slot, &store->objects) {
        if (slot->value->marked) {
            slot->value->marked = false;
            object_table_insert(&kept, slot->key, NULL)->value = slot->value;
        } else {
            object_free(slot->value);
        }
    }
    object_table_clear(&store->objects);
    store->objects = kept;
}

void object_store_free(ObjectStore *store)
{
    TABLE_FOREACH(slot, &store->objects)
        object_free(slot->value);
    object_table_clear(&store->objects);
    g_array_unref(store->retired);
    g_free(store);
}

static char *shorten(const ObjectKey *key)
{
    const char *path = key->path;
    const char *slash = path[0] == '[' || g_str_has_prefix(path, "//") ? NULL : strrchr(path, '/');
    const char *name = slash && slash[1] ? slash + 1 : path;
    if (key->kind == OBJECT_ANONYMOUS && g_str_has_prefix(name, "perf-"))
        return g_strdup_printf("[JIT] tid %ld", strtol(name + strlen("perf-"), NULL, 10));
    const char *suffix = key->kind == OBJECT_MODULE ? strstr(name, ".ko") : NULL;
    if (!suffix)
        return g_strdup(name);
    return g_strdelimit(g_strdup_printf("[%.*s]", (int)(suffix - name), name), "-", '_');
}

size_t object_path_length(const char *path)
{
    return strlen(path) - (g_str_has_suffix(path, DELETED_SUFFIX) ? strlen(DELETED_SUFFIX) : 0);
}

Object *object_store_get(ObjectStore *store, const ObjectKey *key, int32_t pid)
{
    ObjectKey wanted = *key;
    g_autofree char *undeleted = NULL;
    if (g_str_has_suffix(key->path, DELETED_SUFFIX))
        wanted.path = undeleted = g_strndup(key->path, object_path_length(key->path));

    bool added;
    ObjectTableSlot *slot = object_table_insert(&store->objects, &wanted, &added);
    if (added) {
        wanted.path = g_strdup(wanted.path);
        slot->value = g_new(Object, 1);
        *slot->value = (Object){.store = store,
                                .options = &store->options,
                                .key = wanted,
                                .short_name = shorten(&wanted),
                                .symbols = symbol_set_new()};
        slot->key = &slot->value->key;
    }
    Object *object = slot->value;
    if (pid > 0 && pid != object->pid) {
        /* The latest process is the likeliest to be alive, and may reach what others could not. */
        object->pid = pid;
        if (store->options.live && !object->loaded.binary)
            object->loaded.sought_binary = false;
    }
    return object;
}

Object *object_store_open(ObjectStore *store, const char *path)
{
    ElfFile *file = elf_file_open(path, ELF_ACCESS_MAP);
    if (!file)
        return NULL;
    relocatable_lay_out(file);
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    Object *object =
        object_store_get(store, &(ObjectKey){OBJECT_FILE, absolute, file->build_id}, 0);
    loaded_clear(&object->loaded);
    object->loaded = (Loaded){.binary = file, .sought_binary = true};
    return object;
}

void object_store_retire(ObjectStore *store, const Loaded *loaded)
{
    g_array_append_vals(store->retired, loaded, 1);
}
