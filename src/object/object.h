/* An object is something that was mapped for execution: an ELF file, the vDSO, the kernel, a
 * module, or anonymous memory. It is known by build id, else by file identity, and is shared by
 * every process that maps it.
 *
 * Places in an object are file offsets (`offset`); link addresses stay inside this folder. In the
 * kernel the offset is the run-time address, and in a module it counts from the module's start. For
 * anonymous memory, see target/jit.h.
 *
 * Everything is loaded on first use, and a file is never used unless its identity matches. One
 * thread at a time uses a store and its objects. All strings last as long as the store. */
#pragma once

#include "base/arena.h"
#include "base/diagnostics.h"
#include "object/elf_file.h"
#include "object/search.h"

#include <glib.h>

typedef struct Holds Holds;
typedef struct ObjectStore ObjectStore;
typedef struct Object Object;
typedef struct UnwindTable UnwindTable;

/* Recordings store these numbers. */
typedef enum {
    OBJECT_FILE = 0,
    OBJECT_VDSO = 1,
    OBJECT_KERNEL = 2,
    OBJECT_MODULE = 3,
    OBJECT_ANONYMOUS = 4,
} ObjectKind;

typedef struct {
    ObjectKind kind;
    const char *path; /* As the process saw it, or "[vdso]", "[kernel.kallsyms]" and the like. */
    BuildId build_id;
    FileId file;
} ObjectKey;

typedef struct {
    uint64_t offset;
    uint64_t size;
    const char *name; /* Mangled and without a version; "NAME@plt" for a stub. */
    bool unnamed;     /* Known only from its CFI: the name is "<static>@0xLINK_ADDRESS". */
} Symbol;

/* One level of source at a place. */
typedef struct {
    const char *inlined_name; /* The linkage name if there is one; NULL for the real function. */
    const char *file;         /* NULL when unknown. */
    uint32_t line;            /* 0 when unknown. */
} SourceLevel;

typedef struct {
    /* The processes run now, on this machine: the vDSO is this kernel's, and a file that has gone
     * from its path may still be reached through procfs. */
    bool live;
    bool watched; /* Live, and looked at meanwhile: generated code is named as it comes. */
    Holds *holds; /* Tried before any path; may be NULL. */
    bool force;   /* Believe a JIT's files whoever owns them. */
    Diagnostics *diagnostics;
    Search search; /* Its strings must outlive the store. */
} ObjectStoreOptions;

ObjectStore *object_store_new(const ObjectStoreOptions *options);
void object_store_free(ObjectStore *store);

/* Without the mark that the kernel adds to the path of a deleted file. */
size_t object_path_length(const char *path);

/* Finds or adds the object. `pid` is a process that maps it, for live stores. No file is read. */
Object *object_store_get(ObjectStore *store, const ObjectKey *key, int32_t pid);

/* For a store that lives long. A sweep frees every object that has not been marked since the last
 * one, with its strings. Marking NULL does nothing. */
void object_mark(Object *object);
bool object_is_marked(const Object *object);
void object_store_sweep(ObjectStore *store);

/* The object of a file that no recording is about, which need not have been linked. NULL unless
 * the file holds ELF. */
Object *object_store_open(ObjectStore *store, const char *path);

const Search *object_search(const Object *object);

/* The key that the object was added under. */
const ObjectKey *object_key(const Object *object);

/* What tables call it: the path's last part, "[vdso]", or "[MODULE]". */
const char *object_short_name(const Object *object);

/* The key's build id, else that of the matching file; its size is 0 if there is none. */
const BuildId *object_build_id(Object *object);

/* A hash of the matching file's contents, or 0 if there is no file. A recording stores it for an
 * object without a build id, and `object_expect_fingerprint` then makes it the test of identity. */
uint64_t object_fingerprint(Object *object);
void object_expect_fingerprint(Object *object, uint64_t fingerprint);

/* The matching ELF image, or NULL; and whether there is one. */
const ElfFile *object_file(Object *object);
bool object_has_file(Object *object);

/* Adds a symbol that the recording carries. It may come at any time, and answers for its range in
 * preference to any file, unless it is unnamed and a file has a name. The name is copied. */
void object_add_symbol(Object *object, const Symbol *symbol);

/* The function that covers `offset`, or NULL. A function always gives the same pointer. */
const Symbol *object_find_symbol(Object *object, uint64_t offset);

/* Symbols that come from outside any ELF file, as the kernel's do. It is asked when nothing else
 * covers an offset; the answer is copied. It and its `data` must outlive the store's last use. */
typedef bool SymbolProvider(void *data, uint64_t offset, Symbol *symbol);
void object_set_symbol_provider(Object *object, SymbolProvider *provider, void *data);

/* The same for lines, with the same `data`. The answer, or NULL, lasts until the next call. */
typedef const SourceLevel *SourceProvider(void *data, uint64_t offset);
void object_set_source_provider(Object *object, SourceProvider *provider);

/* The bytes of a function, for object/code.h. */
typedef struct {
    const uint8_t *bytes;
    size_t size;
    uint64_t address; /* As it was linked; for generated code, where it ran. */
    uint16_t elf_machine;
    bool big_endian;
    const ElfSection *section; /* NULL if it is in none. */
} Code;

/* The same for code. The bytes go in `arena`. */
typedef bool CodeProvider(void *data, uint64_t offset, Arena *arena, Code *code);
void object_set_code_provider(Object *object, CodeProvider *provider);

/* Where the kernel was. Only with this is a file sought for the kernel or a module. */
typedef struct {
    const char *release;     /* NULL when unknown. */
    const char *anchor_name; /* A symbol, or "". */
    uint64_t anchor_address; /* Its run-time address; 0 when that was hidden. */
    uint64_t size;           /* From the anchor on, as the recording gives it. */
} KernelPlace;

/* The strings must outlive the store's last use. */
void object_set_kernel_place(Object *object, const KernelPlace *place);

/* The source at `offset` from DWARF, innermost first: the inlined calls, then the real function.
 * Each level's file and line say where that level is executing. Without `want_lines` they are left
 * unknown and no line table is read. Returns the number of levels, 0 without debug information;
 * the array lasts until the next call on this object. */
size_t object_find_source(Object *object, uint64_t offset, bool want_lines,
                          const SourceLevel **levels);

/* Of Symbol: the functions of the object's file, in order. */
GPtrArray *object_list_functions(Object *object);

/* The bytes are in the object's file or in `arena`. */
bool object_read_code(Object *object, const Symbol *function, Arena *arena, Code *code,
                      GError **error);

/* The symbol whose address is loaded into the word that code refers to as `address`, or NULL. */
const char *object_slot_name(Object *object, uint64_t address);

/* The object's CFI, or NULL when there is no matching file. */
UnwindTable *object_unwind_table(Object *object);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(ObjectStore, object_store_free)
