#include "probe/line_table.h"

#include <dwarf.h>

typedef struct {
    const LineSections *sections;
    Cursor bytes;
    unsigned offset_size;
} Header;

static const char *string_at(Cursor section, uint64_t offset)
{
    cursor_bytes(&section, offset);
    const char *text = cursor_string(&section);
    return section.failed ? NULL : text;
}

static uint64_t read_field(Header *header, uint64_t form, const char **text)
{
    Cursor *bytes = &header->bytes;
    switch (form) {
    case DW_FORM_string:
        *text = cursor_string(bytes);
        return 0;
    case DW_FORM_line_strp:
        *text = string_at(header->sections->line_strings, cursor_word(bytes, header->offset_size));
        return 0;
    case DW_FORM_strp:
        *text = string_at(header->sections->strings, cursor_word(bytes, header->offset_size));
        return 0;
    case DW_FORM_data1:
        return cursor_u8(bytes);
    case DW_FORM_data2:
        return cursor_u16(bytes);
    case DW_FORM_data4:
        return cursor_u32(bytes);
    case DW_FORM_data8:
        return cursor_u64(bytes);
    case DW_FORM_udata:
        return cursor_uleb(bytes);
    case DW_FORM_data16:
        cursor_bytes(bytes, 16);
        return 0;
    case DW_FORM_block:
        cursor_bytes(bytes, cursor_uleb(bytes));
        return 0;
    default:
        cursor_fail(bytes);
        return 0;
    }
}

/* DWARF 5 lists folders and files alike, after a description of their fields. */
static void read_entries(Header *header, GArray *entries)
{
    unsigned field_count = cursor_u8(&header->bytes);
    Cursor description = header->bytes;
    for (unsigned i = 0; i < 2 * field_count; i++)
        cursor_uleb(&header->bytes);
    for (uint64_t left = cursor_uleb(&header->bytes); left && field_count; left--) {
        LineFile entry = {0};
        Cursor fields = description;
        for (unsigned i = 0; i < field_count; i++) {
            uint64_t content = cursor_uleb(&fields);
            const char *text = NULL;
            uint64_t number = read_field(header, cursor_uleb(&fields), &text);
            if (content == DW_LNCT_path)
                entry.name = text;
            else if (content == DW_LNCT_directory_index)
                entry.folder = number;
        }
        if (header->bytes.failed)
            return;
        g_array_append_val(entries, entry);
    }
}

static void read_names(LineTable *table, Header *header)
{
    read_entries(header, table->files);
    for (guint i = 0; i < table->files->len; i++)
        g_ptr_array_add(table->folders, (char *)g_array_index(table->files, LineFile, i).name);
    read_entries(header, g_array_set_size(table->files, 0));
}

static void read_old_names(LineTable *table, Cursor *bytes)
{
    const char *name;
    g_ptr_array_add(table->folders, NULL);
    while ((name = cursor_string(bytes)) && *name)
        g_ptr_array_add(table->folders, (char *)name);
    g_array_set_size(table->files, 1);
    while ((name = cursor_string(bytes)) && *name) {
        LineFile file = {.name = name, .folder = cursor_uleb(bytes)};
        cursor_uleb(bytes); /* Its time and size. */
        cursor_uleb(bytes);
        g_array_append_val(table->files, file);
    }
}

LineTable *line_table_new(const LineSections *sections, uint64_t offset)
{
    LineTable *table = g_new0(LineTable, 1);
    table->folders = g_ptr_array_new();
    table->files = g_array_new(FALSE, TRUE, sizeof(LineFile));
    table->code = sections->code;

    Cursor section = sections->lines;
    cursor_bytes(&section, offset);
    uint64_t size = cursor_u32(&section);
    Header header = {.sections = sections, .offset_size = size == UINT32_MAX ? 8 : 4};
    table->program = cursor_slice(&section, size == UINT32_MAX ? cursor_u64(&section) : size);
    unsigned version = cursor_u16(&table->program);
    cursor_bytes(&table->program, version >= 5 ? 2 : 0); /* The sizes of an address. */
    header.bytes = cursor_slice(&table->program, cursor_word(&table->program, header.offset_size));
    table->instruction_size = cursor_u8(&header.bytes);
    cursor_bytes(&header.bytes, version >= 4 ? 1 : 0); /* For VLIW. */
    table->starts_as_statement = cursor_u8(&header.bytes);
    table->line_base = (int8_t)cursor_u8(&header.bytes);
    table->line_range = cursor_u8(&header.bytes);
    table->first_special = cursor_u8(&header.bytes);
    table->operand_counts = cursor_bytes(&header.bytes, table->first_special - 1U);
    if (header.bytes.failed || !table->line_range || version < 2 || version > 5)
        cursor_fail(&table->program);
    else if (version == 5)
        read_names(table, &header);
    else
        read_old_names(table, &header.bytes);
    return table;
}

