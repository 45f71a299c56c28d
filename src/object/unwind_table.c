#include "object/unwind_table.h"

#include "base/arena.h"
#include "base/table.h"
#include "core/known_code.h"
#include "object/frame_section.h"
#include "object/go_table.h"

#include <gelf.h>

enum {
    /* The most that an entry point without CFI is taken to span. The dynamic loader's is the
     * longest known, at under 100 bytes. */
    ENTRY_SIZE_LIMIT = 128,
    /* Only a file as small as a vDSO has its symbols searched for each address without CFI. */
    LARGEST_VDSO = 64 * 1024,
};

/* In order of preference. */
typedef enum {
    SOURCE_EH_FRAME,
    SOURCE_DEBUG_FRAME,
    SOURCE_DEBUG_FILE,
    SOURCE_COUNT,
} Source;

/* It holds up to the next one's start. */
typedef struct {
    uint64_t start;
    const UnwindRule *rule;
} Row;

typedef struct {
    const Row *rows; /* The first is at the function's start. */
    uint32_t count;
} Rows;

static uint64_t hash_rule(const UnwindRule *rule)
{
    return hash_bytes(rule, sizeof *rule);
}

static bool same_rule(const void *first, const void *second)
{
    return memcmp(first, second, sizeof(UnwindRule)) == 0;
}

TABLE_DEFINE(RuleSet, rule_set, const UnwindRule *, bool, hash_rule, same_rule)
/* By where the function's CFI program is, which is unique across sources. */
TABLE_DEFINE(FunctionRows, function_rows, const void *, Rows, hash_pointer, TABLE_SAME)

struct UnwindTable {
    Elf *binary;
    const Cpu *cpu; /* NULL if sonde cannot unwind it. Functions still have bounds. */
    UnwindDebugFile *debug_file;
    UnwindLoadCode *load_code;
    void *callback_data;
    const GoTable *go;
    FrameSection sources[SOURCE_COUNT];
    bool loaded[SOURCE_COUNT];
    uint64_t entry_start;
    uint64_t entry_end; /* 0 until it is needed. */
    FunctionRows functions;
    RuleSet rules;
    Arena arena;
};

UnwindTable *unwind_table_new(Elf *binary, UnwindDebugFile *debug_file, UnwindLoadCode *load_code,
                              void *data)
{
    UnwindTable *table = g_new(UnwindTable, 1);
    *table = (UnwindTable){
        .binary = binary, .debug_file = debug_file, .load_code = load_code, .callback_data = data};
    GElf_Ehdr header;
    if (gelf_getehdr(binary, &header)) {
        table->cpu = cpu_find_elf(header.e_machine, gelf_getclass(binary) == ELFCLASS32 ? 4 : 8);
        table->entry_start = header.e_entry;
    }
    return table;
}

void unwind_table_free(UnwindTable *table)
{
    if (!table)
        return;
    for (Source source = 0; source < SOURCE_COUNT; source++)
        frame_section_clear(&table->sources[source]);
    function_rows_clear(&table->functions);
    rule_set_clear(&table->rules);
    arena_clear(&table->arena);
    g_free(table);
}

void unwind_table_use_go(UnwindTable *table, const GoTable *go)
{
    table->go = go;
}

const Cpu *unwind_table_cpu(const UnwindTable *table)
{
    return table->cpu;
}

static const FrameSection *load_source(UnwindTable *table, Source source)
{
    FrameSection *frames = &table->sources[source];
    if (table->loaded[source])
        return frames;
    table->loaded[source] = true;
    if (source == SOURCE_EH_FRAME) {
        frame_section_init_eh(frames, table->binary);
    } else if (source == SOURCE_DEBUG_FRAME) {
        frame_section_init_debug(frames, table->binary);
    } else {
        Elf *debug_file = table->debug_file ? table->debug_file(table->callback_data) : NULL;
        if (debug_file)
            frame_section_init_debug(frames, debug_file);
    }
    return frames;
}

