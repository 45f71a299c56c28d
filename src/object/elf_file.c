#include "object/elf_file.h"

#include "base/descriptor.h"
#include "base/table.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <libdeflate.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    CHUNK_SIZE = 1 << 16
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Elf, elf_end)

/* The type is checked before as well as after. */
int elf_file_open_regular(const char *path, struct stat *status)
{
    if (stat(path, status) != 0 || !S_ISREG(status->st_mode))
        return -1;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (descriptor >= 0 && (fstat(descriptor, status) != 0 || !S_ISREG(status->st_mode))) {
        close(descriptor);
        return -1;
    }
    return descriptor;
}

bool elf_file_is_at(const ElfFile *file, int descriptor)
{
    struct stat now;
    const struct stat *then = &file->status;
    return fstat(descriptor, &now) == 0 && now.st_dev == then->st_dev &&
           now.st_ino == then->st_ino && now.st_size == then->st_size &&
           now.st_mtim.tv_sec == then->st_mtim.tv_sec &&
           now.st_mtim.tv_nsec == then->st_mtim.tv_nsec;
}

static int reopen_at(const ElfFile *file, const char *path)
{
    struct stat status;
    int descriptor = elf_file_open_regular(path, &status);
    if (descriptor < 0 || elf_file_is_at(file, descriptor))
        return descriptor;
    close(descriptor);
    return -1;
}

int elf_file_reopen(const ElfFile *file, const char *other_path)
{
    int descriptor = reopen_at(file, file->path);
    return descriptor >= 0 ? descriptor : reopen_at(file, other_path);
}

static bool read_fully(int descriptor, uint8_t *bytes, size_t size, uint64_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(descriptor, bytes + done, size - done, (off_t)(offset + done));
        if (got <= 0)
            return false;
        done += (size_t)got;
    }
    return true;
}

/* A part that the headers place outside the file is passed over: its readers check bounds. */
static bool copy_part(ElfFile *file, int descriptor, uint64_t offset, uint64_t size)
{
    if (offset > file->size || size > file->size - offset)
        return true;
    return read_fully(descriptor, file->image + offset, size, offset);
}

static bool is_dwarf(const char *name)
{
    return (g_str_has_prefix(name, ".debug_") || g_str_has_prefix(name, ".zdebug_")) &&
           !g_str_has_suffix(name, "debug_frame");
}

static bool is_needed(const GElf_Shdr *header, const char *name)
{
    static const char *const prefixes[] = {
        ".init",      ".fini", ".eh_frame", ".debug_frame", ".zdebug_frame",
        ".gnu_debug", ".plt",  ".iplt",     ".got",         ".opd",
    };
    if (header->sh_type != SHT_PROGBITS)
        return header->sh_type != SHT_NOBITS && header->sh_type != SHT_GNU_HASH;
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++) {
        if (g_str_has_prefix(name, prefixes[i]))
            return true;
    }
    return false;
}

static bool is_needed_for_go(const char *name)
{
    return g_str_has_prefix(name, ".go") || g_str_has_prefix(name, ".data.rel.ro") ||
           g_str_equal(name, ".noptrdata");
}

static const char *section_name(Elf *elf, const GElf_Shdr *header)
{
    size_t names;
    const char *name =
        elf_getshdrstrndx(elf, &names) == 0 ? elf_strptr(elf, names, header->sh_name) : NULL;
    return name ? name : "";
}

static bool is_go(Elf *elf)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        if (gelf_getshdr(section, &header) && g_str_equal(section_name(elf, &header), ".noptrdata"))
            return true;
    }
    return false;
}

static bool copy_needed_parts(ElfFile *file, int descriptor)
{
    g_autoptr(Elf) elf = elf_begin(descriptor, ELF_C_READ, NULL);
    GElf_Ehdr header;
    size_t sections;
    size_t segments;
    if (!gelf_getehdr(elf, &header) || elf_getshdrnum(elf, &sections) != 0 ||
        elf_getphdrnum(elf, &segments) != 0)
        return false;
    if (sections == 0)
        return copy_part(file, descriptor, 0, file->size);

    bool copied = copy_part(file, descriptor, 0, sizeof header) &&
                  copy_part(file, descriptor, header.e_phoff, segments * header.e_phentsize) &&
                  copy_part(file, descriptor, header.e_shoff, sections * header.e_shentsize);
    bool go = is_go(elf);
    for (size_t i = 1; copied && i < sections; i++) {
        GElf_Shdr section;
        if (!gelf_getshdr(elf_getscn(elf, i), &section))
            continue;
        const char *name = section_name(elf, &section);
        if (is_needed(&section, name) || (go && is_needed_for_go(name)))
            copied = copy_part(file, descriptor, section.sh_offset, section.sh_size);
    }
    return copied && elf_file_is_at(file, descriptor);
}

