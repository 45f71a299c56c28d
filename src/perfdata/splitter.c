#include "perfdata/splitter.h"

#include "perfdata/read_ahead.h"

#include <errno.h>
#include <unistd.h>
#include <zstd.h>

enum {
    /* A small file, or a look at the start of one, is not worth a thread. */
    BYTES_BEFORE_READING_AHEAD = 2 * BLOCK_SIZE,
    MARGIN = RECORD_MAX_SIZE + 1, /* Which keeps records aligned. */
    CACHE_LINE = 64,
    RECORDS_FETCHED_AHEAD = 3,
};

/* The bytes [at, filled) of the block are unread, and [filled, end) is room for more. */
typedef struct {
    GBytes *block;
    uint8_t *at;
    uint8_t *filled;
    uint8_t *end;
} Window;

struct Splitter {
    int fd;
    bool swap;
    uint64_t size;
    uint64_t bytes_read;
    int failure;
    BlockPool *pool;
    Window file;
    bool may_read_ahead;
    ReadAhead *ahead;

    ZSTD_DCtx *decompressor;
    ZSTD_inBuffer compressed; /* The rest of the current compressed record. */
    bool may_have_output;
    Window inner;
};

static size_t window_unread(const Window *window)
{
    return window->block ? (size_t)(window->filled - window->at) : 0;
}

/* Makes room for at least a whole record after `at`. */
static void window_reserve(Window *window, BlockPool *pool)
{
    if (window->block && window->end - window->at > RECORD_MAX_SIZE)
        return;
    size_t unread = window_unread(window);
    uint8_t *bytes;
    GBytes *block = block_pool_take(pool, &bytes);
    if (unread)
        memcpy(bytes, window->at, unread);
    g_bytes_unref(window->block);
    *window = (Window){block, bytes, bytes + unread, bytes + BLOCK_SIZE};
}

/* SPLIT_END here means that more bytes are needed. */
static SplitResult window_take(Window *window, bool swap, RawRecord *record)
{
    if (window_unread(window) < RECORD_HEADER_SIZE)
        return SPLIT_END;
    size_t size = record_peek_size(window->at, swap);
    if (size < RECORD_HEADER_SIZE)
        return SPLIT_DAMAGED;
    if (size > window_unread(window))
        return SPLIT_END;
    *record = (RawRecord){window->at, window->block};
    window->at += size;
    /* Each header says where the next is, so the CPU cannot look ahead. Sizes tend to repeat. */
    if (RECORDS_FETCHED_AHEAD * size + CACHE_LINE < window_unread(window)) {
        __builtin_prefetch(window->at + RECORDS_FETCHED_AHEAD * size);
        __builtin_prefetch(window->at + RECORDS_FETCHED_AHEAD * size + CACHE_LINE);
    }
    return SPLIT_RECORD;
}

Splitter *splitter_new(int fd, uint64_t size, bool swap)
{
    Splitter *splitter = g_new(Splitter, 1);
    *splitter = (Splitter){.fd = fd, .size = size, .swap = swap, .pool = block_pool_new()};
    return splitter;
}

void splitter_allow_reading_ahead(Splitter *splitter)
{
    splitter->may_read_ahead = true;
}

void splitter_free(Splitter *splitter)
{
    g_clear_pointer(&splitter->ahead, read_ahead_free);
    ZSTD_freeDCtx(splitter->decompressor);
    g_bytes_unref(splitter->file.block);
    g_bytes_unref(splitter->inner.block);
    block_pool_free(splitter->pool);
    g_free(splitter);
}

/* What is unread is less than a record, and moves into the portion's margin. */
static bool take_portion(Splitter *splitter)
{
    Portion portion = read_ahead_next(splitter->ahead);
    if (portion.failure)
        splitter->failure = portion.failure;
    if (portion.size == 0) {
        g_bytes_unref(portion.block);
        return false;
    }
    Window *file = &splitter->file;
    size_t unread = window_unread(file);
    memcpy(portion.bytes - unread, file->at, unread);
    g_bytes_unref(file->block);
    uint8_t *end = portion.bytes + portion.size;
    *file = (Window){portion.block, portion.bytes - unread, end, end};
    splitter->bytes_read += portion.size;
    return true;
}

