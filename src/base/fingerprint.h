/* Dense ids for long values, which are told apart by 96 bits of their hash. Comparing the values
 * themselves would cost a second cache miss, and among a billion no two are likely to agree. */
#pragma once

#include "base/table.h"

typedef struct {
    uint32_t words[3];
} Fingerprint;

static inline Fingerprint fingerprint_of(const void *bytes, size_t size, uint32_t salt)
{
    XXH128_hash_t hash = XXH3_128bits(bytes, size);
    uint64_t low = hash.low64 ^ hash_u64(salt);
    return (Fingerprint){{(uint32_t)low, (uint32_t)(low >> 32), (uint32_t)hash.high64}};
}

#define FINGERPRINT_HASH(fingerprint) ((fingerprint).words[0])
#define FINGERPRINT_SAME(a, b) (memcmp(&(a), &(b), sizeof(Fingerprint)) == 0)

TABLE_DEFINE(FingerprintIds, fingerprint_ids, Fingerprint, uint32_t, FINGERPRINT_HASH,
             FINGERPRINT_SAME)

/* Starts to fetch from memory what a look-up will need. gcc would drop a call of this, as having
 * no effect. */
G_ALWAYS_INLINE static inline void fingerprint_ids_prefetch(const FingerprintIds *ids,
                                                            Fingerprint fingerprint)
{
    if (!ids->slots)
        return;
    const FingerprintIdsSlot *slot =
        &ids->slots[FINGERPRINT_HASH(fingerprint) & (ids->capacity - 1)];
    __builtin_prefetch(slot);
    __builtin_prefetch(slot + 2);
}