static void list_sections(ElfFile *file)
{
    if (elf_getshdrnum(file->elf, &file->section_count) != 0)
        file->section_count = 0;
    file->sections = g_new0(ElfSection, file->section_count);
    for (size_t i = 0; i < file->section_count; i++) {
        ElfSection *section = &file->sections[i];
        section->handle = elf_getscn(file->elf, i);
        gelf_getshdr(section->handle, &section->header);
        section->name = section_name(file->elf, &section->header);
    }
}

static void list_segments(ElfFile *file)
{
    if (elf_getphdrnum(file->elf, &file->segment_count) != 0)
        file->segment_count = 0;
    file->segments = g_new0(GElf_Phdr, file->segment_count);
    for (size_t i = 0; i < file->segment_count; i++)
        gelf_getphdr(file->elf, (int)i, &file->segments[i]);
}

static bool parse(ElfFile *file)
{
    file->elf = elf_memory((char *)file->image, file->size);
    if (!gelf_getehdr(file->elf, &file->header))
        return false;
    file->swap = (file->header.e_ident[EI_DATA] == ELFDATA2MSB) != HOST_IS_BIG_ENDIAN;
    file->word_size = file->header.e_ident[EI_CLASS] == ELFCLASS32 ? 4 : 8;
    list_sections(file);
    list_segments(file);
    const void *id;
    ssize_t size = dwelf_elf_gnu_build_id(file->elf, &id);
    if (size > 0)
        file->build_id = build_id_make(id, (size_t)size);
    return true;
}

/* The image is private and writable because libelf edits section headers in place. */
static ElfFile *file_new(int descriptor, size_t size)
{
    elf_version(EV_CURRENT);
    int flags = MAP_PRIVATE | MAP_NORESERVE | (descriptor < 0 ? MAP_ANONYMOUS : 0);
    void *image = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, descriptor, 0);
    if (image == MAP_FAILED)
        return NULL;
    ElfFile *file = g_new0(ElfFile, 1);
    file->image = image;
    file->size = size;
    return file;
}

ElfFile *elf_file_open(const char *path, ElfAccess access)
{
    struct stat status;
    g_auto(Descriptor) descriptor = elf_file_open_regular(path, &status);
    if (descriptor < 0)
        return NULL;
    g_autoptr(ElfFile) file =
        file_new(access == ELF_ACCESS_MAP ? descriptor : -1, (size_t)status.st_size);
    if (!file)
        return NULL;
    file->path = g_strdup(path);
    file->status = status;
    file->access = access;
    if (access == ELF_ACCESS_COPY && !copy_needed_parts(file, descriptor))
        return NULL;
    return parse(file) ? g_steal_pointer(&file) : NULL;
}

ElfFile *elf_file_from_memory(const void *bytes, size_t size)
{
    g_autoptr(ElfFile) file = file_new(-1, size);
    if (!file)
        return NULL;
    memcpy(file->image, bytes, size);
    return parse(file) ? g_steal_pointer(&file) : NULL;
}

void elf_file_free(ElfFile *file)
{
    elf_end(file->elf);
    munmap(file->image, file->size);
    g_free(file->sections);
    g_free(file->segments);
    g_free(file->path);
    g_free(file);
}

bool elf_file_load_part(ElfFile *file, const char *other_path, uint64_t offset, uint64_t size)
{
    if (!file->path || file->access == ELF_ACCESS_MAP)
        return true;
    g_auto(Descriptor) descriptor = elf_file_reopen(file, other_path);
    return descriptor >= 0 && copy_part(file, descriptor, offset, size) &&
           elf_file_is_at(file, descriptor);
}

bool elf_file_load_dwarf(ElfFile *file)
{
    if (file->access == ELF_ACCESS_MAP)
        return true;
    g_auto(Descriptor) descriptor = reopen_at(file, file->path);
    if (descriptor < 0)
        return false;
    for (size_t i = 0; i < file->section_count; i++) {
        const ElfSection *section = &file->sections[i];
        if (is_dwarf(section->name) && section->header.sh_type != SHT_NOBITS &&
            !copy_part(file, descriptor, section->header.sh_offset, section->header.sh_size))
            return false;
    }
    return elf_file_is_at(file, descriptor);
}

typedef uint64_t Digest(uint64_t so_far, const uint8_t *bytes, size_t size);

/* Reads the file again, since the image may be partial or edited. */
static bool digest_file(const ElfFile *file, Digest *digest, uint64_t *result)
{
    *result = 0;
    if (!file->path) {
        *result = digest(0, file->image, file->size);
        return true;
    }
    g_auto(Descriptor) descriptor = reopen_at(file, file->path);
    g_autofree uint8_t *chunk = g_malloc(CHUNK_SIZE);
    for (size_t offset = 0; offset < file->size; offset += CHUNK_SIZE) {
        size_t size = MIN(file->size - offset, CHUNK_SIZE);
        if (!read_fully(descriptor, chunk, size, offset))
            return false;
        *result = digest(*result, chunk, size);
    }
    return elf_file_is_at(file, descriptor);
}

