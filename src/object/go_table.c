#include "object/go_table.h"

#include "object/go_module.h"

/* The runtime's numbers. */
enum {
    FLAG_TOP_FRAME = 1,
    FLAG_WRITES_STACK_POINTER = 2,
    VALUES_INLINED_CALL = 2,
    DATA_INLINED_CALLS = 3,
};

enum {
    DEEPEST_INLINING = 256
};

struct GoTable {
    GoModule *module;
    GArray *levels;
};

typedef struct {
    uint64_t start;
    uint64_t end;
    const char *name;
    /* Where its tables are, each of which gives a value for every instruction; 0 for none. */
    uint32_t frame_sizes;
    uint32_t files;
    uint32_t lines;
    uint32_t inlined_calls;
    uint32_t unit;
    uint8_t flags;
    uint8_t data_count;
    Cursor data;
} GoFunction;

GoTable *go_table_new(ElfFile *file)
{
    GoModule *module = go_module_new(file);
    if (!module)
        return NULL;
    GoTable *table = g_new(GoTable, 1);
    *table = (GoTable){module, g_array_new(false, false, sizeof(SourceLevel))};
    return table;
}

void go_table_free(GoTable *table)
{
    go_module_free(table->module);
    g_array_unref(table->levels);
    g_free(table);
}

static Cursor from(Cursor cursor, uint64_t offset)
{
    cursor_bytes(&cursor, offset);
    return cursor;
}

static const char *string_at(Cursor strings, uint32_t offset)
{
    strings = from(strings, offset);
    const char *text = cursor_string(&strings);
    return text[0] ? text : NULL;
}

static unsigned index_field_size(const GoModule *module)
{
    return module->layout == GO_LAYOUT_1_16 ? module->file->word_size : 4;
}

/* The index pairs each function's start with its record's place, and closes with the last's end. */
static Cursor index_entry(const GoModule *module, uint64_t number, uint64_t *start)
{
    Cursor entry = from(module->functions, number * 2 * index_field_size(module));
    *start = module->layout == GO_LAYOUT_1_16 ? go_module_pointer(module, &entry)
                                              : module->text + cursor_u32(&entry);
    return entry;
}

static bool read_record(const GoModule *module, Cursor record, GoFunction *function)
{
    cursor_bytes(&record, index_field_size(module)); /* Its start again. */
    function->name = string_at(module->names, cursor_u32(&record));
    cursor_bytes(&record, 8); /* The size of its arguments, and where it runs deferred calls. */
    function->frame_sizes = cursor_u32(&record);
    function->files = cursor_u32(&record);
    function->lines = cursor_u32(&record);
    uint32_t table_count = cursor_u32(&record);
    function->unit = cursor_u32(&record);
    cursor_bytes(&record, module->layout == GO_LAYOUT_1_20 ? 5 : 1); /* First line, and kind. */
    function->flags = cursor_u8(&record);
    cursor_u8(&record);
    function->data_count = cursor_u8(&record);
    Cursor tables = cursor_slice(&record, table_count * (uint64_t)4);
    cursor_array(&tables, VALUES_INLINED_CALL, 4);
    function->inlined_calls = cursor_u32(&tables);
    function->data = record;
    return !record.failed && function->name;
}

static bool find_function(const GoModule *module, uint64_t address, GoFunction *function)
{
    uint64_t low = 0;
    for (uint64_t high = module->function_count; high - low > 1;) {
        uint64_t middle = low + (high - low) / 2;
        index_entry(module, middle, &function->start);
        *(function->start <= address ? &low : &high) = middle;
    }
    Cursor entry = index_entry(module, low, &function->start);
    index_entry(module, low + 1, &function->end);
    uint64_t place = cursor_word(&entry, index_field_size(module));
    return function->start <= address && address < function->end &&
           read_record(module, from(module->functions, place), function);
}

/* A table is pairs of a zigzag change in the value and the length of code for which it holds.
 * Negative where it gives none. */
static int32_t value_at(const GoModule *module, const GoFunction *function, uint32_t table,
                        uint64_t address)
{
    Cursor pairs = from(module->values, table);
    uint32_t value = UINT32_MAX;
    for (uint64_t end = function->start; table && end <= address;) {
        uint32_t change = (uint32_t)cursor_uleb(&pairs);
        if (change == 0 && end != function->start)
            return -1;
        value += (change >> 1) ^ -(change & 1);
        end += cursor_uleb(&pairs) * module->quantum;
        if (pairs.failed)
            return -1;
    }
    return (int32_t)value;
}

bool go_table_find_symbol(const GoTable *table, uint64_t address, ElfSymbol *symbol)
{
    GoFunction function;
    if (!find_function(table->module, address, &function))
        return false;
    *symbol = (ElfSymbol){.start = function.start, .end = function.end, .name = function.name};
    return true;
}

static SourceLevel find_line(const GoModule *module, const GoFunction *function, uint64_t address)
{
    int32_t file = value_at(module, function, function->files, address);
    int32_t line = value_at(module, function, function->lines, address);
    if (file < 0 || line < 0)
        return (SourceLevel){0};
    Cursor entry = from(module->units, ((uint64_t)function->unit + (uint64_t)file) * 4);
    uint32_t path = cursor_u32(&entry);
    return (SourceLevel){.file = entry.failed ? NULL : string_at(module->paths, path),
                         .line = (uint32_t)line};
}

/* The address of the function's array of inlined calls, or 0. */
static uint64_t find_inlined_calls(const GoModule *module, const GoFunction *function)
{
    if (function->data_count <= DATA_INLINED_CALLS)
        return 0;
    unsigned size = index_field_size(module);
    Cursor data = function->data;
    cursor_bytes(&data, (uint64_t)(data.at - module->functions.at) % size);
    cursor_array(&data, DATA_INLINED_CALLS, size);
    if (module->layout == GO_LAYOUT_1_16)
        return go_module_pointer(module, &data);
    uint32_t offset = cursor_u32(&data);
    bool known = !data.failed && offset != UINT32_MAX && module->function_data;
    return known ? module->function_data + offset : 0;
}

