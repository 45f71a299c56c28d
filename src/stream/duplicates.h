/* Drops the samples of a thread that is sampled twice over.
 *
 * A thread that starts while sonde attaches may or may not have inherited events from its creator,
 * and the kernel does not say which. So it is given its own as well, and of the events that serve
 * one purpose (one event on one CPU) only the first to sample it counts. */
#pragma once

#include "perfdata/record.h"

TABLE_DEFINE(NumberTable, number_table, uint64_t, uint64_t, hash_u64, TABLE_SAME)

/* Zeroed, it drops nothing. */
typedef struct {
    bool possible;
    uint32_t purpose_count;
    NumberTable purposes; /* By id. */
    NumberTable winners;  /* Ids, by thread and purpose. */
} Duplicates;

void duplicates_add_id(Duplicates *duplicates, uint64_t id, uint32_t purpose);
void duplicates_clear(Duplicates *duplicates);

/* Give it every record. */
bool duplicates_keep(Duplicates *duplicates, const Record *record);
