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

/* The word that is loaded at `link_address`, before relocation, or 0. */
uint64_t elf_file_word(const ElfFile *file, uint64_t link_address);

bool elf_file_link_address(const ElfFile *file, uint64_t offset, uint64_t *link_address);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(ElfFile, elf_file_free)