void line_table_free(LineTable *table)
{
    g_ptr_array_unref(table->folders);
    g_array_unref(table->files);
    g_clear_pointer(&table->rows, g_array_unref);
    g_free(table);
}

typedef struct {
    LineTable *table;
    LineRow row;
    guint first; /* The position of this sequence's first row. */
} Machine;

static void start_sequence(Machine *machine)
{
    machine->row =
        (LineRow){.file = 1, .line = 1, .is_statement = machine->table->starts_as_statement};
    machine->first = machine->table->rows->len;
}

static void add_row(Machine *machine)
{
    GArray *rows = machine->table->rows;
    const LineRow *last =
        rows->len > machine->first ? &g_array_index(rows, LineRow, rows->len - 1) : NULL;
    machine->row.view = last && last->address == machine->row.address ? last->view + 1 : 0;
    machine->table->has_other_rows |= !machine->row.is_statement;
    g_array_append_val(rows, machine->row);
}

/* Rows at a sequence's very end have no code, and would seem to be the next function's. */
static void end_sequence(Machine *machine)
{
    GArray *rows = machine->table->rows;
    const Span *code = &machine->table->code;
    guint end = rows->len;
    while (end > machine->first &&
           g_array_index(rows, LineRow, end - 1).address >= machine->row.address)
        end--;
    uint64_t start =
        end > machine->first ? g_array_index(rows, LineRow, machine->first).address : 0;
    g_array_set_size(rows, start >= code->start && start < code->end ? end : machine->first);
    start_sequence(machine);
}

static void run_extended(Machine *machine, Cursor operation)
{
    uint8_t opcode = cursor_u8(&operation);
    if (opcode == DW_LNE_end_sequence)
        end_sequence(machine);
    else if (opcode == DW_LNE_set_address)
        machine->row.address = cursor_word(&operation, (unsigned)cursor_remaining(&operation));
}

static uint64_t special_advance(const LineTable *table, unsigned opcode)
{
    return (uint64_t)((opcode - table->first_special) / table->line_range) *
           table->instruction_size;
}

static void run_standard(Machine *machine, uint8_t opcode, Cursor *program)
{
    const LineTable *table = machine->table;
    LineRow *row = &machine->row;
    switch (opcode) {
    case 0:
        run_extended(machine, cursor_slice(program, cursor_uleb(program)));
        break;
    case DW_LNS_copy:
        add_row(machine);
        break;
    case DW_LNS_advance_pc:
        row->address += cursor_uleb(program) * table->instruction_size;
        break;
    case DW_LNS_advance_line:
        row->line += (uint32_t)cursor_sleb(program);
        break;
    case DW_LNS_set_file:
        row->file = (uint32_t)cursor_uleb(program);
        break;
    case DW_LNS_set_column:
        row->column = (uint32_t)cursor_uleb(program);
        break;
    case DW_LNS_negate_stmt:
        row->is_statement = !row->is_statement;
        break;
    case DW_LNS_const_add_pc:
        row->address += special_advance(table, UINT8_MAX);
        break;
    case DW_LNS_fixed_advance_pc:
        row->address += cursor_u16(program);
        break;
    default:
        for (unsigned i = 0; i < table->operand_counts[opcode - 1]; i++)
            cursor_uleb(program);
    }
}

static int compare_rows(const void *a, const void *b)
{
    const LineRow *left = a;
    const LineRow *right = b;
    return (left->address > right->address) - (left->address < right->address);
}

const GArray *line_table_rows(LineTable *table)
{
    if (table->rows)
        return table->rows;
    table->rows = g_array_new(FALSE, FALSE, sizeof(LineRow));
    Machine machine = {.table = table};
    start_sequence(&machine);
    for (Cursor program = table->program; cursor_remaining(&program);) {
        uint8_t opcode = cursor_u8(&program);
        if (opcode < table->first_special) {
            run_standard(&machine, opcode, &program);
            continue;
        }
        machine.row.address += special_advance(table, opcode);
        machine.row.line +=
            (uint32_t)(table->line_base + (opcode - table->first_special) % table->line_range);
        add_row(&machine);
    }
    g_array_set_size(table->rows, machine.first);
    g_array_sort(table->rows, compare_rows); /* It is stable. */
    return table->rows;
}

guint line_rows_search(const GArray *rows, uint64_t address)
{
    guint low = 0;
    for (guint high = rows->len; low < high;) {
        guint middle = low + (high - low) / 2;
        if (g_array_index(rows, LineRow, middle).address < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
