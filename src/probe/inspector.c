#include "probe/inspector.h"

#include "base/table.h"
#include "object/frame_section.h"
#include "probe/units.h"

typedef struct {
    uint64_t address; /* Of the variable, or of the slot that holds its address. */
    PieceKind kind;
} Global;

TABLE_DEFINE(Globals, globals, const char *, Global, hash_string, TABLE_SAME_STRING)

struct Inspector {
    Binary *binary;
    bool has_frames;
    FrameSection frames[2];
    bool has_symbols;
    Globals defined;
    Globals slots;
    GHashTable *definitions; /* From a record's qualified name to an array of Dwarf_Die. */
};

Inspector *inspector_new(Binary *binary)
{
    Inspector *inspector = g_new0(Inspector, 1);
    inspector->binary = binary;
    inspector->definitions =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_array_unref);
    return inspector;
}

void inspector_free(Inspector *inspector)
{
    for (size_t i = 0; i < G_N_ELEMENTS(inspector->frames); i++)
        frame_section_clear(&inspector->frames[i]);
    globals_clear(&inspector->defined);
    globals_clear(&inspector->slots);
    g_hash_table_unref(inspector->definitions);
    g_free(inspector);
}

bool inspector_find_frames(Inspector *inspector, uint64_t address, CfiFunction *function)
{
    if (!inspector->has_frames) {
        frame_section_init_eh(&inspector->frames[0], inspector->binary->file->elf);
        frame_section_init_debug(&inspector->frames[1], inspector->binary->dwarf_holder->elf);
        inspector->has_frames = true;
    }
    return frame_section_find(&inspector->frames[0], address, function) ||
           frame_section_find(&inspector->frames[1], address, function);
}

static bool is_per_cpu(const ElfFile *file, size_t section)
{
    return section < file->section_count &&
           g_str_has_prefix(file->sections[section].name, ".data..percpu");
}

static void read_definitions(Globals *defined, const ElfFile *file)
{
    const ElfSection *table = elf_file_section_of_type(file, SHT_SYMTAB);
    Elf_Data *data = table ? elf_getdata(table->handle, NULL) : NULL;
    GElf_Sym symbol;
    for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
        int type = GELF_ST_TYPE(symbol.st_info);
        if (type == STT_FUNC || type == STT_FILE || type == STT_SECTION ||
            symbol.st_shndx == SHN_UNDEF)
            continue;
        const char *name = elf_strptr(file->elf, table->header.sh_link, symbol.st_name);
        if (!name)
            continue;
        bool added;
        Global *global = &globals_insert(defined, name, &added)->value;
        bool is_local = GELF_ST_BIND(symbol.st_info) == STB_LOCAL;
        global->address = symbol.st_value;
        global->kind = type == STT_TLS                     ? PIECE_THREAD_LOCAL
                       : is_per_cpu(file, symbol.st_shndx) ? PIECE_PER_CPU
                                                           : PIECE_MEMORY;
        /* Local symbols come first. Of several, none is known to be the one that is meant. */
        if (!added && is_local && global->kind == PIECE_MEMORY)
            global->kind = PIECE_ELSEWHERE;
    }
}

static bool read_relocation(const ElfSection *section, Elf_Data *data, int index, GElf_Rela *found)
{
    if (section->header.sh_type == SHT_RELA)
        return gelf_getrela(data, index, found) != NULL;
    GElf_Rel plain;
    if (!gelf_getrel(data, index, &plain))
        return false;
    *found = (GElf_Rela){plain.r_offset, plain.r_info, 0};
    return true;
}

