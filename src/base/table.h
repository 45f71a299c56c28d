/* The typed hash table: open addressing with linear probing, keys and values stored inline.
 *
 *     TABLE_DEFINE(NameTable, name_table, uint64_t, const char *, hash_u64, TABLE_SAME)
 *
 * gives the type NameTable (zeroed, it is empty), NameTableSlot, and:
 *
 *     Value *name_table_find(const NameTable *, Key)             NULL when absent
 *     Slot  *name_table_insert(NameTable *, Key, bool *added)    a new slot's value is zeroed
 *     bool   name_table_remove(NameTable *, Key)
 *     void   name_table_clear(NameTable *)
 *
 * Pointers into a table last until it next changes. The caller may replace a new slot's key with
 * an equal one, such as a lasting copy. */
#pragma once

#include "base/pages.h"

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

static inline uint64_t hash_u64(uint64_t value)
{
    value = (value ^ (value >> 32)) * 0x9e3779b97f4a7c15;
    return value ^ (value >> 32);
}

static inline uint64_t hash_pair(uint64_t first, uint64_t second)
{
    return hash_u64(first * 0xd6e8feb86659fd93 + second);
}

static inline uint64_t hash_pointer(const void *pointer)
{
    return hash_u64((uintptr_t)pointer);
}

static inline uint64_t hash_bytes(const void *bytes, size_t size)
{
    return XXH3_64bits(bytes, size);
}

static inline uint64_t hash_string(const char *text)
{
    return hash_bytes(text, strlen(text));
}

#define TABLE_SAME(a, b) ((a) == (b))
#define TABLE_SAME_STRING(a, b) (strcmp((a), (b)) == 0)

/* Visits every entry, in no order. The table must not change meanwhile. */
#define TABLE_FOREACH(slot, table)                                                                 \
    for (__typeof__((table)->slots) slot = (table)->slots;                                         \
         slot && slot < (table)->slots + (table)->capacity; slot++)                                \
        if (slot->tag)

/* A slot's tag is its key's hash with the top bit set, and 0 when the slot is empty. */
#define TABLE_TAG(hash) ((uint32_t)(hash) | 0x80000000u)

#define TABLE_DEFINE(Table, prefix, Key, Value, hash, same)                                        \
    typedef struct {                                                                               \
        Key key;                                                                                   \
        Value value;                                                                               \
        uint32_t tag;                                                                              \
    } Table##Slot;                                                                                 \
                                                                                                   \
    typedef struct {                                                                               \
        Table##Slot *slots;                                                                        \
        uint32_t capacity;                                                                         \
        uint32_t count;                                                                            \
    } Table;                                                                                       \
                                                                                                   \
    static inline Table##Slot *prefix##_probe(const Table *table, Key key, uint32_t tag)           \
    {                                                                                              \
        for (uint32_t i = tag;; i++) {                                                             \
            Table##Slot *slot = &table->slots[i & (table->capacity - 1)];                          \
            if (!slot->tag || (slot->tag == tag && same(slot->key, key)))                          \
                return slot;                                                                       \
        }                                                                                          \
    }                                                                                              \
                                                                                                   \
    G_GNUC_UNUSED static inline Value *prefix##_find(const Table *table, Key key)                  \
    {                                                                                              \
        if (!table->slots)                                                                         \
            return NULL;                                                                           \
        Table##Slot *slot = prefix##_probe(table, key, TABLE_TAG(hash(key)));                      \
        return slot->tag ? &slot->value : NULL;                                                    \
    }                                                                                              \
                                                                                                   \
    static inline void prefix##_grow(Table *table)                                                 \
    {                                                                                              \
        Table old = *table;                                                                        \
        table->capacity = old.capacity ? old.capacity * 2 : 16;                                    \
        table->slots = g_new0(Table##Slot, table->capacity);                                       \
        pages_prefault(table->slots, table->capacity * sizeof(Table##Slot));                       \
        TABLE_FOREACH(slot, &old)                                                                  \
            *prefix##_probe(table, slot->key, slot->tag) = *slot;                                  \
        g_free(old.slots);                                                                         \
    }                                                                                              \
                                                                                                   \
    G_GNUC_UNUSED static inline Table##Slot *prefix##_insert(Table *table, Key key, bool *added)   \
    {                                                                                              \
        if (G_UNLIKELY(!table->slots || table->count >= table->capacity / 8 * 5))                  \
            prefix##_grow(table);                                                                  \
        uint32_t tag = TABLE_TAG(hash(key));                                                       \
        Table##Slot *slot = prefix##_probe(table, key, tag);                                       \
        if (added)                                                                                 \
            *added = !slot->tag;                                                                   \
        if (!slot->tag) {                                                                          \
            *slot = (Table##Slot){.key = key, .tag = tag};                                         \
            table->count++;                                                                        \
        }                                                                                          \
        return slot;                                                                               \
    }                                                                                              \
                                                                                                   \
    /* Later entries move back into the hole, so that no tombstones are needed. */                 \
    G_GNUC_UNUSED static inline bool prefix##_remove(Table *table, Key key)                        \
    {                                                                                              \
        if (!prefix##_find(table, key))                                                            \
            return false;                                                                          \
        uint32_t mask = table->capacity - 1;                                                       \
        Table##Slot *slots = table->slots;                                                         \
        uint32_t hole = (uint32_t)(prefix##_probe(table, key, TABLE_TAG(hash(key))) - slots);      \
        for (uint32_t i = (hole + 1) & mask; slots[i].tag; i = (i + 1) & mask) {                   \
            if (((i - slots[i].tag) & mask) >= ((i - hole) & mask)) {                              \
                slots[hole] = slots[i];                                                            \
                hole = i;                                                                          \
            }                                                                                      \
        }                                                                                          \
        slots[hole].tag = 0;                                                                       \
        table->count--;                                                                            \
        return true;                                                                               \
    }                                                                                              \
                                                                                                   \
    G_GNUC_UNUSED static inline void prefix##_clear(Table *table)                                  \
    {                                                                                              \
        g_free(table->slots);                                                                      \
        *table = (Table){0};                                                                       \
    }                                                                                              \
                                                                                                   \
    G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Table, prefix##_clear)
