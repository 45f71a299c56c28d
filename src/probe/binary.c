#include "probe/binary.h"

#include "base/error.h"
#include "object/compressed_elf.h"
#include "object/dwarf_file.h"
#include "object/elf_symbols.h"
#include "object/locate.h"
#include "object/relocatable.h"
#include "probe/inspector.h"
#include "probe/kernel_files.h"
#include "probe/units.h"
#include "stream/host.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/utsname.h>
#include <unistd.h>

/* All but the DWARF is loaded on first use. */
struct BinaryState {
    Inspector *inspector;
    ElfFile *debug_file;
    ElfFile *embedded_symbols;
    DwarfFile *dwarf;
    GArray *symbols[2];      /* By SymbolsKind. */
    GHashTable *repeated[2]; /* From a name to NULL, unless several symbols have it. */
    GStringChunk *names;
    KernelListing *listing;
    uint64_t text_start; /* The address of the kernel's _text. */
};

static Binary *binary_new(BinaryKind kind, const Search *search)
{
    Binary *binary = g_new(Binary, 1);
    *binary = (Binary){.kind = kind, .search = search, .state = g_new0(BinaryState, 1)};
    binary->state->names = g_string_chunk_new(4096);
    return binary;
}

void binary_free(Binary *binary)
{
    BinaryState *state = binary->state;
    g_clear_pointer(&binary->units, units_free);
    g_clear_pointer(&binary->state->inspector, inspector_free);
    for (size_t i = 0; i < G_N_ELEMENTS(state->symbols); i++) {
        g_clear_pointer(&state->symbols[i], g_array_unref);
        g_clear_pointer(&state->repeated[i], g_hash_table_unref);
    }
    g_clear_pointer(&state->listing, kernel_listing_free);
    g_clear_pointer(&state->dwarf, dwarf_file_free);
    g_clear_pointer(&state->embedded_symbols, elf_file_free);
    g_clear_pointer(&state->debug_file, elf_file_free);
    g_clear_pointer(&binary->file, elf_file_free);
    g_string_chunk_free(state->names);
    g_free(state);
    g_free(binary->path);
    g_free(binary->module);
    g_free(binary);
}

static bool open_dwarf(Binary *binary, ElfFile *file)
{
    DwarfFile *dwarf = file ? dwarf_file_open(file, binary->path, binary->search) : NULL;
    if (dwarf && !(dwarf_file_load_lines(dwarf) && dwarf_file_load_locations(dwarf)))
        g_clear_pointer(&dwarf, dwarf_file_free);
    if (!dwarf)
        return false;
    binary->state->dwarf = dwarf;
    binary->dwarf = dwarf_file_dwarf(dwarf);
    binary->dwarf_holder = file;
    return true;
}

/* Once it has its file. */
static Binary *load(Binary *binary)
{
    ElfFile *file = binary->file;
    binary->cpu = cpu_find_elf(file->header.e_machine, file->word_size);
    relocatable_lay_out(file);
    if (open_dwarf(binary, file))
        return binary;
    ElfFile *debug = binary->kind == BINARY_MODULE
                         ? kernel_files_find_module_debug(file, binary->path, binary->search)
                         : locate_debug_file(file, binary->path, binary->search);
    binary->state->debug_file = debug;
    if (debug)
        relocatable_lay_out_like(debug, file);
    open_dwarf(binary, debug);
    return binary;
}

/* A link in procfs may lead to a file that has been replaced, or is in another mount namespace. */
static char *resolve_path(const char *path)
{
    g_autofree char *real = realpath(path, NULL);
    struct stat given;
    struct stat found;
    if (!g_str_has_prefix(path, "/proc/") || stat(path, &given) != 0)
        return g_steal_pointer(&real);
    bool is_same = real && stat(real, &found) == 0 && found.st_dev == given.st_dev &&
                   found.st_ino == given.st_ino;
    return g_strdup(is_same ? real : path);
}

static bool open_file(Binary *binary, const char *path, const char *expected, GError **error)
{
    g_autofree char *real = resolve_path(path);
    if (!real || access(real, R_OK) != 0)
        return error_set(error, "cannot read %s: %s", path, g_strerror(errno));
    binary->path = g_steal_pointer(&real);
    binary->file = binary->kind == BINARY_USER ? elf_file_open(binary->path, ELF_ACCESS_MAP)
                                               : compressed_elf_open(binary->path);
    unsigned type = binary->file ? binary->file->header.e_type : ET_NONE;
    bool fits = binary->kind == BINARY_MODULE ? type == ET_REL : type == ET_EXEC || type == ET_DYN;
    return fits || error_set(error, "%s is not %s", path, expected);
}

Binary *binary_open_program(const char *path, const Search *search, GError **error)
{
    g_autoptr(Binary) binary = binary_new(BINARY_USER, search);
    if (!open_file(binary, path, "a linked ELF program or library", error))
        return NULL;
    return load(g_steal_pointer(&binary));
}

