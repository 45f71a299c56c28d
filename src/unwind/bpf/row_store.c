#include "unwind/bpf/row_store.h"

#include "base/table.h"

enum {
    /* Code that never fits must not keep the recorder compiling it over and over. */
    EMPTYING_INTERVAL_US = 10 * G_USEC_PER_SEC,
};

static uint64_t hash_rule(UnwindRule rule)
{
    return hash_bytes(&rule, sizeof rule);
}

static bool same_bytes(const void *first, const void *second, size_t size)
{
    return memcmp(first, second, size) == 0;
}

#define SAME_BYTES(a, b) same_bytes(&(a), &(b), sizeof(a))
TABLE_DEFINE(RuleNumbers, rule_numbers, UnwindRule, uint16_t, hash_rule, SAME_BYTES)

struct RowStore {
    const Program *program;
    RuleNumbers numbers;
    uint32_t rule_count;
    uint32_t row_count;
    uint32_t first_row; /* Of the stretch that is being added. */
    bool is_full;
    int64_t next_emptying_us;
};

RowStore *row_store_new(const Program *program)
{
    RowStore *store = g_new(RowStore, 1);
    *store = (RowStore){.program = program, .rule_count = RULE_FIRST};
    return store;
}

void row_store_free(RowStore *store)
{
    rule_numbers_clear(&store->numbers);
    g_free(store);
}

/* The slot that has the key, or else the one that would take it, or else NULL. */
static Slot *find_slot(const RowStore *store, const EntryKey *key)
{
    uint64_t code = entry_code(*key);
    for (uint32_t attempt = 0; attempt < SLOT_TRIES; attempt++) {
        Slot *slot = &store->program->slots[slot_to_try(code, attempt)];
        if (!slot->code || slot->code == code)
            return slot;
    }
    return NULL;
}

static void write_slot(Slot *slot, uint64_t code, Entry entry)
{
    __atomic_store_n(&slot->entry.word, entry.word, __ATOMIC_RELEASE);
    __atomic_store_n(&slot->code, code, __ATOMIC_RELEASE);
}

/* A walk that starts in the new epoch finds none of the old entries. */
static void empty(RowStore *store)
{
    for (size_t i = 0; i < SLOT_COUNT; i++)
        write_slot(&store->program->slots[i], 0, (Entry){.word = 0});
    __atomic_add_fetch(&store->program->shared->epoch, 1, __ATOMIC_SEQ_CST);
    rule_numbers_clear(&store->numbers);
    *store = (RowStore){.program = store->program,
                        .rule_count = RULE_FIRST,
                        .next_emptying_us = g_get_monotonic_time() + EMPTYING_INTERVAL_US};
}

bool row_store_wants(RowStore *store, const EntryKey *key)
{
    const Slot *slot = find_slot(store, key);
    if (slot && slot->code)
        return false;
    if (store->is_full && g_get_monotonic_time() >= store->next_emptying_us)
        empty(store);
    return !store->is_full;
}

bool row_store_has_room_to_spare(const RowStore *store)
{
    return !store->is_full && store->row_count < store->program->row_limit / 2 &&
           store->rule_count < RULE_LIMIT / 2;
}

static KernelRule prepare_rule(const Cpu *cpu, const UnwindRule *rule)
{
    KernelRule held = {.rule = *rule,
                       .is_quick = rule->kind == UNWIND_RULE_OFFSET && rule->span != 0 &&
                                   rule->return_offset % cpu->word_size == 0};
    for (uint32_t saved = rule->saved; saved; saved &= saved - 1) {
        uint8_t number = (uint8_t)__builtin_ctz(saved);
        if (number == cpu->frame_register && !rule->slots_follow_frame_register)
            held.has_frame_record =
                rule->return_offset == rule->slots[held.saved_count] + cpu->word_size;
        held.is_quick &= rule->slots[held.saved_count] % cpu->word_size == 0;
        held.saved_numbers[held.saved_count++] = number;
    }
    return held;
}

static uint16_t number_rule(RowStore *store, const UnwindRule *rule)
{
    if (rule->kind == UNWIND_RULE_GENERAL)
        return RULE_COPY;
    const uint16_t *known = rule_numbers_find(&store->numbers, *rule);
    if (known)
        return *known;
    if (store->rule_count == RULE_LIMIT) {
        store->is_full = true;
        return RULE_COPY;
    }
    uint16_t number = (uint16_t)store->rule_count++;
    store->program->rules[number] = prepare_rule(store->program->cpu, rule);
    rule_numbers_insert(&store->numbers, *rule, NULL)->value = number;
    return number;
}

static void append_row(RowStore *store, uint64_t offset, uint16_t rule)
{
    KernelRow *rows = store->program->rows;
    if (store->row_count > store->first_row && rows[store->row_count - 1].rule == rule)
        return;
    if (store->row_count == store->program->row_limit)
        store->is_full = true;
    else
        rows[store->row_count++] = (KernelRow){(uint16_t)(offset % STRETCH_SIZE), rule};
}

static void take_row(void *store, uint64_t offset, const UnwindRule *rule)
{
    append_row(store, offset, rule ? number_rule(store, rule) : RULE_BY_PLACE);
}

static Entry add_stretch(RowStore *store, uint64_t offset, UnwindTable *table)
{
    store->first_row = store->row_count;
    if (table)
        unwind_table_list_rows(table, offset, offset + STRETCH_SIZE, take_row, store);
    else
        append_row(store, offset, RULE_COPY);
    return (Entry){.first = store->first_row, .count = store->row_count - store->first_row};
}

static Entry add_place(RowStore *store, const EntryKey *key, UnwindTable *table)
{
    static const UnwindRule frame_pointer_rule = {.kind = UNWIND_RULE_FRAME_POINTER};
    if (!table)
        return (Entry){.first = RULE_COPY};
    const UnwindRule *rule = unwind_table_find_rule(table, key->offset, key->kind == ENTRY_CALLER);
    return (Entry){.first = number_rule(store, rule ? rule : &frame_pointer_rule)};
}

void row_store_add(RowStore *store, const EntryKey *key, UnwindTable *table)
{
    Entry entry = key->kind == ENTRY_STRETCH ? add_stretch(store, key->offset, table)
                                             : add_place(store, key, table);
    Slot *slot = find_slot(store, key);
    if (!store->is_full && slot)
        write_slot(slot, entry_code(*key), entry);
    else
        store->is_full = true;
}
