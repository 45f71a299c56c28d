#include "record/ledger.h"

#include <unistd.h>

/* One thread's allocations from one stack, since they were last taken. */
typedef struct {
    uint64_t bytes;
    uint64_t temporaries;
    double calls;
} Flow;

/* What one stack has in use. `at_peak` is brought up to date only before `in_use` changes: if there
 * has been a new peak since the last change, it is what was in use then. */
typedef struct {
    uint64_t in_use;
    uint64_t at_peak;
    uint64_t peaks_seen;
} Holding;

typedef struct {
    uint64_t bytes; /* With its weight. */
    StackIndex stack;
    bool is_lost;
} Block;

typedef struct {
    uint64_t start;
    uint64_t end;     /* At a page's edge. */
    uint64_t counted; /* The end of what was asked for. */
    StackIndex stack;
    bool is_lost;
} Region;

typedef struct {
    uint64_t newest; /* Its last allocation, until it frees that. */
    uint64_t released_address;
    Block released;
    bool released_temporary;
    bool unmapped_a_region;
} Habit;

TABLE_DEFINE(FlowTable, flow_table, uint64_t, Flow, hash_u64, TABLE_SAME)
TABLE_DEFINE(BlockTable, block_table, uint64_t, Block, hash_u64, TABLE_SAME)
TABLE_DEFINE(RootTable, root_table, uint64_t, uint64_t, hash_u64, TABLE_SAME)
TABLE_DEFINE(HabitTable, habit_table, int32_t, Habit, hash_u64, TABLE_SAME)

struct Ledger {
    FlowTable flows; /* By thread in the upper half, and stack. */
    BlockTable blocks;
    GTree *regions;  /* Of Region, by address; they are disjoint. */
    RootTable roots; /* Their ends, by their starts. */
    HabitTable habits;
    /* The last of each that was asked for, unless NULL. */
    FlowTableSlot *flow;
    HabitTableSlot *habit;
    GArray *holdings; /* Of Holding, by stack. */
    uint64_t in_use;
    uint64_t peak;
    uint64_t peaks;
};

/* Those that overlap are equal. */
static int compare_regions(const void *first, const void *second, void *unused)
{
    const Region *a = first;
    const Region *b = second;
    return (a->start >= b->end) - (a->end <= b->start);
}

Ledger *ledger_new(void)
{
    Ledger *ledger = g_new0(Ledger, 1);
    ledger->regions = g_tree_new_full(compare_regions, NULL, g_free, NULL);
    ledger->holdings = g_array_new(FALSE, TRUE, sizeof(Holding));
    return ledger;
}

static Holding *settled_holding(Ledger *ledger, StackIndex stack)
{
    if (stack >= ledger->holdings->len)
        g_array_set_size(ledger->holdings, stack + 1);
    Holding *holding = &g_array_index(ledger->holdings, Holding, stack);
    if (holding->peaks_seen != ledger->peaks) {
        holding->peaks_seen = ledger->peaks;
        holding->at_peak = holding->in_use;
    }
    return holding;
}

static void hold(Ledger *ledger, Block block)
{
    settled_holding(ledger, block.stack)->in_use += block.bytes;
    ledger->in_use += block.bytes;
    if (ledger->in_use > ledger->peak) {
        ledger->peak = ledger->in_use;
        ledger->peaks++;
    }
}

static void let_go(Ledger *ledger, Block block)
{
    settled_holding(ledger, block.stack)->in_use -= block.bytes;
    ledger->in_use -= block.bytes;
}

static Flow *flow_of(Ledger *ledger, int32_t tid, StackIndex stack)
{
    uint64_t key = (uint64_t)tid << 32 | stack;
    if (!ledger->flow || ledger->flow->key != key)
        ledger->flow = flow_table_insert(&ledger->flows, key, NULL);
    return &ledger->flow->value;
}

static Habit *habit_of(Ledger *ledger, int32_t tid)
{
    if (!ledger->habit || ledger->habit->key != tid)
        ledger->habit = habit_table_insert(&ledger->habits, tid, NULL);
    return &ledger->habit->value;
}

static Block count(Ledger *ledger, const Allocation *allocation)
{
    double bytes = (double)allocation->size * allocation->weight + 0.5;
    Block block = {bytes < 0x1p63 ? (uint64_t)bytes : 0, allocation->stack};
    Flow *flow = flow_of(ledger, allocation->tid, allocation->stack);
    flow->bytes += block.bytes;
    flow->calls += allocation->weight;
    habit_of(ledger, allocation->tid)->newest = allocation->address;
    return block;
}