/* Names the inlined call at `address`, if any, and moves to an instruction of its call site. */
static const char *leave_inlined_call(const GoModule *module, const GoFunction *function,
                                      uint64_t *address)
{
    int32_t number = value_at(module, function, function->inlined_calls, *address);
    uint64_t calls = number < 0 ? 0 : find_inlined_calls(module, function);
    if (!calls)
        return NULL;
    size_t size = module->layout == GO_LAYOUT_1_20 ? 16 : 20;
    Cursor call = go_module_bytes(module, calls + (uint64_t)number * size, size);
    cursor_bytes(&call, module->layout == GO_LAYOUT_1_20 ? 4 : 12);
    uint32_t name = cursor_u32(&call);
    uint64_t site = function->start + cursor_u32(&call);
    if (call.failed || site >= function->end || site == *address)
        return NULL;
    *address = site;
    return string_at(module->names, name);
}

size_t go_table_find_source(GoTable *table, uint64_t address, bool want_lines,
                            const SourceLevel **levels)
{
    const GoModule *module = table->module;
    GoFunction function;
    if (!find_function(module, address, &function) || !function.lines)
        return 0;
    g_array_set_size(table->levels, 0);
    SourceLevel level;
    do {
        level = want_lines ? find_line(module, &function, address) : (SourceLevel){0};
        if (table->levels->len < DEEPEST_INLINING)
            level.inlined_name = leave_inlined_call(module, &function, &address);
        g_array_append_val(table->levels, level);
    } while (level.inlined_name);
    *levels = &g_array_index(table->levels, SourceLevel, 0);
    return table->levels->len;
}

/* The flags say most of this, but only since 1.17. */
static UnwindRuleKind kind_of_rule(const GoFunction *function)
{
    static const struct {
        const char *name;
        UnwindRuleKind kind;
    } special[] = {
        {"runtime.goexit", UNWIND_RULE_OUTERMOST},
        {"runtime.mstart", UNWIND_RULE_OUTERMOST},
        {"runtime.rt0_go", UNWIND_RULE_OUTERMOST},
        /* It gives up its goroutine, and starts the scheduler afresh. */
        {"runtime.mcall", UNWIND_RULE_OUTERMOST},
        /* Flagged as a top frame, though the kernel's signal frame is above it. */
        {"runtime.sigtramp", UNWIND_RULE_OFFSET},
        {"runtime.systemstack", UNWIND_RULE_OTHER_STACK},
        {"runtime.morestack", UNWIND_RULE_OTHER_STACK},
        {"runtime.asmcgocall", UNWIND_RULE_OTHER_STACK},
        {"runtime.cgocallback", UNWIND_RULE_OTHER_STACK},
        {"runtime.nanotime1", UNWIND_RULE_OTHER_STACK},
        {"runtime.walltime1", UNWIND_RULE_OTHER_STACK},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(special); i++) {
        if (g_str_equal(function->name, special[i].name))
            return special[i].kind;
    }
    if (function->flags & FLAG_TOP_FRAME)
        return UNWIND_RULE_OUTERMOST;
    return function->flags & FLAG_WRITES_STACK_POINTER ? UNWIND_RULE_OTHER_STACK
                                                       : UNWIND_RULE_OFFSET;
}

/* With a link register, a function that has a frame keeps its return address at the bottom. */
static UnwindRule make_rule(const Cpu *cpu, const GoFunction *function, int32_t frame_size)
{
    UnwindRule rule = {.kind = UNWIND_RULE_OFFSET,
                       .cfa_register = cpu->stack_register,
                       .return_register = CPU_NO_REGISTER};
    if (cpu->link_register == CPU_NO_REGISTER) {
        rule.cfa_offset = frame_size + cpu->word_size;
        rule.return_offset = (int16_t)-cpu->word_size;
        rule.span = cpu->word_size == 8;
        return rule;
    }
    rule.cfa_offset = frame_size + cpu->cfa_bias;
    /* A signal handler fakes the calls of these, and first pushes the link register. */
    if (g_str_equal(function->name, "runtime.asyncPreempt") ||
        g_str_equal(function->name, "runtime.sigpanic"))
        rule.cfa_offset += cpu->elf_machine == EM_AARCH64 ? 16 : 8;
    if (frame_size == 0)
        rule.return_register = cpu->link_register;
    else if (rule.cfa_offset <= INT16_MAX)
        rule.return_offset = (int16_t)-rule.cfa_offset;
    else
        return (UnwindRule){.kind = UNWIND_RULE_OTHER_STACK};
    return rule;
}

bool go_table_find_rule(const GoTable *table, const Cpu *cpu, uint64_t address, bool is_return,
                        UnwindRule *rule)
{
    /* Like the runtime, this goes by the return address itself: a preempted caller made no call.
     * The signal trampoline is left to be known by its instructions. */
    address += is_return;
    GoFunction function;
    if (!find_function(table->module, address, &function) ||
        g_str_has_prefix(function.name, "runtime.sigreturn"))
        return false;
    *rule = (UnwindRule){.kind = (uint8_t)kind_of_rule(&function)};
    if (rule->kind != UNWIND_RULE_OFFSET)
        return true;
    int32_t frame_size = value_at(table->module, &function, function.frame_sizes, address);
    if (frame_size < 0 || frame_size > INT32_MAX / 2)
        return false;
    *rule = make_rule(cpu, &function, frame_size);
    return true;
}
