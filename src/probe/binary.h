/* What is probed: a program, a library, the kernel or a module, with its symbols and DWARF. Opening
 * one needs no privilege. Addresses in this folder are link addresses. */
#pragma once

#include "core/cpu.h"
#include "object/object.h"
#include "probe/symbols.h"

#include <elfutils/libdw.h>

typedef enum {
    BINARY_USER,
    BINARY_KERNEL,
    BINARY_MODULE,
} BinaryKind;

typedef struct BinaryState BinaryState;
typedef struct Units Units;
typedef struct Inspector Inspector;

typedef struct {
    BinaryKind kind;
    char *path;     /* Absolute. NULL for a kernel or module that is known only from kallsyms. */
    char *module;   /* Its name, as the kernel has it. */
    ElfFile *file;  /* NULL without a path. */
    Dwarf *dwarf;   /* NULL if there is none. */
    const Cpu *cpu; /* NULL if it is not known. */
    ElfFile *dwarf_holder; /* `file`, or its debug file; NULL without DWARF. */
    const Search *search;
    Units *units; /* See `units_of`. */
    BinaryState *state;
} Binary;

/* `search` must outlive the result. */
Binary *binary_open_program(const char *path, const Search *search, GError **error);

/* The kernel, or a module by its name or path. Without debug information, kallsyms serves. */
Binary *binary_open_kernel(const char *module, const Search *search, GError **error);
void binary_free(Binary *binary);

/* Fails if another build of this kernel or module is running. */
bool binary_check_running(const Binary *binary, GError **error);

/* The symbols of the running kernel and all its modules. Read on first use. */
const KernelListing *binary_listing(Binary *binary);

/* Of BinarySymbol, in order of address, with every alias. Read on first use. */
const GArray *binary_functions(Binary *binary);

/* The function that covers `address`, or NULL. */
const BinarySymbol *binary_function_at(Binary *binary, uint64_t address);

/* How the kernel is told of a place in code: "PATH:0xOFFSET", "FUNC+OFFSET", "MODULE:FUNC+OFFSET"
 * or "_text+OFFSET". Free it with g_free. The error's code is ENOENT if the kernel has discarded
 * that code. */
char *binary_spell_code(Binary *binary, uint64_t address, GError **error);

/* The same for data in the kernel or a module: "@SYMBOL+OFFSET". */
char *binary_spell_data(Binary *binary, uint64_t address, GError **error);

/* See probe/inspector.h. It belongs to the binary. */
Inspector *binary_inspector(Binary *binary);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Binary, binary_free)