/* Recordings store the result, so neither this nor the chunk size may change. */
static uint64_t digest_xxh3(uint64_t so_far, const uint8_t *bytes, size_t size)
{
    return XXH3_64bits_withSeed(bytes, size, so_far);
}

static uint64_t digest_crc(uint64_t so_far, const uint8_t *bytes, size_t size)
{
    return libdeflate_crc32((uint32_t)so_far, bytes, size);
}

uint64_t elf_file_fingerprint(const ElfFile *file)
{
    uint64_t hash;
    return digest_file(file, digest_xxh3, &hash) ? MAX(hash, 1) : 0;
}

bool elf_file_has_crc(const ElfFile *file, uint32_t crc)
{
    uint64_t actual;
    return digest_file(file, digest_crc, &actual) && actual == crc;
}

const ElfSection *elf_file_section(const ElfFile *file, const char *name)
{
    for (size_t i = 0; i < file->section_count; i++) {
        const ElfSection *section = &file->sections[i];
        if (section->header.sh_type != SHT_NOBITS && strcmp(section->name, name) == 0)
            return section;
    }
    return NULL;
}

const ElfSection *elf_file_section_of_type(const ElfFile *file, uint32_t type)
{
    for (size_t i = 0; i < file->section_count; i++) {
        if (file->sections[i].header.sh_type == type)
            return &file->sections[i];
    }
    return NULL;
}

Cursor elf_file_contents(const ElfFile *file, const ElfSection *section)
{
    Cursor image = cursor_make(file->image, file->size, file->swap);
    if (!section || section->header.sh_type == SHT_NOBITS) {
        cursor_fail(&image);
        return image;
    }
    cursor_bytes(&image, section->header.sh_offset);
    return cursor_slice(&image, section->header.sh_size);
}

Cursor elf_file_inflated(const ElfFile *file, const ElfSection *section)
{
    const Elf_Data *data = section ? elf_getdata(section->handle, NULL) : NULL;
    return data && data->d_buf ? cursor_make(data->d_buf, data->d_size, file->swap) : (Cursor){0};
}

const ElfSection *elf_file_section_at(const ElfFile *file, uint64_t link_address, uint64_t flag)
{
    for (size_t i = 0; i < file->section_count; i++) {
        const GElf_Shdr *header = &file->sections[i].header;
        if ((header->sh_flags & flag) && link_address - header->sh_addr < header->sh_size)
            return &file->sections[i];
    }
    return NULL;
}

void elf_file_code_bounds(const ElfFile *file, uint64_t *start, uint64_t *end)
{
    *start = UINT64_MAX;
    *end = 0;
    for (size_t i = 0; i < file->section_count; i++) {
        const GElf_Shdr *header = &file->sections[i].header;
        if (header->sh_flags & SHF_EXECINSTR) {
            *start = MIN(*start, header->sh_addr);
            *end = MAX(*end, header->sh_addr + header->sh_size);
        }
    }
}

Cursor elf_file_loaded(const ElfFile *file, uint64_t link_address, uint32_t flags)
{
    Cursor image = cursor_make(file->image, file->size, file->swap);
    for (size_t i = 0; i < file->segment_count; i++) {
        const GElf_Phdr *segment = &file->segments[i];
        uint64_t within = link_address - segment->p_vaddr;
        if (segment->p_type == PT_LOAD && (segment->p_flags & flags) == flags &&
            within < segment->p_filesz) {
            cursor_bytes(&image, segment->p_offset + within);
            return cursor_slice(&image, MIN(segment->p_filesz - within, cursor_remaining(&image)));
        }
    }
    cursor_fail(&image);
    return image;
}

uint64_t elf_file_offset(const ElfFile *file, uint64_t link_address, uint32_t flags)
{
    Cursor bytes = elf_file_loaded(file, link_address, flags);
    return cursor_remaining(&bytes) ? (uint64_t)(bytes.at - file->image) : 0;
}

uint64_t elf_file_word(const ElfFile *file, uint64_t link_address)
{
    Cursor bytes = elf_file_loaded(file, link_address, 0);
    return cursor_word(&bytes, file->word_size);
}

bool elf_file_link_address(const ElfFile *file, uint64_t offset, uint64_t *link_address)
{
    for (size_t i = 0; i < file->segment_count; i++) {
        const GElf_Phdr *segment = &file->segments[i];
        if (segment->p_type == PT_LOAD && offset - segment->p_offset < segment->p_filesz) {
            *link_address = offset - segment->p_offset + segment->p_vaddr;
            return true;
        }
    }
    return false;
}