/* If the address is taken, the free of its last block went unseen. */
static void enter_block(Ledger *ledger, uint64_t address, Block block)
{
    bool added;
    BlockTableSlot *slot = block_table_insert(&ledger->blocks, address, &added);
    if (!added)
        let_go(ledger, slot->value);
    slot->value = block;
    hold(ledger, block);
}

void ledger_allocate(Ledger *ledger, const Allocation *allocation)
{
    enter_block(ledger, allocation->address, count(ledger, allocation));
}

void ledger_release(Ledger *ledger, int32_t tid, uint64_t address)
{
    Habit *habit = habit_of(ledger, tid);
    const Block *block = block_table_find(&ledger->blocks, address);
    habit->released_address = block ? address : 0;
    if (!block)
        return;
    habit->released = *block;
    habit->released_temporary = habit->newest == address;
    if (habit->released_temporary) {
        habit->newest = 0;
        flow_of(ledger, tid, block->stack)->temporaries++;
    }
    let_go(ledger, *block);
    block_table_remove(&ledger->blocks, address);
}

void ledger_take_back(Ledger *ledger, int32_t tid, uint64_t address)
{
    Habit *habit = habit_of(ledger, tid);
    if (!address || habit->released_address != address)
        return;
    habit->released_address = 0;
    Flow *flow = flow_of(ledger, tid, habit->released.stack);
    if (habit->released_temporary && flow->temporaries) {
        flow->temporaries--;
        habit->newest = address;
    }
    enter_block(ledger, address, habit->released);
}

static uint64_t end_of_pages(uint64_t start, uint64_t size)
{
    uint64_t page = (uint64_t)getpagesize();
    return (start + size + page - 1) & -page;
}

static void enter_region(Ledger *ledger, Region region)
{
    region.counted = MIN(region.counted, region.end);
    if (region.start >= region.counted)
        return;
    g_tree_insert(ledger->regions, g_memdup2(&region, sizeof region), NULL);
    hold(ledger, (Block){region.counted - region.start, region.stack});
}

static bool cut_regions(Ledger *ledger, uint64_t start, uint64_t size)
{
    Region cut = {start, end_of_pages(start, size)};
    bool met_any = false;
    void *found;
    while (cut.start < cut.end && g_tree_lookup_extended(ledger->regions, &cut, &found, NULL)) {
        Region old = *(Region *)found;
        g_tree_remove(ledger->regions, &old);
        let_go(ledger, (Block){old.counted - old.start, old.stack});
        enter_region(ledger, (Region){old.start, cut.start, old.counted, old.stack});
        enter_region(ledger, (Region){cut.end, old.end, old.counted, old.stack});
        met_any = true;
    }
    return met_any;
}

void ledger_map(Ledger *ledger, const Allocation *allocation, bool is_move)
{
    uint64_t start = allocation->address;
    uint64_t size = allocation->size;
    cut_regions(ledger, start, size);
    if (is_move && !habit_of(ledger, allocation->tid)->unmapped_a_region)
        return;
    count(ledger, allocation);
    enter_region(ledger,
                 (Region){start, end_of_pages(start, size), start + size, allocation->stack});
}

void ledger_unmap(Ledger *ledger, int32_t tid, uint64_t start, uint64_t size)
{
    Habit *habit = habit_of(ledger, tid);
    void *found;
    if (habit->newest == start &&
        g_tree_lookup_extended(ledger->regions, &(Region){start, start + 1}, &found, NULL) &&
        ((Region *)found)->counted <= start + size) {
        habit->newest = 0;
        flow_of(ledger, tid, ((Region *)found)->stack)->temporaries++;
    }
    habit->unmapped_a_region = cut_regions(ledger, start, size);
}

void ledger_end_thread(Ledger *ledger, int32_t tid)
{
    habit_table_remove(&ledger->habits, tid);
    ledger->habit = NULL;
}

uint64_t ledger_in_use(const Ledger *ledger)
{
    return ledger->in_use;
}

