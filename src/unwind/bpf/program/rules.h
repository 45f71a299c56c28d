/* From an address to the number of its rule. What is not loaded is asked for. */
#pragma once

#include "unwind/bpf/program/regions.h"

/* SLOT_COUNT if none has that code. */
__noinline int find_slot(uint64_t code)
{
#pragma nounroll
    for (uint32_t attempt = 0; attempt < SLOT_TRIES; attempt++) {
        uint32_t index = slot_to_try(code, attempt);
        const volatile Slot *slot = element(&sonde_slots, index);
        uint64_t found = slot ? slot->code : 0;
        if (found == code)
            return (int)index;
        if (!found)
            break;
    }
    return SLOT_COUNT;
}

static __always_inline Entry find_entry(const Walk *walk, const Region *region, EntryKey key)
{
    const volatile Slot *slot = element(&sonde_slots, (uint32_t)find_slot(entry_code(key)));
    Entry entry = {.word = slot ? slot->entry.word : 0};
    if (!entry.word) {
        Miss miss = {key, region->start, region->start + region->size, walk->walked.tid};
        bpf_ringbuf_output(&sonde_misses, &miss, sizeof miss, 0);
    }
    return entry;
}

static __always_inline KernelRow row_at(uint32_t index)
{
    const RowPage *page = element(&sonde_rows, index / ROWS_PER_PAGE);
    return page ? page->rows[opaque(index) % ROWS_PER_PAGE] : (KernelRow){.rule = RULE_COPY};
}

/* Halves the walk's range of rows. Returns whether more than one is left. */
__noinline int narrow_rows(Walk *walk, uint32_t start)
{
    if (!walk)
        return false;
    uint32_t middle = walk->low + (walk->high - walk->low) / 2;
    if (row_at(middle).start <= start)
        walk->low = middle;
    else
        walk->high = middle;
    return walk->high - walk->low > 1;
}

/* Negative if an entry is missing. */
__noinline int look_up_rule(Walk *walk, const Region *region, uint64_t offset)
{
    if (!walk || !region)
        return -1;
    uint32_t start = offset % STRETCH_SIZE;
    Entry entry = find_entry(walk, region, (EntryKey){region->tag, offset - start, ENTRY_STRETCH});
    if (!entry.word)
        return -1;
    walk->low = entry.first;
    walk->high = entry.first + entry.count;
    for (int i = 0; i < STRETCH_BITS && narrow_rows(walk, start); i++)
        continue;
    uint16_t rule = row_at(walk->low).rule;
    if (rule != RULE_BY_PLACE)
        return rule;
    EntryKind kind = walk->is_return ? ENTRY_CALLER : ENTRY_LEAF;
    entry = find_entry(walk, region, (EntryKey){region->tag, offset, kind});
    return entry.word ? (int)entry.first : -1;
}

static __always_inline const Region *region_of(Walk *walk, uint64_t place)
{
#pragma unroll
    for (int i = 0; i < REGION_COUNT; i++) {
        if (place - walk->regions[i].start < walk->regions[i].size)
            return &walk->regions[i];
    }
    Region *region = &walk->regions[opaque(walk->region_count++) % REGION_COUNT];
    if (find_region(place, region, &walk->room) && region->is_code)
        return region;
    region->size = 0;
    return NULL;
}

/* Generated code is left to the copy path, which knows what its runtime has said of it. */
static __always_inline int find_rule(Walk *walk, uint64_t place)
{
    const Region *region = region_of(walk, place);
    if (!region || region->tag == TAG_NONE)
        return RULE_COPY;
    uint64_t offset = place - region->start + region->offset;
    uint64_t code = mix(region->tag, offset << 2 | walk->is_return << 1);
    CachedRule *cached = &walk->cache[code >> (64 - CACHE_BITS)];
    if (cached->code == code && cached->epoch == walk->epoch)
        return (int)cached->rule;
    int rule = look_up_rule(walk, region, offset);
    if (rule < 0)
        return RULE_COPY;
    *cached = (CachedRule){code, walk->epoch, (uint32_t)rule};
    return rule;
}
