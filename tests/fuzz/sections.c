/* The parsers of what binaries hold. */
#include "core/unwind_step.h"
#include "object/go_table.h"
#include "probe/line_table.h"
#include "targets.h"

enum {
    STACK_ADDRESS = 0x10000,
    GO_CODE_ASKED = 256,
};

/* The section serves as the stack too, so that the input decides what the step reads. */
static void step_by(const Cpu *cpu, const CfiRow *row)
{
    UnwindRule rule;
    unwind_rule_compile(cpu, row, &rule);
    UnwindState state = {
        .cpu = cpu,
        .window = {row->section->bytes, STACK_ADDRESS, row->section->size, row->section->swap},
        .known = register_bit(cpu->register_count) - 1,
    };
    for (unsigned i = 0; i < cpu->register_count; i++)
        state.registers[i] = STACK_ADDRESS + 8 * i;
    UnwindEnd end;
    unwind_step(&rule, &state, &end);
}

static bool run_function(const CfiSection *section, uint64_t offset, const Cpu *cpu)
{
    CfiFunction function;
    if (!cfi_parse_function(section, offset, &function))
        return false;
    CfiProgram program;
    cfi_program_init(&program, cpu, &function);
    for (uint64_t start = function.start; cfi_program_next(&program); start = program.end) {
        g_assert_true(program.start == start && program.end > start);
        step_by(cpu, &program.row);
    }
    return true;
}

static bool search_index(const CfiSection *section)
{
    CfiIndex index;
    if (!cfi_index_parse(section, &index))
        return false;
    for (uint32_t i = 0; i < index.count; i++) {
        cfi_index_entry(&index, i);
        g_assert_true(cfi_index_rank(&index, cfi_index_start(&index, i)) <= index.count);
    }
    return index.count > 0;
}

/* The first byte picks the CPU, the byte order and the kind of section. */
bool fuzz_cfi(const uint8_t *bytes, size_t size)
{
    static const char *const machines[] = {"x86_64", "i386", "aarch64", "s390x"};
    if (size == 0)
        return false;
    const Cpu *cpu = cpu_find(machines[bytes[0] & 3]);
    CfiSection section = {.bytes = bytes + 1,
                          .size = (uint32_t)size - 1,
                          .address = 0x2000,
                          .word_size = cpu->word_size,
                          .swap = bytes[0] & 4,
                          .is_debug_frame = bytes[0] & 8};
    bool understood = search_index(&section);
    uint32_t offset = 0;
    do
        understood |= run_function(&section, offset, cpu);
    while (cfi_skip_entry(&section, &offset));
    return understood;
}

static bool ask_go_table(GoTable *table, uint64_t address)
{
    UnwindRule rule;
    go_table_find_rule(table, cpu_find("x86_64"), address, address & 1, &rule);
    go_table_find_rule(table, cpu_find("aarch64"), address, address & 1, &rule);
    const SourceLevel *levels;
    size_t count = go_table_find_source(table, address, true, &levels);
    for (size_t i = 0; i < count; i++) {
        fuzz_touch(levels[i].inlined_name);
        fuzz_touch(levels[i].file);
    }
    ElfSymbol symbol;
    if (go_table_find_symbol(table, address, &symbol))
        fuzz_touch(symbol.name);
    return count > 1;
}

/* The input is a whole ELF file. It counts as understood if an inlined call is found. */
bool fuzz_go_table(const uint8_t *bytes, size_t size)
{
    g_autoptr(ElfFile) file = elf_file_from_memory(bytes, size);
    GoTable *table = file ? go_table_new(file) : NULL;
    if (!table)
        return false;
    bool understood = false;
    for (unsigned offset = 0; offset < GO_CODE_ASKED; offset += 7)
        understood |= ask_go_table(table, file->header.e_entry + offset);
    go_table_free(table);
    return understood;
}

bool fuzz_line_table(const uint8_t *bytes, size_t size)
{
    Cursor all = cursor_make(bytes, size, false);
    LineTable *table = line_table_new(&(LineSections){all, all, all, {1, UINT64_MAX}}, 0);
    for (guint i = 0; i < table->folders->len; i++)
        fuzz_touch(table->folders->pdata[i]);
    for (guint i = 0; i < table->files->len; i++)
        fuzz_touch(g_array_index(table->files, LineFile, i).name);
    const GArray *rows = line_table_rows(table);
    for (guint i = 0; i < rows->len; i++)
        g_assert_true(line_rows_search(rows, g_array_index(rows, LineRow, i).address) <= i);
    bool understood = rows->len > 0;
    line_table_free(table);
    return understood;
}
