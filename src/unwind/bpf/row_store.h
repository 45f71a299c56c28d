/* The rows and rules that the BPF program reads, within a fixed budget. When that is spent the
 * store is emptied, and what is still in use is asked for again. */
#pragma once

#include "object/unwind_table.h"
#include "unwind/bpf/program.h"

typedef struct RowStore RowStore;

/* The program must outlive it. */
RowStore *row_store_new(const Program *program);
void row_store_free(RowStore *store);

/* False if the entry is there already, or there will be no room for a while. */
bool row_store_wants(RowStore *store, const EntryKey *key);

/* Whether rows that may never be needed would leave enough for those that are. */
bool row_store_has_room_to_spare(const RowStore *store);

/* With a NULL table, the entry sends its samples down the copy path. */
void row_store_add(RowStore *store, const EntryKey *key, UnwindTable *table);