static bool find_in(UnwindTable *table, Source source, uint64_t link_address, CfiFunction *function)
{
    return frame_section_find(load_source(table, source), link_address, function);
}

bool unwind_table_function_bounds(UnwindTable *table, uint64_t link_address, uint64_t *start,
                                  uint64_t *end)
{
    for (Source source = 0; source < SOURCE_COUNT; source++) {
        CfiFunction function;
        if (find_in(table, source, link_address, &function)) {
            *start = function.start;
            *end = function.end;
            return true;
        }
    }
    return false;
}

static const UnwindRule *keep_rule(UnwindTable *table, UnwindRule rule)
{
    if (rule.kind == UNWIND_RULE_GENERAL)
        rule.row = arena_copy(&table->arena, rule.row, sizeof *rule.row);
    bool added;
    RuleSetSlot *slot = rule_set_insert(&table->rules, &rule, &added);
    if (added)
        slot->key = arena_copy(&table->arena, &rule, sizeof rule);
    return slot->key;
}

static void append_row(GArray *rows, uint64_t start, const UnwindRule *rule)
{
    Row row = {start, rule};
    if (rows->len == 0 || g_array_index(rows, Row, rows->len - 1).rule != rule)
        g_array_append_val(rows, row);
}

static Rows compile_function(UnwindTable *table, const CfiFunction *function)
{
    g_autoptr(GArray) rows = g_array_sized_new(false, false, sizeof(Row), 32);
    CfiProgram program;
    cfi_program_init(&program, table->cpu, function);
    uint64_t covered = function->start;
    while (cfi_program_next(&program)) {
        UnwindRule rule;
        unwind_rule_compile(table->cpu, &program.row, &rule);
        append_row(rows, program.start, keep_rule(table, rule));
        covered = program.end;
    }
    if (covered < function->end)
        append_row(rows, covered, keep_rule(table, (UnwindRule){.kind = UNWIND_RULE_INVALID}));
    return (Rows){arena_copy(&table->arena, rows->data, rows->len * sizeof(Row)), rows->len};
}

static const UnwindRule *find_cfi_rule(UnwindTable *table, Source source, uint64_t link_address)
{
    CfiFunction function;
    if (!find_in(table, source, link_address, &function))
        return NULL;
    Rows *compiled = &function_rows_insert(&table->functions, function.program.at, NULL)->value;
    if (!compiled->rows)
        *compiled = compile_function(table, &function);
    uint32_t low = 0;
    uint32_t high = compiled->count;
    while (high - low > 1) {
        uint32_t middle = low + (high - low) / 2;
        if (compiled->rows[middle].start <= link_address)
            low = middle;
        else
            high = middle;
    }
    return compiled->rows[low].rule;
}

static bool find_segment(Elf *elf, uint64_t offset, GElf_Phdr *segment)
{
    for (int i = 0; gelf_getphdr(elf, i, segment); i++) {
        if (segment->p_type == PT_LOAD && offset >= segment->p_offset &&
            offset - segment->p_offset < segment->p_filesz)
            return true;
    }
    return false;
}

static const UnwindRule *find_known_code(UnwindTable *table, const GElf_Phdr *segment,
                                         uint64_t offset, bool is_return)
{
    uint64_t before = MIN(offset - segment->p_offset, KNOWN_CODE_REACH);
    uint64_t after = MIN(segment->p_filesz - (offset - segment->p_offset), KNOWN_CODE_REACH);
    size_t size = 0;
    const uint8_t *file = (const uint8_t *)elf_rawfile(table->binary, &size);
    if (!file || offset >= size)
        return NULL;
    uint64_t length = before + MIN(after, size - offset);
    if (table->load_code)
        table->load_code(table->callback_data, offset - before, length);
    UnwindRule rule;
    if (!known_code_find_rule(table->cpu, file + offset - before, length, before + is_return,
                              is_return, &rule))
        return NULL;
    return keep_rule(table, rule);
}

