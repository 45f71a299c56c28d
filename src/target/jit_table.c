/* A function of 2^N to 2^(N+1) bytes is filed in the cells of 2^N bytes that it touches, at most
 * three. Each cell is in time order. */
#include "target/jit_table.h"

enum {
    /* Bounds the cost of a look-up, which gives no name beyond it. */
    MOST_SEARCHED_IN_CELL = 4096,
};

void jit_table_clear(JitTable *table)
{
    TABLE_FOREACH(slot, &table->cells)
        g_ptr_array_unref(slot->value);
    jit_cells_clear(&table->cells);
    g_clear_pointer(&table->functions, g_ptr_array_unref);
    arena_clear(&table->arena);
    *table = (JitTable){0};
}

static uint64_t cell_key(uint64_t number, int magnitude)
{
    return number * 32 + (uint64_t)magnitude;
}

JitFunction *jit_table_add(JitTable *table, const JitFunction *function)
{
    if (function->size == 0 || function->address > UINT64_MAX - function->size)
        return NULL;
    if (!table->functions)
        table->functions = g_ptr_array_new();
    JitFunction *copy = arena_copy(&table->arena, function, sizeof *function);
    copy->index = table->functions->len;
    if (copy->index > 0) {
        /* Threads may read the clock in one order and write in another. */
        const JitFunction *previous = table->functions->pdata[copy->index - 1];
        copy->time = MAX(copy->time, previous->time);
    }
    g_ptr_array_add(table->functions, copy);

    int magnitude = 31 - __builtin_clz(copy->size);
    table->magnitudes |= 1U << magnitude;
    uint64_t last = (copy->address + copy->size - 1) >> magnitude;
    for (uint64_t number = copy->address >> magnitude; number <= last; number++) {
        JitCellsSlot *slot = jit_cells_insert(&table->cells, cell_key(number, magnitude), NULL);
        if (!slot->value)
            slot->value = g_ptr_array_sized_new(2);
        g_ptr_array_add(slot->value, copy);
    }
    return copy;
}

/* A cell's functions up to a time. */
typedef struct {
    JitFunction **functions;
    uint32_t count;
} Run;

static Run run_until(const JitTable *table, int magnitude, uint64_t address, uint64_t time)
{
    GPtrArray **cell = jit_cells_find(&table->cells, cell_key(address >> magnitude, magnitude));
    if (!cell)
        return (Run){0};
    Run run = {(JitFunction **)(*cell)->pdata, 0};
    for (uint32_t high = (*cell)->len; run.count < high;) {
        uint32_t middle = run.count + (high - run.count) / 2;
        if (table->untimed || run.functions[middle]->time <= time)
            run.count = middle + 1;
        else
            high = middle;
    }
    return run;
}

static bool covers(const JitFunction *function, uint64_t address)
{
    return address - function->address < function->size;
}

JitFunction *jit_table_find(const JitTable *table, uint64_t address, uint64_t time)
{
    JitFunction *best = NULL;
    for (uint32_t left = table->magnitudes; left; left &= left - 1) {
        Run run = run_until(table, __builtin_ctz(left), address, time);
        for (uint32_t i = run.count; i-- > 0;) {
            JitFunction *function = run.functions[i];
            if (run.count - i > MOST_SEARCHED_IN_CELL)
                return NULL;
            if (!covers(function, address) || (table->untimed && !function->name))
                continue;
            if (table->untimed && best && !g_str_equal(best->name, function->name))
                return NULL;
            if (!best || function->index > best->index)
                best = function;
            if (!table->untimed)
                break;
        }
    }
    return best;
}

void jit_table_want(JitTable *table, uint64_t address, uint64_t first, uint64_t last)
{
    for (uint32_t left = table->magnitudes; left; left &= left - 1) {
        Run run = run_until(table, __builtin_ctz(left), address, last);
        for (uint32_t i = run.count; i-- > 0;) {
            JitFunction *function = run.functions[i];
            if (!covers(function, address))
                continue;
            function->wanted = true;
            if (!table->untimed && function->time <= first)
                break;
        }
    }
}

const JitLine *jit_function_line(const JitFunction *function, uint32_t offset)
{
    const JitLine *best = NULL;
    for (uint32_t i = 0; i < function->line_count; i++) {
        const JitLine *line = &function->lines[i];
        if (line->offset <= offset && (!best || line->offset >= best->offset))
            best = line;
    }
    return best && best->line ? best : NULL;
}
