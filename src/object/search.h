/* Where to look for an object's files. A zeroed Search looks only where they were. */
#pragma once

#include "base/identity.h"

#include <glib.h>

typedef struct Debuginfod Debuginfod;

enum {
    SEARCH_MAX_RULES = 32
};

/* In the order given; ends with NULL. */
typedef const char *SearchRules[SEARCH_MAX_RULES + 1];

typedef struct {
    const char *symfs;    /* Stands for the recorded machine's root. */
    const char *kallsyms; /* The recorded kernel's symbols. */
    const char *vmlinux;
    SearchRules path_maps;    /* Each is OLD=NEW. */
    SearchRules source_paths; /* Each is folders, with colons between them. */
    /* Folders in the layout of perf's cache, where .build-id/XX/REST is a folder with a file for
     * each role. The list ends with NULL. */
    const char *const *stores;
    const char *cache;       /* The store that is sonde's own. */
    const char *packed_root; /* An archive's copies of the files that are known by their paths. */
    const char *packed_replaced; /* An archive's markers of paths where no file can be trusted. */
    Debuginfod *debuginfod;
    /* If set, gathers each file that is used: from its name in an archive to its path here. */
    GHashTable *used;
} Search;

/* The folders of an archive. */
#define SEARCH_PACKED_STORE "store"
#define SEARCH_PACKED_ROOT "root"
#define SEARCH_PACKED_REPLACED "replaced"

/* The recorded machine's `path`, as it is reached here. Free it with g_free. */
char *search_rooted(const Search *search, const char *path);

/* Appends everywhere that the recorded machine's `path` may be now. The last is `search_rooted`. */
void search_add_places(const Search *search, const char *path, GPtrArray *paths);

/* The first of those places that holds a regular file, or NULL. Free it with g_free. */
char *search_find_file(const Search *search, const char *path);

/* The same for a source file, which may also lie under one of the `source_paths`. */
char *search_find_source(const Search *search, const char *path);

/* A store's folder for one build id. Free it with g_free. */
char *search_store_entry(const char *store, const BuildId *id);

/* The marker in `folder` for the recorded machine's `path`. Free it with g_free. */
char *search_marker(const char *folder, const char *path);

/* What a file that has no build id is stored under. */
BuildId search_fingerprint_id(uint64_t fingerprint);

/* Appends the path that each store would have for this role, such as "elf" or "kallsyms". */
void search_add_stored(const Search *search, const BuildId *id, const char *role, GPtrArray *paths);

/* Each says that the file at `found` is used: in a role, or as the recorded machine's `path`. */
void search_note_stored(const Search *search, const BuildId *id, const char *role,
                        const char *found);
void search_note_placed(const Search *search, const char *path, const char *found);

/* Takes back `search_note_placed`. */
void search_forget_placed(const Search *search, const char *path);
