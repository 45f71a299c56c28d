#include "record/waits.h"

enum {
    LONG_WAIT_NS = 5 * 1000 * 1000,
    INTERVAL_NS = 50 * 1000 * 1000,
};

static uint64_t hash_wait(Wait wait)
{
    size_t size = 0;
    const void *chain = wait.chain ? g_bytes_get_data(wait.chain, &size) : NULL;
    return hash_pair(hash_bytes(chain, size) + wait.state,
                     hash_pair((uint32_t)wait.tid, (uintptr_t)wait.waker));
}

static bool same_wait(Wait a, Wait b)
{
    return a.tid == b.tid && a.state == b.state && a.waker == b.waker && a.end == b.end &&
           (a.chain && b.chain ? g_bytes_equal(a.chain, b.chain) : a.chain == b.chain);
}

TABLE_DEFINE(Sums, sums, Wait, uint64_t, hash_wait, same_wait)
TABLE_DEFINE(SumsByProcess, sums_by_process, int32_t, Sums, hash_u64, TABLE_SAME)

struct Waits {
    const Event *event;
    WrittenDetails written;
    SumsByProcess sums; /* Their keys hold a reference to their chains. */
    uint64_t now;
    uint64_t interval_end;
};

Waits *waits_new(const Event *event)
{
    Waits *waits = g_new0(Waits, 1);
    waits->event = event;
    return waits;
}

void waits_free(Waits *waits)
{
    g_autoptr(GByteArray) unwanted = g_byte_array_new();
    waits_flush(waits, -1, unwanted);
    written_details_clear(&waits->written);
    g_free(waits);
}

static void write_wait(Waits *waits, const Wait *wait, uint64_t length_ns, GByteArray *out)
{
    static const char *const states[] = {
        [WAIT_BLOCKED] = "blocked",
        [WAIT_ASLEEP] = "asleep",
        [WAIT_DISK] = "disk",
        [WAIT_RUNNABLE] = "runnable",
    };
    Details details = {{[DETAIL_STATE] = states[wait->state], [DETAIL_WAKER] = wait->waker}};
    size_t size = 0;
    SyntheticSample sample = {
        .pid = wait->pid,
        .tid = wait->tid,
        .time = waits->now,
        .amount = length_ns,
        .details = synthetic_encode_details(out, &waits->written, &details),
        .chain = wait->chain ? g_bytes_get_data(wait->chain, &size) : NULL,
        .end = wait->chain ? wait->end : UNWIND_END_NOT_TAKEN,
    };
    sample.chain_length = size / sizeof(uint64_t);
    synthetic_encode_sample(out, waits->event, &sample);
}

static void write_sums(Waits *waits, Sums *sums, GByteArray *out)
{
    TABLE_FOREACH(slot, sums) {
        write_wait(waits, &slot->key, slot->value, out);
        g_bytes_unref(slot->key.chain);
    }
    sums_clear(sums);
}

void waits_flush(Waits *waits, int32_t pid, GByteArray *out)
{
    Sums *sums = sums_by_process_find(&waits->sums, pid);
    if (sums)
        write_sums(waits, sums, out);
    if (pid >= 0)
        return;
    TABLE_FOREACH(slot, &waits->sums)
        write_sums(waits, &slot->value, out);
    sums_by_process_clear(&waits->sums);
}

void waits_advance(Waits *waits, uint64_t time, GByteArray *out)
{
    if (time >= waits->interval_end) {
        waits_flush(waits, -1, out);
        waits->interval_end = time + INTERVAL_NS;
    }
    waits->now = MAX(waits->now, time);
}

void waits_add(Waits *waits, const Wait *wait, uint64_t length_ns, GByteArray *out)
{
    if (length_ns >= LONG_WAIT_NS) {
        write_wait(waits, wait, length_ns, out);
        return;
    }
    bool added;
    Sums *sums = &sums_by_process_insert(&waits->sums, wait->pid, NULL)->value;
    sums_insert(sums, *wait, &added)->value += length_ns;
    if (added && wait->chain)
        g_bytes_ref(wait->chain);
}
