/* Finds the Go runtime's own tables in an ELF file, with no help from symbols. */
#pragma once

#include "object/elf_file.h"

/* Each is named after the release that brought it, and lasted until the next. */
typedef enum {
    GO_LAYOUT_1_16,
    GO_LAYOUT_1_18,
    GO_LAYOUT_1_20,
} GoLayout;

typedef struct {
    ElfFile *file;
    GHashTable *relocated; /* The pointers that the linker left for the loader to write. */
    GoLayout layout;
    unsigned quantum; /* The unit in which tables count code. */
    uint64_t function_count;
    uint64_t text;          /* What functions' addresses count from, since 1.18. */
    uint64_t function_data; /* The same for their data, or 0 if it is unknown. */
    /* Each runs to the end of the section. */
    Cursor names;
    Cursor units;
    Cursor paths;
    Cursor values;
    Cursor functions;
} GoModule;

/* NULL unless the file holds Go code. The file must outlive the result. */
GoModule *go_module_new(ElfFile *file);
void go_module_free(GoModule *module);

/* Reads a pointer, as a link address. The cursor must be on the file's image. */
uint64_t go_module_pointer(const GoModule *module, Cursor *cursor);

/* The bytes that are loaded at `link_address`. The cursor has failed if there are none. */
Cursor go_module_bytes(const GoModule *module, uint64_t link_address, size_t size);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(GoModule, go_module_free)