/* The loader may bind a library's variable to a copy in the program, and says so in these slots. */
static void read_slots(Globals *slots, const ElfFile *file)
{
    const ElfSection *table = elf_file_section_of_type(file, SHT_DYNSYM);
    const ElfSection *section = elf_file_section(file, ".rela.dyn");
    if (!section)
        section = elf_file_section(file, ".rel.dyn");
    if (!table || !section)
        return;
    Elf_Data *symbols = elf_getdata(table->handle, NULL);
    Elf_Data *data = elf_getdata(section->handle, NULL);
    G_STATIC_ASSERT(R_386_GLOB_DAT == R_X86_64_GLOB_DAT);
    uint64_t slot_type = file->header.e_machine == EM_AARCH64 ? R_AARCH64_GLOB_DAT : R_386_GLOB_DAT;
    GElf_Rela relocation;
    for (int i = 0; read_relocation(section, data, i, &relocation); i++) {
        GElf_Sym symbol;
        if (GELF_R_TYPE(relocation.r_info) != slot_type ||
            !gelf_getsym(symbols, (int)GELF_R_SYM(relocation.r_info), &symbol))
            continue;
        const char *name = elf_strptr(file->elf, table->header.sh_link, symbol.st_name);
        bool added;
        if (name)
            globals_insert(slots, name, &added)->value.address = relocation.r_offset;
    }
}

/* The program's own copies of its libraries' variables, whose symbols carry a version. */
static void read_copies(Globals *defined, const ElfFile *file)
{
    const ElfSection *table = elf_file_section_of_type(file, SHT_DYNSYM);
    Elf_Data *data = table ? elf_getdata(table->handle, NULL) : NULL;
    GElf_Sym symbol;
    for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
        const char *name = elf_strptr(file->elf, table->header.sh_link, symbol.st_name);
        bool added;
        if (name && GELF_ST_TYPE(symbol.st_info) == STT_OBJECT && symbol.st_shndx != SHN_UNDEF)
            globals_insert(defined, name, &added)->value = (Global){symbol.st_value, PIECE_MEMORY};
    }
}

static void read_symbols(Inspector *inspector)
{
    if (inspector->has_symbols)
        return;
    inspector->has_symbols = true;
    read_definitions(&inspector->defined, inspector->binary->dwarf_holder);
    read_copies(&inspector->defined, inspector->binary->file);
    read_slots(&inspector->slots, inspector->binary->file);
}

Storage inspector_place_global(Inspector *inspector, const char *symbol, const Storage *linked)
{
    read_symbols(inspector);
    const Global *slot = globals_find(&inspector->slots, symbol);
    const Global *defined = globals_find(&inspector->defined, symbol);
    Operand address = {.base = BASE_IMAGE};
    if (slot) {
        operand_add(&address, slot->address);
        operand_load(&address);
        return storage_whole(PIECE_MEMORY, address);
    }
    if (linked)
        return *linked;
    if (!defined)
        return storage_lacking(PIECE_ELSEWHERE);
    operand_add(&address, defined->address);
    return storage_whole(defined->kind, address);
}

bool inspector_may_define(Inspector *inspector, const char *word)
{
    read_symbols(inspector);
    TABLE_FOREACH(slot, &inspector->defined) {
        if (g_str_equal(slot->key, word) || (slot->key[0] == '_' && strstr(slot->key, word) &&
                                             (slot->key[1] == 'Z' || slot->key[1] == 'R')))
            return true;
    }
    return !elf_file_section_of_type(inspector->binary->dwarf_holder, SHT_SYMTAB);
}

typedef struct {
    DieNames *names;
    const char *name;
    const char *qualified;
} SoughtRecord;

static bool find_definition(const SoughtRecord *sought, Dwarf_Die *parent, Dwarf_Die *found,
                            int depth)
{
    FOREACH_CHILD(child, parent) {
        bool is_record = type_is_record(&child);
        if (!is_record && dwarf_tag(&child) != DW_TAG_namespace)
            continue;
        const char *name = dwarf_diename(&child);
        if (is_record && g_strcmp0(name, sought->name) == 0 &&
            !dwarf_hasattr(&child, DW_AT_declaration) &&
            g_strcmp0(die_names_of_type(sought->names, &child), sought->qualified) == 0) {
            *found = child;
            return true;
        }
        bool may_enclose = name ? strstr(sought->qualified, name) != NULL : !is_record;
        if (may_enclose && depth < TYPE_DEPTH_LIMIT &&
            find_definition(sought, &child, found, depth + 1))
            return true;
    }
    return false;
}