const KernelListing *binary_listing(Binary *binary)
{
    if (!binary->state->listing)
        binary->state->listing = kernel_listing_load(binary->search->kallsyms);
    return binary->state->listing;
}

static bool find_kernel(Binary *binary, GError **error)
{
    const char *named = binary->search->vmlinux;
    if (named)
        return open_file(binary, named, "an uncompressed vmlinux", error);
    binary->file = kernel_files_find_vmlinux(binary->search);
    if (binary->file)
        binary->path = g_strdup(binary->file->path ? binary->file->path : "/boot/vmlinux");
    if (binary->file || binary_functions(binary)->len)
        return true;
    const GError *trouble = binary_listing(binary)->trouble;
    return error_set(error, "%s; give the kernel's vmlinux with -k",
                     trouble ? trouble->message : "kallsyms lists no functions");
}

static bool find_module(Binary *binary, const char *module, GError **error)
{
    if (strchr(module, '/') || strstr(module, ".ko")) {
        if (!open_file(binary, module, "a kernel module", error))
            return false;
        binary->module = kernel_files_module_name(binary->file, module);
        return true;
    }
    binary->module = g_strdelimit(g_strdup(module), "-", '_');
    binary->file = kernel_files_find_module(binary->module, binary->search, &binary->path);
    return binary->file || binary_functions(binary)->len ||
           error_set(error, "no module named %s is loaded or installed; give -m its path", module);
}

Binary *binary_open_kernel(const char *module, const Search *search, GError **error)
{
    g_autoptr(Binary) binary = binary_new(module ? BINARY_MODULE : BINARY_KERNEL, search);
    if (!(module ? find_module(binary, module, error) : find_kernel(binary, error)))
        return NULL;
    if (binary->file)
        return load(g_steal_pointer(&binary));
    struct utsname host;
    uname(&host);
    binary->cpu = cpu_find(host.machine);
    return g_steal_pointer(&binary);
}

bool binary_check_running(const Binary *binary, GError **error)
{
    if (binary->kind == BINARY_USER || !binary->file)
        return true;
    BuildId running =
        binary->module ? host_module_build_id(binary->module) : host_kernel_build_id();
    if (!running.size || build_id_equal(&running, &binary->file->build_id))
        return true;
    return error_set(error,
                     "%s is not the %s, so its addresses would be wrong; use the file whose "
                     "build id is %s",
                     binary->path, binary->module ? "module that is loaded" : "running kernel",
                     build_id_text(&running).text);
}

static void add_listed(Binary *binary, GArray *symbols, SymbolsKind kind)
{
    const GArray *listed = binary_listing(binary)->symbols;
    for (guint i = 0; i < listed->len; i++) {
        const ListedSymbol *entry = &g_array_index(listed, ListedSymbol, i);
        if (entry->is_code == (kind == SYMBOLS_CODE) && !g_strcmp0(entry->module, binary->module))
            g_array_append_val(symbols, entry->symbol);
    }
}

static const GArray *symbols_of(Binary *binary, SymbolsKind kind)
{
    BinaryState *state = binary->state;
    if (state->symbols[kind])
        return state->symbols[kind];
    GArray *symbols = state->symbols[kind] = g_array_new(FALSE, FALSE, sizeof(BinarySymbol));
    if (!binary->file)
        add_listed(binary, symbols, kind);
    else if (!state->embedded_symbols)
        state->embedded_symbols = locate_embedded_symbols(binary->file);
    const ElfFile *files[] = {binary->file, state->debug_file, state->embedded_symbols};
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        if (files[i])
            symbols_add_elf(symbols, files[i], kind, state->names);
    }
    if (binary->kind == BINARY_USER && kind == SYMBOLS_CODE &&
        !elf_file_section_of_type(binary->file, SHT_SYMTAB) && !state->debug_file)
        symbols_add_go(symbols, binary->file, state->names);
    symbols_sort(symbols);
    return symbols;
}

const GArray *binary_functions(Binary *binary)
{
    return symbols_of(binary, SYMBOLS_CODE);
}

const BinarySymbol *binary_function_at(Binary *binary, uint64_t address)
{
    return symbols_find(binary_functions(binary), address);
}

static const ElfSection *section_at(const ElfFile *file, uint64_t address)
{
    return file ? elf_file_section_at(file, address, SHF_ALLOC) : NULL;
}

static char *spell_in_program(const Binary *binary, uint64_t address, GError **error)
{
    uint64_t offset = elf_file_offset(binary->file, address, PF_X);
    if (offset)
        return g_strdup_printf("%s:0x%" PRIx64, binary->path, offset);
    error_format(error, 0, "%s holds no code at 0x%" PRIx64 "; probe the file that is run",
                 binary->path, address);
    return NULL;
}

static void count_name(GHashTable *repeated, const char *name)
{
    g_hash_table_insert(repeated, (char *)name,
                        g_hash_table_contains(repeated, name) ? (char *)name : NULL);
}