static bool read_more(Splitter *splitter)
{
    if (splitter->may_read_ahead && splitter->bytes_read >= BYTES_BEFORE_READING_AHEAD) {
        splitter->may_read_ahead = false;
        splitter->ahead = read_ahead_new(splitter->fd, splitter->size - splitter->bytes_read,
                                         MARGIN, splitter->pool);
    }
    if (splitter->ahead)
        return take_portion(splitter);
    Window *file = &splitter->file;
    window_reserve(file, splitter->pool);
    size_t wanted =
        MIN((uint64_t)(file->end - file->filled), splitter->size - splitter->bytes_read);
    ssize_t got = TEMP_FAILURE_RETRY(read(splitter->fd, file->filled, wanted));
    if (got < 0)
        splitter->failure = errno;
    if (got <= 0)
        return false;
    file->filled += got;
    splitter->bytes_read += (uint64_t)got;
    return true;
}

static bool decompress_more(Splitter *splitter)
{
    Window *inner = &splitter->inner;
    window_reserve(inner, splitter->pool);
    ZSTD_outBuffer out = {.dst = inner->filled, .size = (size_t)(inner->end - inner->filled)};
    size_t result = ZSTD_decompressStream(splitter->decompressor, &out, &splitter->compressed);
    inner->filled += out.pos;
    splitter->may_have_output =
        out.pos == out.size || splitter->compressed.pos < splitter->compressed.size;
    return !ZSTD_isError(result);
}

/* All of a file's payloads are one stream. `size` may be less than the record's if it was cut. */
static bool begin_if_compressed(Splitter *splitter, const uint8_t *bytes, size_t size)
{
    Cursor record = cursor_make(bytes, size, splitter->swap);
    uint32_t type = cursor_u32(&record);
    cursor_u32(&record);
    if (type != RECORD_COMPRESSED && type != RECORD_COMPRESSED2)
        return false;
    uint64_t length = type == RECORD_COMPRESSED2 ? cursor_u64(&record) : UINT64_MAX;
    if (!splitter->decompressor)
        splitter->decompressor = ZSTD_createDCtx();
    splitter->compressed =
        (ZSTD_inBuffer){.src = record.at, .size = MIN(length, cursor_remaining(&record))};
    splitter->may_have_output = true;
    return true;
}

static bool holds_too_much(Splitter *splitter)
{
    return block_pool_bytes_in_use(splitter->pool) >
           ((uint64_t)SPLIT_HELD_MIB << 20) + SPLIT_HELD_RATIO * splitter->bytes_read;
}

static SplitResult next_inner(Splitter *splitter, RawRecord *record)
{
    for (;;) {
        SplitResult result = window_take(&splitter->inner, splitter->swap, record);
        if (result != SPLIT_END || !splitter->may_have_output)
            return result;
        if (holds_too_much(splitter)) {
            errno = EFBIG;
            return SPLIT_FAILED;
        }
        if (!decompress_more(splitter))
            return SPLIT_DAMAGED;
    }
}

static SplitResult result_at_end(Splitter *splitter, RawRecord *record)
{
    if (splitter->failure) {
        errno = splitter->failure;
        return SPLIT_FAILED;
    }
    Window *file = &splitter->file;
    /* The part of a compressed record that is there still holds whole records. */
    size_t unread = window_unread(file);
    if (unread > RECORD_HEADER_SIZE && begin_if_compressed(splitter, file->at, unread)) {
        file->at += unread - 1;
        if (next_inner(splitter, record) == SPLIT_RECORD)
            return SPLIT_RECORD;
    }
    bool short_of_size = splitter->size != UINT64_MAX && splitter->bytes_read < splitter->size;
    return unread || short_of_size || window_unread(&splitter->inner) ? SPLIT_CUT : SPLIT_END;
}

SplitResult splitter_next(Splitter *splitter, RawRecord *record)
{
    SplitResult result = next_inner(splitter, record);
    if (result != SPLIT_END)
        return result;
    while ((result = window_take(&splitter->file, splitter->swap, record)) == SPLIT_END) {
        if (!read_more(splitter))
            return result_at_end(splitter, record);
    }
    if (result == SPLIT_RECORD)
        begin_if_compressed(splitter, record->bytes,
                            record_peek_size(record->bytes, splitter->swap));
    return result;
}

void splitter_take_tail(Splitter *splitter, uint64_t size, GByteArray *kept)
{
    Window *file = &splitter->file;
    /* A record with a tail is never compressed. One that claims to be has none. */
    if (splitter->may_have_output)
        return;
    while (size > 0 && (window_unread(file) > 0 || read_more(splitter))) {
        size_t taken = MIN(size, window_unread(file));
        if (kept)
            g_byte_array_append(kept, file->at, (guint)taken);
        file->at += taken;
        size -= taken;
    }
}

uint64_t splitter_position(const Splitter *splitter)
{
    return splitter->bytes_read - window_unread(&splitter->file);
}