/* Of Dwarf_Die. C lets each file give a name its own meaning, so there all units are read. */
static const GArray *definitions_of(Inspector *inspector, Dwarf_Die *declaration)
{
    Units *units = units_of(inspector->binary);
    SoughtRecord sought = {units->names, dwarf_diename(declaration),
                           die_names_of_type(units->names, declaration)};
    const char *key = sought.name ? sought.qualified : "";
    GArray *definitions = g_hash_table_lookup(inspector->definitions, key);
    if (definitions)
        return definitions;
    definitions = g_array_new(FALSE, FALSE, sizeof(Dwarf_Die));
    g_hash_table_insert(inspector->definitions, (char *)key, definitions);
    for (size_t i = 0; sought.name && i < units->all->len; i++) {
        Dwarf_Die found;
        if (!find_definition(&sought, unit_die(units->all->pdata[i]), &found, 0))
            continue;
        g_array_append_val(definitions, found);
        /* What dwz shares between units has no language. */
        if (!die_is_c(&found) && die_language(&found) != -1)
            break;
    }
    return definitions;
}

bool inspector_has_definition(Inspector *inspector, Dwarf_Die *record)
{
    return !dwarf_hasattr(record, DW_AT_declaration) || definitions_of(inspector, record)->len > 0;
}

uint64_t inspector_type_size(Inspector *inspector, Dwarf_Die *type)
{
    if (!type_is_record(type) || !dwarf_hasattr(type, DW_AT_declaration))
        return type_size(type);
    const GArray *definitions = definitions_of(inspector, type);
    uint64_t size = 0;
    for (guint i = 0; i < definitions->len; i++) {
        uint64_t own = type_size(&g_array_index(definitions, Dwarf_Die, i));
        if (i && own != size)
            return 0;
        size = own;
    }
    return size;
}

typedef struct {
    Inspector *inspector;
    Nearest *nearest;
    GHashTable *searched; /* The records, by address: many paths may lead to one base class. */
} MemberSearch;

static bool find_member(const MemberSearch *search, Dwarf_Die *record, Member *member, int depth)
{
    /* Compilers describe a class that has virtual functions only in the unit that has its table. */
    if (dwarf_hasattr(record, DW_AT_declaration) &&
        inspector_has_definition(search->inspector, record))
        record = &g_array_index(definitions_of(search->inspector, record), Dwarf_Die, 0);
    if (depth > TYPE_DEPTH_LIMIT || !g_hash_table_add(search->searched, record->addr))
        return false;
    FOREACH_CHILD(child, record) {
        const char *name = dwarf_diename(&child);
        if (!name || !member_read(&child, member))
            continue;
        if (g_str_equal(name, search->nearest->wanted))
            return true;
        nearest_offer(search->nearest, name, name);
    }
    FOREACH_CHILD(child, record) {
        Member outer;
        Dwarf_Die type;
        if (!dwarf_diename(&child) && member_read(&child, &outer) && type_of(&child, &type) &&
            find_member(search, &type, member, depth + 1)) {
            member->bit_offset += outer.bit_offset;
            member->is_virtual |= outer.is_virtual;
            return true;
        }
    }
    return false;
}

bool inspector_find_member(Inspector *inspector, Dwarf_Die *record, Nearest *nearest,
                           Member *member)
{
    g_autoptr(GHashTable) searched = g_hash_table_new(NULL, NULL);
    MemberSearch search = {inspector, nearest, searched};
    if (!dwarf_hasattr(record, DW_AT_declaration))
        return find_member(&search, record, member, 0);
    const GArray *definitions = definitions_of(inspector, record);
    bool found = false;
    for (guint i = 0; i < definitions->len; i++) {
        Member own;
        g_hash_table_remove_all(searched); /* After dwz, definitions share their parts. */
        if (!find_member(&search, &g_array_index(definitions, Dwarf_Die, i), &own, 0))
            continue;
        if (!found)
            *member = own;
        member->is_disputed |= !members_agree(member, &own);
        found = true;
    }
    return found;
}
