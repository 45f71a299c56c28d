#include "object/object.h"

#include "base/error.h"
#include "base/table.h"
#include "object/go_table.h"
#include "object/kernel_image.h"
#include "object/locate.h"
#include "object/plt.h"
#include "object/relocatable.h"
#include "object/source_index.h"
#include "object/symbol_set.h"
#include "object/unwind_table.h"

#include <inttypes.h>

#define DELETED_SUFFIX " (deleted)"

/* All that comes from an object's files. Each part is loaded on first use. */
typedef struct {
    ElfFile *binary;
    ElfFile *debug_file;
    ElfFile *embedded_symbols;
    ElfSymbols *symbols;
    Plt *plt;
    GoTable *go;
    SourceIndex *source;
    UnwindTable *unwind_table;
    uint64_t fingerprint;
    uint64_t kernel_bias;
    bool sought_binary;
    bool sought_debug_file;
    bool sought_source;
    bool sought_go;
} Loaded;

struct Object {
    ObjectStore *store;
    ObjectKey key;
    char *short_name;
    KernelPlace kernel_place; /* Its anchor has a name only in the kernel and modules. */
    int32_t pid;
    bool marked;
    uint64_t expected_fingerprint;
    SymbolSet *symbols;
    SymbolProvider *provider;
    SourceProvider *source_provider;
    CodeProvider *code_provider;
    void *provider_data;
    Loaded loaded;
};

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
    GArray *retired; /* Of Loaded: found to be the wrong files, but callers may point into them. */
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

const Search *object_search(const Object *object)
{
    return &object->store->options.search;
}

const ObjectKey *object_key(const Object *object)
{
    return &object->key;
}

const char *object_short_name(const Object *object)
{
    return object->short_name;
}

static ElfFile *binary_of(Object *object)
{
    Loaded *loaded = &object->loaded;
    if (loaded->sought_binary)
        return loaded->binary;
    loaded->sought_binary = true;
    const ObjectStoreOptions *options = &object->store->options;
    loaded->binary =
        object->kernel_place.anchor_name
            ? kernel_image_locate(&object->key, &object->kernel_place, options,
                                  &loaded->kernel_bias)
            : locate_binary(&object->key, object->expected_fingerprint, object->pid, options);
    /* By the time that the recorder asks, the file may have gone. */
    if (options->live && loaded->binary && !loaded->binary->build_id.size)
        loaded->fingerprint = elf_file_fingerprint(loaded->binary);
    return loaded->binary;
}

static ElfFile *debug_file_of(Object *object)
{
    Loaded *loaded = &object->loaded;
    if (!loaded->sought_debug_file && binary_of(object)) {
        loaded->sought_debug_file = true;
        loaded->debug_file =
            locate_debug_file(loaded->binary, object->key.path, &object->store->options.search);
    }
    return loaded->debug_file;
}

const BuildId *object_build_id(Object *object)
{
    if (object->key.build_id.size || !binary_of(object))
        return &object->key.build_id;
    return &object->loaded.binary->build_id;
}

uint64_t object_fingerprint(Object *object)
{
    if (binary_of(object) && !object->loaded.fingerprint)
        object->loaded.fingerprint = elf_file_fingerprint(object->loaded.binary);
    return object->loaded.fingerprint;
}

void object_expect_fingerprint(Object *object, uint64_t fingerprint)
{
    if (object->key.build_id.size || object->expected_fingerprint == fingerprint)
        return;
    object->expected_fingerprint = fingerprint;
    if (object->loaded.binary) {
        if (object_fingerprint(object) == fingerprint)
            return;
        g_array_append_val(object->store->retired, object->loaded);
    }
    object->loaded = (Loaded){0};
}

const ElfFile *object_file(Object *object)
{
    return binary_of(object);
}

bool object_has_file(Object *object)
{
    return binary_of(object) != NULL;
}

void object_add_symbol(Object *object, const Symbol *symbol)
{
    symbol_set_record(object->symbols, symbol);
}

void object_set_symbol_provider(Object *object, SymbolProvider *provider, void *data)
{
    object->provider = provider;
    object->provider_data = data;
}

void object_set_source_provider(Object *object, SourceProvider *provider)
{
    object->source_provider = provider;
}

void object_set_code_provider(Object *object, CodeProvider *provider)
{
    object->code_provider = provider;
}

