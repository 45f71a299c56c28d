#include "object/object.h"

#include "base/error.h"
#include "object/dwarf_file.h"
#include "object/kernel_image.h"
#include "object/locate.h"
#include "object/object_parts.h"
#include "object/unwind_table.h"

#include <inttypes.h>

const Search *object_search(const Object *object)
{
    return &object->options->search;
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
    const ObjectStoreOptions *options = object->options;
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
            locate_debug_file(loaded->binary, object->key.path, &object->options->search);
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
        object_store_retire(object->store, &object->loaded);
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

/* Of the files that have been found so far. */
static void open_source(Object *object)
{
    Loaded *loaded = &object->loaded;
    const Search *search = &object->options->search;
    if (!loaded->sought_source)
        loaded->source = source_index_new(loaded->binary, object->key.path, search);
    loaded->sought_source = true;
    if (!loaded->source && loaded->debug_file && !loaded->sought_debug_source) {
        loaded->sought_debug_source = true;
        loaded->source = source_index_new(loaded->debug_file, object->key.path, search);
    }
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
    open_source(object);
    if (!loaded->source && debug_file_of(object))
        open_source(object);
    return loaded->source ? source_index_find(loaded->source, address, want_lines, levels) : 0;
}

ObjectChores object_plan_chores(Object *object, uint64_t offset, bool want_source)
{
    Loaded *loaded = &object->loaded;
    const Symbol *recorded = symbol_set_find(object->symbols, offset);
    ObjectChores chores = {
        .object = object,
        .symbols = !loaded->symbols && (!recorded || recorded->unnamed),
        .source = want_source && !loaded->sought_source && object->key.kind != OBJECT_MODULE,
    };
    uint64_t address;
    if (!(chores.symbols || chores.source) || !find_link_address(object, offset, &address))
        return (ObjectChores){0};
    chores.source &= !go_table_of(loaded);
    if (chores.symbols || (chores.source && !dwarf_file_is_in(loaded->binary)))
        debug_file_of(object);
    chores.size = loaded->binary->size + (loaded->debug_file ? loaded->debug_file->size : 0);
    return chores;
}

void object_do_chores(const ObjectChores *chores)
{
    if (chores->symbols)
        load_symbols(chores->object);
    if (chores->source)
        open_source(chores->object);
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

static bool read_file_code(Object *object, const Symbol *function, Code *code)
{
    if (!find_link_address(object, function->offset, &code->address))
        return false;
    ElfFile *file = object->loaded.binary;
    code->elf_machine = file->header.e_machine;
    code->big_endian = file->header.e_ident[EI_DATA] == ELFDATA2MSB;
    code->section = object->key.kind == OBJECT_MODULE
                        ? elf_file_section(file, ".text")
                        : elf_file_section_at(file, code->address, SHF_EXECINSTR);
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
