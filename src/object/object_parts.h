/* The inside of an object, for the files that implement object.h. */
#pragma once

#include "object/go_table.h"
#include "object/object.h"
#include "object/plt.h"
#include "object/source_index.h"
#include "object/symbol_set.h"

/* All that comes from an object's files. Each part is loaded on first use. */
typedef struct {
    ElfFile *binary;
    ElfFile *debug_file;
    ElfFile *embedded_symbols;
    ElfSymbols *symbols;
    Plt *plt;
    GoTable *go;
    SourceIndex *source;
    UnwindTable *unwind_table;
    uint64_t fingerprint;
    uint64_t kernel_bias;
    bool sought_binary;
    bool sought_debug_file;
    bool sought_source; /* In the binary. */
    bool sought_debug_source;
    bool sought_go;
} Loaded;

struct Object {
    ObjectStore *store;
    const ObjectStoreOptions *options; /* The store's. */
    ObjectKey key;
    char *short_name;
    KernelPlace kernel_place; /* Its anchor has a name only in the kernel and modules. */
    int32_t pid;
    bool marked;
    uint64_t expected_fingerprint;
    SymbolSet *symbols;
    SymbolProvider *provider;
    SourceProvider *source_provider;
    CodeProvider *code_provider;
    void *provider_data;
    Loaded loaded;
};

/* Keeps what has turned out to be from the wrong files, since callers may point into it. */
void object_store_retire(ObjectStore *store, const Loaded *loaded);

/* What the look-ups at an offset would have to load first. */
typedef struct {
    Object *object; /* NULL if there is nothing to do. */
    bool symbols;
    bool source;
    size_t size; /* Of its files. */
} ObjectChores;

/* Planning finds the files. Doing touches nothing but the object, so that threads may do the chores
 * of different objects at once. */
ObjectChores object_plan_chores(Object *object, uint64_t offset, bool want_source);
void object_do_chores(const ObjectChores *chores);