/* Whether the kernel could take the name for another symbol. */
static bool is_ambiguous(Binary *binary, const char *name, SymbolsKind kind)
{
    GHashTable **repeated = &binary->state->repeated[kind];
    if (*repeated)
        return g_hash_table_lookup(*repeated, name) != NULL;
    *repeated = g_hash_table_new(g_str_hash, g_str_equal);
    const GArray *own = symbols_of(binary, kind);
    for (guint i = 0; i < own->len; i++)
        count_name(*repeated, g_array_index(own, BinarySymbol, i).name);
    /* Only code can be qualified with its module. */
    const GArray *all =
        binary->module && kind == SYMBOLS_CODE ? NULL : binary_listing(binary)->symbols;
    for (guint i = 0; all && i < all->len; i++) {
        const ListedSymbol *entry = &g_array_index(all, ListedSymbol, i);
        if (g_strcmp0(entry->module, binary->module) != 0 ||
            (!binary->file && entry->is_code != (kind == SYMBOLS_CODE)))
            count_name(*repeated, entry->symbol.name);
    }
    return g_hash_table_lookup(*repeated, name) != NULL;
}

/* "NAME+OFFSET". The kernel takes the first symbol of a name, so where there are several, the
 * offset counts from an earlier neighbour whose name is its own. */
static char *spell_by_symbol(Binary *binary, uint64_t address, SymbolsKind kind, GError **error)
{
    const GArray *symbols = symbols_of(binary, kind);
    const BinarySymbol *own = symbols_find(symbols, address);
    if (!own) {
        error_format(error, 0, "no symbol covers 0x%" PRIx64 ", so the kernel cannot be told of it",
                     address);
        return NULL;
    }
    bool knows_distances = binary->file || !binary_listing(binary)->is_hidden;
    const ElfSection *section = section_at(binary->file, address);
    for (gssize i = own - (const BinarySymbol *)symbols->data; i >= 0; i--) {
        const BinarySymbol *base = &g_array_index(symbols, BinarySymbol, i);
        if (base != own && (!knows_distances || section_at(binary->file, base->address) != section))
            break;
        if (!is_ambiguous(binary, base->name, kind))
            return g_strdup_printf("%s+%" PRIu64, base->name, address - base->address);
    }
    error_format(error, 0, "the kernel has several symbols named %s, and cannot be told which%s",
                 own->name, knows_distances ? "" : "; run as root, or give its vmlinux with -k");
    return NULL;
}

/* An offset from _text holds wherever address randomisation has put the kernel. */
static char *spell_in_vmlinux(Binary *binary, uint64_t address, GError **error)
{
    uint64_t *start = &binary->state->text_start;
    const ElfSection *section = section_at(binary->file, address);
    const char *name = section ? section->name : "";
    if (!*start && !elf_symbols_value_of(binary->file, "_text", start))
        error_format(error, 0, "%s has no symbol _text; give -k an unstripped vmlinux",
                     binary->path);
    else if (g_str_has_prefix(name, ".init") || g_str_has_prefix(name, ".exit"))
        error_format(error, ENOENT, "it lies in %s, which the kernel discards after booting", name);
    else if (address < *start || strstr(name, "percpu"))
        error_format(error, 0, "it has no fixed address in the kernel; each CPU may have its own");
    else
        return g_strdup_printf("_text+%" PRIu64, address - *start);
    return NULL;
}

static char *spell_in_kernel(Binary *binary, uint64_t address, SymbolsKind kind, GError **error)
{
    if (binary->kind != BINARY_KERNEL || !binary->file)
        return spell_by_symbol(binary, address, kind, error);
    g_autofree char *from_text = spell_in_vmlinux(binary, address, error);
    /* A name reads better, but the kernel may know only those of its functions. */
    const BinarySymbol *own =
        from_text && kind == SYMBOLS_CODE ? binary_function_at(binary, address) : NULL;
    return own && !is_ambiguous(binary, own->name, kind)
               ? spell_by_symbol(binary, address, kind, error)
               : g_steal_pointer(&from_text);
}

char *binary_spell_code(Binary *binary, uint64_t address, GError **error)
{
    if (binary->kind == BINARY_USER)
        return spell_in_program(binary, address, error);
    g_autofree char *place = spell_in_kernel(binary, address, SYMBOLS_CODE, error);
    return place && binary->module ? g_strconcat(binary->module, ":", place, NULL)
                                   : g_steal_pointer(&place);
}

char *binary_spell_data(Binary *binary, uint64_t address, GError **error)
{
    g_autofree char *place = spell_in_kernel(binary, address, SYMBOLS_DATA, error);
    return place ? g_strconcat("@", place, NULL) : NULL;
}

Inspector *binary_inspector(Binary *binary)
{
    if (!binary->state->inspector)
        binary->state->inspector = inspector_new(binary);
    return binary->state->inspector;
}