void object_set_kernel_place(Object *object, const KernelPlace *place)
{
    object->kernel_place = *place;
}

static bool find_link_address(Object *object, uint64_t offset, uint64_t *link_address)
{
    if (!binary_of(object))
        return false;
    *link_address = offset - object->loaded.kernel_bias;
    return object->kernel_place.anchor_name ||
           elf_file_link_address(object->loaded.binary, offset, link_address);
}

static GoTable *go_table_of(Loaded *loaded)
{
    if (!loaded->sought_go)
        loaded->go = go_table_new(loaded->binary);
    loaded->sought_go = true;
    return loaded->go;
}

static void load_symbols(Object *object)
{
    Loaded *loaded = &object->loaded;
    loaded->embedded_symbols = locate_embedded_symbols(loaded->binary);
    const ElfFile *files[] = {loaded->binary, debug_file_of(object), loaded->embedded_symbols};
    loaded->symbols = elf_symbols_new(files, G_N_ELEMENTS(files));
    loaded->plt = plt_new(loaded->binary, loaded->symbols);
}

static const Symbol *find_file_symbol(Object *object, uint64_t offset)
{
    uint64_t address;
    if (!find_link_address(object, offset, &address))
        return NULL;
    if (!object->loaded.symbols)
        load_symbols(object);

    ElfSymbol found = {0};
    bool stub = plt_find(object->loaded.plt, address, &found);
    const GoTable *go = go_table_of(&object->loaded);
    bool named = stub || (go && go_table_find_symbol(go, address, &found)) ||
                 elf_symbols_find(object->loaded.symbols, address, &found);
    uint64_t start;
    uint64_t end;
    if (!object->kernel_place.anchor_name && (!named || found.doubtful) &&
        unwind_table_function_bounds(object_unwind_table(object), address, &start, &end) &&
        (!named || start > found.start))
        found = (ElfSymbol){.start = start, .end = end};
    else if (!named)
        return NULL;

    g_autofree char *name = found.name ? g_strdup_printf("%.*s%s", (int)strcspn(found.name, "@"),
                                                         found.name, stub ? "@plt" : "")
                                       : g_strdup_printf("<static>@0x%" PRIx64, found.start);
    Symbol symbol = {
        .offset = offset - (address - found.start),
        .size = found.end - found.start,
        .name = name,
        .unnamed = !found.name,
    };
    return symbol_set_intern(object->symbols, &symbol);
}

const Symbol *object_find_symbol(Object *object, uint64_t offset)
{
    const Symbol *recorded = symbol_set_find(object->symbols, offset);
    if (recorded && !recorded->unnamed)
        return recorded;
    const Symbol *from_file = find_file_symbol(object, offset);
    if (from_file && !(from_file->unnamed && recorded))
        return from_file;
    if (recorded)
        return recorded;
    Symbol provided = {0};
    if (object->provider && object->provider(object->provider_data, offset, &provided))
        return symbol_set_intern(object->symbols, &provided);
    return NULL;
}

size_t object_find_source(Object *object, uint64_t offset, bool want_lines,
                          const SourceLevel **levels)
{
    *levels = NULL;
    if (object->source_provider && want_lines) {
        *levels = object->source_provider(object->provider_data, offset);
        return *levels != NULL;
    }
    uint64_t address;
    /* A module's DWARF would have to be relocated first. */
    if (object->key.kind == OBJECT_MODULE || !find_link_address(object, offset, &address))
        return 0;
    Loaded *loaded = &object->loaded;
    GoTable *go = go_table_of(loaded);
    size_t count = go ? go_table_find_source(go, address, want_lines, levels) : 0;
    if (count)
        return count;
    if (!loaded->sought_source) {
        loaded->sought_source = true;
        const Search *search = &object->store->options.search;
        loaded->source = source_index_new(loaded->binary, object->key.path, search);
        if (!loaded->source && debug_file_of(object))
            loaded->source = source_index_new(loaded->debug_file, object->key.path, search);
    }
    return loaded->source ? source_index_find(loaded->source, address, want_lines, levels) : 0;
}

