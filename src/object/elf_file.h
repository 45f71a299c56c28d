/* An ELF image in memory, of any class and byte order. It holds no descriptor. */
#pragma once

#include "base/identity.h"
#include "core/cursor.h"

#include <gelf.h>
#include <glib.h>
#include <sys/stat.h>

typedef enum {
    ELF_ACCESS_MAP,
    /* Copies what naming and unwinding need, so that a file that is cut or rewritten later can do
     * no harm. Code, data and DWARF read as zeros. */
    ELF_ACCESS_COPY,
} ElfAccess;

typedef struct {
    Elf_Scn *handle;
    const char *name;
    GElf_Shdr header;
} ElfSection;

typedef struct {
    Elf *elf;
    GElf_Ehdr header;
    bool swap;
    unsigned word_size;
    BuildId build_id;
    ElfSection *sections; /* By section number. */
    size_t section_count;
    GElf_Phdr *segments;
    size_t segment_count;

    char *path; /* NULL for an image that came from memory. */
    struct stat status;
    ElfAccess access;
    uint8_t *image;
    size_t size;
} ElfFile;

/* NULL unless `path` is a regular file that holds ELF. */
ElfFile *elf_file_open(const char *path, ElfAccess access);

/* A descriptor of `path` if that is a regular file, else -1. Merely opening a device can have
 * effects, so nothing else is opened. */
int elf_file_open_regular(const char *path, struct stat *status);

/* The bytes are copied. */
ElfFile *elf_file_from_memory(const void *bytes, size_t size);
void elf_file_free(ElfFile *file);

/* Makes the DWARF of a copied file readable. False if the file has changed since it was opened. */
bool elf_file_load_dwarf(ElfFile *file);

/* The same for a range of bytes. `other_path` is tried if the file's own no longer leads to it. */
bool elf_file_load_part(ElfFile *file, const char *other_path, uint64_t offset, uint64_t size);

/* A descriptor of the very file that was opened, by its own path or else `other_path`; or -1. */
int elf_file_reopen(const ElfFile *file, const char *other_path);

/* Whether the descriptor is of that file, and it has not been written since. */
bool elf_file_is_at(const ElfFile *file, int descriptor);

/* Of the whole file. They fail, and the fingerprint is 0, if it has changed since it was opened. */
uint64_t elf_file_fingerprint(const ElfFile *file);
bool elf_file_has_crc(const ElfFile *file, uint32_t crc);

/* The first section of that name, or of that type, that has contents, or NULL. */
const ElfSection *elf_file_section(const ElfFile *file, const char *name);
const ElfSection *elf_file_section_of_type(const ElfFile *file, uint32_t type);

/* The section as it is in the file. The cursor has failed if `section` is NULL or has no bytes. */
Cursor elf_file_contents(const ElfFile *file, const ElfSection *section);

/* The section as libelf holds it, which is inflated once its DWARF is open. Empty for NULL. */
Cursor elf_file_inflated(const ElfFile *file, const ElfSection *section);

/* The section with `flag`, such as SHF_EXECINSTR, that covers `link_address`, or NULL. */
const ElfSection *elf_file_section_at(const ElfFile *file, uint64_t link_address, uint64_t flag);

/* The link addresses [start, end) that span all the code. The linker moves the debug information of
 * what it discards to address 0, 1 or the highest, which lie outside. */
void elf_file_code_bounds(const ElfFile *file, uint64_t *start, uint64_t *end);

/* The bytes from `link_address` to the end of its segment, which must have `flags`, such as PF_X.
 * The cursor has failed if there is no such segment. */
Cursor elf_file_loaded(const ElfFile *file, uint64_t link_address, uint32_t flags);

/* Where in the file those bytes begin, or 0. */
uint64_t elf_file_offset(const ElfFile *file, uint64_t link_address, uint32_t flags);

/* The word that is loaded at `link_address`, before relocation, or 0. */
uint64_t elf_file_word(const ElfFile *file, uint64_t link_address);

bool elf_file_link_address(const ElfFile *file, uint64_t offset, uint64_t *link_address);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(ElfFile, elf_file_free)