/* Old linkers give libraries a meaningless entry point. Unlike a program a library names no
 * interpreter, and unlike the loader or a static program it needs other libraries. */
static bool is_library(Elf *elf)
{
    bool needs_libraries = false;
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type == PT_INTERP)
            return false;
        if (segment.p_type != PT_DYNAMIC)
            continue;
        Elf_Data *data =
            elf_getdata_rawchunk(elf, (int64_t)segment.p_offset, segment.p_filesz, ELF_T_DYN);
        GElf_Dyn entry;
        for (int j = 0; !needs_libraries && gelf_getdyn(data, j, &entry); j++)
            needs_libraries = entry.d_tag == DT_NEEDED;
    }
    return needs_libraries;
}

typedef struct {
    GElf_Sym around;     /* Its size is 0 if no function holds the address. */
    uint64_t next_start; /* Of the first function after the address, or UINT64_MAX. */
} NearFunctions;

static NearFunctions find_near_functions(Elf *elf, uint64_t link_address)
{
    NearFunctions near = {.next_start = UINT64_MAX};
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header) ||
            (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM))
            continue;
        Elf_Data *data = elf_getdata(section, NULL);
        GElf_Sym symbol;
        for (int i = 0; gelf_getsym(data, i, &symbol); i++) {
            if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC)
                continue;
            if (symbol.st_value > link_address)
                near.next_start = MIN(near.next_start, symbol.st_value);
            else if (link_address - symbol.st_value < symbol.st_size)
                near.around = symbol;
        }
    }
    return near;
}

static const UnwindRule *find_leaf_rule(UnwindTable *table, const GElf_Phdr *segment,
                                        uint64_t link_address)
{
    size_t size = 0;
    const uint8_t *file = (const uint8_t *)elf_rawfile(table->binary, &size);
    if (!file || size > LARGEST_VDSO)
        return NULL;
    GElf_Sym function = find_near_functions(table->binary, link_address).around;
    uint64_t offset = function.st_value - segment->p_vaddr + segment->p_offset;
    if (function.st_size == 0 || offset >= size || function.st_size > size - offset)
        return NULL;
    if (table->load_code)
        table->load_code(table->callback_data, offset, function.st_size);
    /* Code that could not be loaded reads as zeros, with which no function begins. */
    UnwindRule rule;
    bool found = function.st_size >= 4 && load_u32(file + offset, false) != 0 &&
                 known_code_find_leaf_rule(table->cpu, file + offset, function.st_size, &rule);
    return found ? keep_rule(table, rule) : NULL;
}

static uint64_t find_entry_end(UnwindTable *table)
{
    uint64_t start = table->entry_start;
    CfiFunction function;
    if (find_in(table, SOURCE_EH_FRAME, start, &function) || is_library(table->binary))
        return start;
    uint64_t end =
        MIN(start + ENTRY_SIZE_LIMIT, find_near_functions(table->binary, start).next_start);
    for (Source source = 0; source < SOURCE_DEBUG_FILE; source++)
        end = MIN(end, frame_section_next_start(load_source(table, source), start));
    return end;
}

/* For an entry point without CFI, such as the dynamic loader's. */
static const UnwindRule *find_entry_rule(UnwindTable *table, uint64_t link_address)
{
    if (table->entry_start == 0 || link_address - table->entry_start >= ENTRY_SIZE_LIMIT)
        return NULL;
    if (table->entry_end == 0)
        table->entry_end = find_entry_end(table);
    if (link_address >= table->entry_end)
        return NULL;
    return keep_rule(table, (UnwindRule){.kind = UNWIND_RULE_OUTERMOST});
}