GPtrArray *object_list_functions(Object *object)
{
    GPtrArray *functions = g_ptr_array_new();
    const ElfFile *file = binary_of(object);
    for (size_t i = 0; file && i < file->section_count; i++) {
        const GElf_Shdr *header = &file->sections[i].header;
        if (!(header->sh_flags & SHF_EXECINSTR) || header->sh_size > file->size ||
            (object->key.kind == OBJECT_MODULE && !g_str_equal(file->sections[i].name, ".text")))
            continue;
        uint64_t start = object->kernel_place.anchor_name
                             ? header->sh_addr + object->loaded.kernel_bias
                             : header->sh_offset;
        for (uint64_t offset = start; offset - start < header->sh_size;) {
            const Symbol *symbol = object_find_symbol(object, offset);
            if (symbol)
                g_ptr_array_add(functions, (void *)symbol);
            offset = MAX(offset + 1, symbol ? symbol->offset + symbol->size : 0);
        }
    }
    return functions;
}

/* By ObjectKind. */
static const char *const why_no_code[] = {
    [OBJECT_FILE] = "%s is missing, has changed or holds no code; put back the file that ran, or "
                    "say where it is with --path-map or --symfs",
    [OBJECT_VDSO] = "%s is that of another kernel; annotate on the machine that recorded it",
    [OBJECT_KERNEL] = "the code of %s is not at hand; install the kernel's debug package, or give "
                      "its vmlinux with -k",
    [OBJECT_MODULE] = "the module %s is not at hand; install it, or say where it is with --symfs",
    [OBJECT_ANONYMOUS] = "it was generated at run time, and %s holds only names; have the runtime "
                         "write a jitdump, and keep that file",
};

static const ElfSection *code_section(const Object *object, uint64_t address)
{
    const ElfFile *file = object->loaded.binary;
    if (object->key.kind == OBJECT_MODULE)
        return elf_file_section(file, ".text");
    for (const ElfSection *section = file->sections; section < file->sections + file->section_count;
         section++) {
        if ((section->header.sh_flags & SHF_EXECINSTR) &&
            address - section->header.sh_addr < section->header.sh_size)
            return section;
    }
    return NULL;
}

static bool read_file_code(Object *object, const Symbol *function, Code *code)
{
    if (!find_link_address(object, function->offset, &code->address))
        return false;
    ElfFile *file = object->loaded.binary;
    code->elf_machine = file->header.e_machine;
    code->big_endian = file->header.e_ident[EI_DATA] == ELFDATA2MSB;
    code->section = code_section(object, code->address);
    Cursor rest = file->section_count ? elf_file_contents(file, code->section)
                                      : cursor_make(file->image, file->size, false);
    cursor_bytes(&rest,
                 code->section ? code->address - code->section->header.sh_addr : function->offset);
    code->bytes = rest.at;
    code->size = MIN(function->size, cursor_remaining(&rest));
    return code->size && elf_file_load_part(file, object->key.path,
                                            (uint64_t)(rest.at - file->image), code->size);
}

bool object_read_code(Object *object, const Symbol *function, Arena *arena, Code *code,
                      GError **error)
{
    *code = (Code){0};
    if (object->code_provider
            ? object->code_provider(object->provider_data, function->offset, arena, code)
            : read_file_code(object, function, code))
        return true;
    g_autoptr(GString) why = g_string_new(why_no_code[object->key.kind]);
    g_string_replace(why, "%s", object->key.path, 1);
    return error_set(error, "%s", why->str);
}

const char *object_slot_name(Object *object, uint64_t address)
{
    if (object->kernel_place.anchor_name || !binary_of(object))
        return NULL;
    if (!object->loaded.symbols)
        load_symbols(object);
    return plt_slot_name(object->loaded.plt, address);
}

static Elf *unwind_debug_file(void *object)
{
    ElfFile *file = debug_file_of(object);
    return file ? file->elf : NULL;
}

static void unwind_load_code(void *object, uint64_t offset, uint64_t size)
{
    elf_file_load_part(binary_of(object), object_key(object)->path, offset, size);
}

UnwindTable *object_unwind_table(Object *object)
{
    Loaded *loaded = &object->loaded;
    if (!loaded->unwind_table && binary_of(object)) {
        loaded->unwind_table =
            unwind_table_new(loaded->binary->elf, unwind_debug_file, unwind_load_code, object);
        unwind_table_use_go(loaded->unwind_table, go_table_of(loaded));
    }
    return loaded->unwind_table;
}
