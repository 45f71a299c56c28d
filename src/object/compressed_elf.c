#include "object/compressed_elf.h"

#include <libdeflate.h>
#include <lzma.h>
#include <zstd.h>

enum {
    LARGEST_UNPACKED = 1 << 28,
};

/* Returns how much of the LARGEST_UNPACKED bytes at `out` it has filled, or 0 on failure. */
typedef size_t Unpacker(const uint8_t *in, size_t size, uint8_t *out);

static size_t unpack_xz(const uint8_t *in, size_t size, uint8_t *out)
{
    uint64_t memory_limit = LARGEST_UNPACKED;
    size_t used = 0;
    size_t filled = 0;
    lzma_ret status = lzma_stream_buffer_decode(&memory_limit, 0, NULL, in, &used, size, out,
                                                &filled, LARGEST_UNPACKED);
    return status == LZMA_OK ? filled : 0;
}

static size_t unpack_zstd(const uint8_t *in, size_t size, uint8_t *out)
{
    size_t filled = ZSTD_decompress(out, LARGEST_UNPACKED, in, size);
    return ZSTD_isError(filled) ? 0 : filled;
}

static size_t unpack_gzip(const uint8_t *in, size_t size, uint8_t *out)
{
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    size_t filled;
    bool whole = inflater && libdeflate_gzip_decompress(inflater, in, size, out, LARGEST_UNPACKED,
                                                        &filled) == LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(inflater);
    return whole ? filled : 0;
}

static Unpacker *find_unpacker(Cursor packed)
{
    static const struct {
        const char *magic;
        Unpacker *unpack;
    } formats[] = {
        {"\xfd\x37\x7a\x58\x5a", unpack_xz},
        {"\x28\xb5\x2f\xfd", unpack_zstd},
        {"\x1f\x8b", unpack_gzip},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
        size_t size = strlen(formats[i].magic);
        if (cursor_remaining(&packed) >= size && memcmp(packed.at, formats[i].magic, size) == 0)
            return formats[i].unpack;
    }
    return NULL;
}

ElfFile *compressed_elf_unpack(Cursor packed)
{
    Unpacker *unpack = find_unpacker(packed);
    /* Only the pages that are written take memory. */
    g_autofree uint8_t *bytes = unpack ? g_try_malloc(LARGEST_UNPACKED) : NULL;
    size_t size = bytes ? unpack(packed.at, cursor_remaining(&packed), bytes) : 0;
    return size ? elf_file_from_memory(bytes, size) : NULL;
}

ElfFile *compressed_elf_open(const char *path)
{
    ElfFile *plain = elf_file_open(path, ELF_ACCESS_MAP);
    if (plain || !g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return plain;
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, false, NULL);
    if (!file)
        return NULL;
    return compressed_elf_unpack(
        cursor_make(g_mapped_file_get_contents(file), g_mapped_file_get_length(file), false));
}
