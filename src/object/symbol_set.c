/* Recorded symbols are filed by the magnitude of their size: one of 2^N to 2^(N+1) bytes goes in
 * the cells of 2^N bytes that it touches, at most three. A look-up probes one cell a magnitude. */
#include "object/symbol_set.h"

#include "base/arena.h"
#include "base/table.h"

/* Two symbols share a cell unless they overlap. This bounds the cost of a hostile recording. */
enum {
    MOST_SEARCHED_IN_CELL = 64
};

typedef struct Entry {
    const Symbol *symbol;
    const struct Entry *older;
} Entry;

typedef struct {
    uint64_t number;
    unsigned magnitude;
} Cell;

static inline uint64_t hash_cell(Cell cell)
{
    return hash_pair(cell.number, cell.magnitude);
}

static inline bool same_cell(Cell a, Cell b)
{
    return a.number == b.number && a.magnitude == b.magnitude;
}

static inline uint64_t hash_symbol(const Symbol *symbol)
{
    return hash_pair(hash_pair(symbol->offset, symbol->size), hash_string(symbol->name));
}

static inline bool same_symbol(const Symbol *a, const Symbol *b)
{
    return a->offset == b->offset && a->size == b->size && a->unnamed == b->unnamed &&
           strcmp(a->name, b->name) == 0;
}

TABLE_DEFINE(CellTable, cell_table, Cell, const Entry *, hash_cell, same_cell)
/* The value says whether the symbol is recorded. */
TABLE_DEFINE(InternTable, intern_table, const Symbol *, bool, hash_symbol, same_symbol)

struct SymbolSet {
    Arena arena;
    InternTable interned;
    CellTable cells;
    uint64_t magnitudes; /* A bit for each that is in use. */
};

SymbolSet *symbol_set_new(void)
{
    return g_new0(SymbolSet, 1);
}

void symbol_set_free(SymbolSet *set)
{
    intern_table_clear(&set->interned);
    cell_table_clear(&set->cells);
    arena_clear(&set->arena);
    g_free(set);
}

static InternTableSlot *intern(SymbolSet *set, const Symbol *symbol)
{
    bool added;
    InternTableSlot *slot = intern_table_insert(&set->interned, symbol, &added);
    if (added) {
        Symbol *copy = arena_copy(&set->arena, symbol, sizeof *symbol);
        copy->name = arena_string(&set->arena, symbol->name);
        slot->key = copy;
    }
    return slot;
}

const Symbol *symbol_set_intern(SymbolSet *set, const Symbol *symbol)
{
    return intern(set, symbol)->key;
}

void symbol_set_record(SymbolSet *set, const Symbol *symbol)
{
    InternTableSlot *interned = intern(set, symbol);
    if (interned->value || symbol->size == 0)
        return;
    interned->value = true;

    unsigned magnitude = 63 - (unsigned)__builtin_clzll(symbol->size);
    set->magnitudes |= UINT64_C(1) << magnitude;
    uint64_t last = symbol->offset + MIN(symbol->size - 1, UINT64_MAX - symbol->offset);
    uint64_t first_cell = symbol->offset >> magnitude;
    for (uint64_t i = 0; i <= (last >> magnitude) - first_cell; i++) {
        Cell cell = {.number = first_cell + i, .magnitude = magnitude};
        CellTableSlot *slot = cell_table_insert(&set->cells, cell, NULL);
        Entry entry = {.symbol = interned->key, .older = slot->value};
        slot->value = arena_copy(&set->arena, &entry, sizeof entry);
    }
}

const Symbol *symbol_set_find(const SymbolSet *set, uint64_t offset)
{
    const Symbol *best = NULL;
    for (uint64_t left = set->magnitudes; left && !best; left &= left - 1) {
        unsigned magnitude = (unsigned)__builtin_ctzll(left);
        Cell cell = {.number = offset >> magnitude, .magnitude = magnitude};
        const Entry *const *newest = cell_table_find(&set->cells, cell);
        const Entry *entry = newest ? *newest : NULL;
        for (int i = 0; entry && i < MOST_SEARCHED_IN_CELL; i++, entry = entry->older) {
            const Symbol *symbol = entry->symbol;
            if (offset >= symbol->offset && offset - symbol->offset < symbol->size &&
                (!best || symbol->size < best->size))
                best = symbol;
        }
    }
    return best;
}