void ledger_take_flows(Ledger *ledger, LedgerSink *sink, void *data)
{
    TABLE_FOREACH(slot, &ledger->flows) {
        int32_t tid = (int32_t)(slot->key >> 32);
        StackIndex stack = (uint32_t)slot->key;
        /* Rounding to the nearest would be biased where most weights are a little over one. */
        uint64_t calls = (uint64_t)slot->value.calls;
        calls += slot->value.calls > (double)calls &&
                 slot->value.calls > (double)calls + g_random_double();
        sink(data, SYNTHETIC_ALLOCATED, tid, stack, slot->value.bytes);
        sink(data, SYNTHETIC_ALLOCATIONS, tid, stack, calls);
        sink(data, SYNTHETIC_TEMPORARY, tid, stack, slot->value.temporaries);
    }
    flow_table_clear(&ledger->flows);
    ledger->flow = NULL;
}

void ledger_add_root(Ledger *ledger, uint64_t start, uint64_t size)
{
    uint64_t *end = &root_table_insert(&ledger->roots, start, NULL)->value;
    *end = MAX(*end, start + size);
}

#define REGIONS_FOREACH(region, ledger)                                                            \
    for (GTreeNode *node = g_tree_node_first((ledger)->regions); node;                             \
         node = g_tree_node_next(node))                                                            \
        for (Region *region = g_tree_node_key(node); region; region = NULL)

/* The loader keeps its pointers in memory of its own, and in the stacks of threads that have gone.
 */
static bool is_loaders(const Image *image, StackIndex stack)
{
    const Object *object = image_leaf_object(image, stack);
    return object && (g_str_has_prefix(object_short_name(object), "ld-linux") ||
                      g_str_has_prefix(object_short_name(object), "ld64."));
}

bool ledger_find_lost(Ledger *ledger, const Image *image, ReachRequest request)
{
    g_autoptr(GArray) roots = g_array_new(FALSE, FALSE, sizeof(Extent));
    TABLE_FOREACH(slot, &ledger->roots)
        g_array_append_val(roots, ((Extent){slot->key, slot->value}));
    g_autoptr(GArray) extents = g_array_new(FALSE, FALSE, sizeof(Extent));
    TABLE_FOREACH(slot, &ledger->blocks) {
        Extent extent = {slot->key, slot->key + MAX(slot->value.bytes, 1),
                         is_loaders(image, slot->value.stack)};
        g_array_append_val(extents, extent);
    }
    REGIONS_FOREACH(region, ledger)
        g_array_append_val(extents, ((Extent){region->start, region->end}));
    request.roots = roots;
    if (!reach_mark(&request, extents))
        return false;
    for (guint i = 0; i < extents->len; i++) {
        const Extent *extent = &g_array_index(extents, Extent, i);
        Block *block = extent->is_reached ? NULL : block_table_find(&ledger->blocks, extent->start);
        void *region;
        if (block)
            block->is_lost = true;
        else if (!extent->is_reached &&
                 g_tree_lookup_extended(ledger->regions, &(Region){extent->start, extent->end},
                                        &region, NULL))
            ((Region *)region)->is_lost = true;
    }
    return true;
}

static void take_lost(Ledger *ledger, int32_t tid, LedgerSink *sink, void *data)
{
    TABLE_FOREACH(slot, &ledger->blocks) {
        if (slot->value.is_lost)
            sink(data, SYNTHETIC_LOST, tid, slot->value.stack, slot->value.bytes);
    }
    REGIONS_FOREACH(region, ledger) {
        if (region->is_lost)
            sink(data, SYNTHETIC_LOST, tid, region->stack, region->counted - region->start);
    }
}

void ledger_close(Ledger *ledger, int32_t tid, bool with_lost, LedgerSink *sink, void *data)
{
    if (with_lost)
        take_lost(ledger, tid, sink, data);
    for (StackIndex stack = 0; stack < ledger->holdings->len; stack++) {
        const Holding *holding = settled_holding(ledger, stack);
        if (holding->at_peak)
            sink(data, SYNTHETIC_PEAK, tid, stack, holding->at_peak);
        if (holding->in_use)
            sink(data, SYNTHETIC_LEAKED, tid, stack, holding->in_use);
    }
    flow_table_clear(&ledger->flows);
    block_table_clear(&ledger->blocks);
    g_tree_unref(ledger->regions);
    root_table_clear(&ledger->roots);
    habit_table_clear(&ledger->habits);
    g_array_unref(ledger->holdings);
    g_free(ledger);
}
