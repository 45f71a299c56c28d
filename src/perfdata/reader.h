/* Reads perf.data, as a file or as a pipe, in either byte order and at any length. */
#pragma once

#include "base/diagnostics.h"
#include "perfdata/splitter.h"

typedef struct Reader Reader;

/* A file of some other format, of which the first few bytes have been read. */
typedef struct {
    int fd;
    uint64_t size; /* 0 for a pipe. */
    const char *name;
    Diagnostics *diagnostics;
    const uint8_t *start;
    size_t start_size;
} ForeignFile;

/* What turns such a file into records, in the host's byte order. */
typedef struct {
    bool (*has_magic)(const uint8_t *start); /* It may look at 16 bytes. */
    void *(*open)(const ForeignFile *file, Header *header, GError **error);
    bool (*next)(void *source, RawRecord *record);
    uint64_t (*position)(const void *source);
    void (*free)(void *source);
} ForeignFormat;

/* Fills in what the file says up front. "-" is standard input. `path`, `header` and `diagnostics`
 * must outlive the reader. */
Reader *reader_open(const char *path, bool force, Header *header, Diagnostics *diagnostics,
                    GError **error);
/* The same, for a file that may also be in the `foreign` format. */
Reader *reader_open_either(const char *path, bool force, const ForeignFormat *foreign,
                           Header *header, Diagnostics *diagnostics, GError **error);
void reader_free(Reader *reader);

/* The next record in the file's order; one that describes the recording has already been taken into
 * the header. False at the end, with `error` set if reading failed. A file that is cut or damaged
 * simply ends there, with a notice. */
bool reader_next(Reader *reader, RawRecord *record, GError **error);

/* In bytes. The size is 0 when it is not known. */
uint64_t reader_position(const Reader *reader);
uint64_t reader_size(const Reader *reader);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Reader, reader_free)