/* Go's own CFI does not say where a stack ends or is switched, so its table comes first. */
static const UnwindRule *find_go_rule(UnwindTable *table, const GElf_Phdr *segment, uint64_t offset,
                                      bool is_return)
{
    uint64_t link_address = offset - segment->p_offset + segment->p_vaddr;
    UnwindRule rule;
    ElfSymbol function;
    if (go_table_find_rule(table->go, table->cpu, link_address, is_return, &rule))
        return keep_rule(table, rule);
    return go_table_find_symbol(table->go, link_address, &function)
               ? find_known_code(table, segment, offset, is_return)
               : NULL;
}

const UnwindRule *unwind_table_find_rule(UnwindTable *table, uint64_t offset, bool is_return)
{
    GElf_Phdr segment;
    if (!table->cpu || !find_segment(table->binary, offset, &segment))
        return NULL;
    uint64_t link_address = offset - segment.p_offset + segment.p_vaddr;
    const UnwindRule *rule = find_cfi_rule(table, SOURCE_EH_FRAME, link_address);
    if (!rule && table->go)
        rule = find_go_rule(table, &segment, offset, is_return);
    if (!rule)
        rule = find_cfi_rule(table, SOURCE_DEBUG_FRAME, link_address);
    if (!rule)
        rule = find_known_code(table, &segment, offset, is_return);
    if (!rule)
        rule = find_entry_rule(table, link_address);
    if (!rule)
        rule = find_cfi_rule(table, SOURCE_DEBUG_FILE, link_address);
    return rule || is_return ? rule : find_leaf_rule(table, &segment, link_address);
}

typedef struct {
    UnwindRowVisitor *visitor;
    void *data;
    uint64_t bias; /* From a file offset to its link address. */
} RowListing;

static void list_function(const UnwindTable *table, const CfiFunction *function, uint64_t start,
                          uint64_t end, const RowListing *listing)
{
    CfiProgram program;
    cfi_program_init(&program, table->cpu, function);
    while (start < end && cfi_program_next(&program)) {
        if (program.end <= start)
            continue;
        UnwindRule rule;
        unwind_rule_compile(table->cpu, &program.row, &rule);
        listing->visitor(listing->data, start - listing->bias, &rule);
        start = program.end;
    }
    if (start < end)
        listing->visitor(listing->data, start - listing->bias, NULL);
}

/* Lists the function or the gap at the link address `start`. Returns where that ends, or `end`. */
static uint64_t list_piece(UnwindTable *table, uint64_t start, uint64_t end,
                           const RowListing *listing)
{
    Source last = table->go ? SOURCE_EH_FRAME : SOURCE_DEBUG_FRAME;
    for (Source source = 0; source <= last; source++) {
        /* A corrupt index may be out of order. */
        uint64_t next = frame_section_next_start(load_source(table, source), start);
        end = CLAMP(next, start + 1, end);
        CfiFunction function;
        if (find_in(table, source, start, &function)) {
            end = MIN(end, function.end);
            list_function(table, &function, start, end, listing);
            return end;
        }
    }
    listing->visitor(listing->data, start - listing->bias, NULL);
    return end;
}

static uint64_t find_next_segment(Elf *elf, uint64_t offset)
{
    uint64_t next = UINT64_MAX;
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type == PT_LOAD && segment.p_offset > offset)
            next = MIN(next, segment.p_offset);
    }
    return next;
}

void unwind_table_list_rows(UnwindTable *table, uint64_t start, uint64_t end,
                            UnwindRowVisitor *visitor, void *data)
{
    for (uint64_t stop; start < end; start = stop) {
        stop = MIN(end, find_next_segment(table->binary, start));
        GElf_Phdr segment;
        if (!find_segment(table->binary, start, &segment)) {
            visitor(data, start, NULL);
            continue;
        }
        stop = start + MIN(stop - start, segment.p_filesz - (start - segment.p_offset));
        RowListing listing = {visitor, data, segment.p_vaddr - segment.p_offset};
        if (start + listing.bias > stop + listing.bias)
            visitor(data, start, NULL);
        for (uint64_t at = start + listing.bias; at < stop + listing.bias;)
            at = list_piece(table, at, stop + listing.bias, &listing);
    }
}
