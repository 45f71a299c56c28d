/* sonde's own store of binaries, which lets a recording outlive a rebuild.
 *
 * An entry is a folder with a copy of the file, and the path that it came from. A copy appears
 * whole or not at all, so several sondes may share the cache and any may be killed. */
#pragma once

#include "object/elf_file.h"
#include "object/object.h"

#define CACHE_DEFAULT_SIZE (UINT64_C(2) << 30)

typedef struct {
    /* perf's `buildid.dir`. perf's cache is then read there, and sonde's lies in "sonde" in it. */
    const char *folder;
    uint64_t size; /* The bound, in bytes. */
} CacheSettings;

typedef struct {
    char *folder;
    char *build_id; /* In hexadecimal. */
    char *origin;   /* "" when unknown. */
    uint64_t size;
    int64_t used_ns;
} CacheEntry;

/* Where sonde's cache is, and perf's. Free each with g_free. */
char *cache_folder(const CacheSettings *settings);
char *cache_perf_folder(const CacheSettings *settings);

/* Keeps the files of these objects. A failure becomes a notice. */
void cache_keep_objects(const CacheSettings *settings, const GPtrArray *objects,
                        Diagnostics *diagnostics);

/* Keeps a binary or a separate debug file. */
bool cache_add(const CacheSettings *settings, const ElfFile *file, const char *origin,
               GError **error);

/* Its build id, else an id made of its contents. */
BuildId cache_id_of(const ElfFile *file);

/* Of CacheEntry, the longest unused first. */
GArray *cache_list(const CacheSettings *settings);
