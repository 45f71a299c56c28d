/* A bounds-checked, endian-aware reader of bytes, used by every parser.
 *
 * Failure is sticky: a read past the end gives zero (or NULL) and sets `failed`, and so does every
 * later read. A parser therefore reads a whole structure and checks once. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    const uint8_t *at;
    const uint8_t *end;
    bool swap; /* The bytes are in the opposite order to the host's. */
    bool failed;
} Cursor;

#define HOST_IS_BIG_ENDIAN (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)

/* Unchecked loads from memory of any alignment. */
static inline uint16_t load_u16(const void *bytes, bool swap)
{
    uint16_t value;
    __builtin_memcpy(&value, bytes, sizeof value);
    return swap ? __builtin_bswap16(value) : value;
}

static inline uint32_t load_u32(const void *bytes, bool swap)
{
    uint32_t value;
    __builtin_memcpy(&value, bytes, sizeof value);
    return swap ? __builtin_bswap32(value) : value;
}

static inline uint64_t load_u64(const void *bytes, bool swap)
{
    uint64_t value;
    __builtin_memcpy(&value, bytes, sizeof value);
    return swap ? __builtin_bswap64(value) : value;
}

static inline Cursor cursor_make(const void *bytes, size_t size, bool swap)
{
    const uint8_t *start = bytes;
    return (Cursor){.at = start, .end = size ? start + size : start, .swap = swap};
}

static inline size_t cursor_remaining(const Cursor *cursor)
{
    return (size_t)(cursor->end - cursor->at);
}

static inline void cursor_fail(Cursor *cursor)
{
    cursor->at = cursor->end;
    cursor->failed = true;
}

/* Passes over `size` bytes and returns where they begin, or NULL. */
static inline const uint8_t *cursor_bytes(Cursor *cursor, uint64_t size)
{
    if (__builtin_expect(size > cursor_remaining(cursor) || cursor->failed, 0)) {
        cursor_fail(cursor);
        return NULL;
    }
    const uint8_t *bytes = cursor->at;
    cursor->at = size ? bytes + size : bytes;
    return bytes;
}

/* The same for `count` items, where the count is untrusted and the product may overflow. */
static inline const uint8_t *cursor_array(Cursor *cursor, uint64_t count, size_t item_size)
{
    uint64_t size;
    return cursor_bytes(cursor,
                        __builtin_mul_overflow(count, item_size, &size) ? UINT64_MAX : size);
}

/* Passes over `size` bytes and returns a cursor on them alone. */
static inline Cursor cursor_slice(Cursor *cursor, uint64_t size)
{
    const uint8_t *bytes = cursor_bytes(cursor, size);
    Cursor slice = cursor_make(bytes, bytes ? (size_t)size : 0, cursor->swap);
    slice.failed = cursor->failed;
    return slice;
}

static inline uint8_t cursor_u8(Cursor *cursor)
{
    const uint8_t *bytes = cursor_bytes(cursor, 1);
    return bytes ? *bytes : 0;
}

static inline uint16_t cursor_u16(Cursor *cursor)
{
    const uint8_t *bytes = cursor_bytes(cursor, 2);
    return bytes ? load_u16(bytes, cursor->swap) : 0;
}

static inline uint32_t cursor_u32(Cursor *cursor)
{
    const uint8_t *bytes = cursor_bytes(cursor, 4);
    return bytes ? load_u32(bytes, cursor->swap) : 0;
}

static inline uint64_t cursor_u64(Cursor *cursor)
{
    const uint8_t *bytes = cursor_bytes(cursor, 8);
    return bytes ? load_u64(bytes, cursor->swap) : 0;
}

/* An unsigned word of 4 or 8 bytes. */
static inline uint64_t cursor_word(Cursor *cursor, unsigned size)
{
    return size == 4 ? cursor_u32(cursor) : cursor_u64(cursor);
}

static inline uint64_t cursor_leb128(Cursor *cursor, bool is_signed)
{
    uint64_t value = 0;
    unsigned shift = 0;
    uint8_t byte;
    do {
        byte = cursor_u8(cursor);
        if (shift < 64) {
            value |= (uint64_t)(byte & 0x7f) << shift;
            shift += 7;
        }
    } while (byte & 0x80);
    if (is_signed && shift < 64 && (byte & 0x40))
        value |= UINT64_MAX << shift;
    return value;
}

static inline uint64_t cursor_uleb(Cursor *cursor)
{
    return cursor_leb128(cursor, false);
}

static inline int64_t cursor_sleb(Cursor *cursor)
{
    return (int64_t)cursor_leb128(cursor, true);
}

/* A string whose terminator lies within the cursor, or "" after a failure. */
static inline const char *cursor_string(Cursor *cursor)
{
    for (const uint8_t *at = cursor->at; at < cursor->end; at++) {
        if (*at == 0)
            return (const char *)cursor_bytes(cursor, (size_t)(at - cursor->at) + 1);
    }
    cursor_fail(cursor);
    return "";
}
