/* What tells one mapped file from another. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum {
    BUILD_ID_MAX_SIZE = 20, /* perf.data keeps no more; a longer id is cut to this. */
};

typedef struct {
    uint8_t size;                     /* 0 when unknown. */
    uint8_t bytes[BUILD_ID_MAX_SIZE]; /* Zero beyond `size`. */
} BuildId;

/* As the kernel reports a mapping that has no build id. All zero when unknown. */
typedef struct {
    uint32_t major;
    uint32_t minor;
    uint64_t inode;
    uint64_t generation;
} FileId;

static inline BuildId build_id_make(const void *bytes, size_t size)
{
    BuildId id = {.size = size < BUILD_ID_MAX_SIZE ? (uint8_t)size : BUILD_ID_MAX_SIZE};
    if (id.size)
        memcpy(id.bytes, bytes, id.size);
    return id;
}

/* Sizes are not compared: old recordings pad every id to 20 bytes. */
static inline bool build_id_equal(const BuildId *a, const BuildId *b)
{
    return memcmp(a->bytes, b->bytes, BUILD_ID_MAX_SIZE) == 0;
}

typedef struct {
    char text[2 * BUILD_ID_MAX_SIZE + 1];
} BuildIdText;

static inline BuildIdText build_id_text(const BuildId *id)
{
    BuildIdText hex = {0};
    for (size_t i = 0; i < id->size; i++) {
        hex.text[2 * i] = "0123456789abcdef"[id->bytes[i] >> 4];
        hex.text[2 * i + 1] = "0123456789abcdef"[id->bytes[i] & 15];
    }
    return hex;
}
