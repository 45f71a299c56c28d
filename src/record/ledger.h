/* The books of one process's heap: which blocks and anonymous maps are in use, and what each stack
 * has allocated. Every operation on a block takes constant time, a new peak included. */
#pragma once

#include "record/image.h"
#include "record/reach.h"

typedef struct Ledger Ledger;

typedef struct {
    int32_t tid;
    StackIndex stack;
    uint64_t address;
    uint64_t size;
    double weight; /* How many such it stands for. */
} Allocation;

Ledger *ledger_new(void);

void ledger_allocate(Ledger *ledger, const Allocation *allocation);
/* An address that is not in the books is passed over. */
void ledger_release(Ledger *ledger, int32_t tid, uint64_t address);
/* Undoes the thread's last release, if that was of this address. */
void ledger_take_back(Ledger *ledger, int32_t tid, uint64_t address);

/* With `is_move` it counts only if the thread's last unmapping met a map. */
void ledger_map(Ledger *ledger, const Allocation *allocation, bool is_move);
void ledger_unmap(Ledger *ledger, int32_t tid, uint64_t start, uint64_t size);

void ledger_end_thread(Ledger *ledger, int32_t tid);

/* Memory whose pointers keep blocks reachable. */
void ledger_add_root(Ledger *ledger, uint64_t start, uint64_t size);

/* Marks what the process cannot reach. It needs exact counts, and gives the request its roots.
 * False if the process's memory cannot be read. */
bool ledger_find_lost(Ledger *ledger, const Image *image, ReachRequest request);

uint64_t ledger_in_use(const Ledger *ledger);

typedef void LedgerSink(void *data, SyntheticKind kind, int32_t tid, StackIndex stack,
                        uint64_t amount);

/* Gives the bytes, calls and temporaries since it was last asked. */
void ledger_take_flows(Ledger *ledger, LedgerSink *sink, void *data);

/* Gives what was in use at the peak, what still is, and `with_lost` what of that was marked, all
 * under `tid`. It frees the ledger. */
void ledger_close(Ledger *ledger, int32_t tid, bool with_lost, LedgerSink *sink, void *data);
