#include "object/frame_section.h"

#include <gelf.h>
#include <string.h>

typedef struct {
    uint64_t start;
    uint32_t entry;
} IndexedFunction;

static CfiSection make_section(Elf *elf, const void *bytes, uint64_t size, uint64_t address)
{
    const char *identity = elf_getident(elf, NULL);
    if (!identity || !bytes)
        return (CfiSection){0};
    return (CfiSection){
        .bytes = bytes,
        .size = (uint32_t)MIN(size, INT32_MAX),
        .address = address,
        .word_size = identity[EI_CLASS] == ELFCLASS32 ? 4 : 8,
        .swap = (identity[EI_DATA] == ELFDATA2MSB) != HOST_IS_BIG_ENDIAN,
    };
}

static Elf_Scn *find_section(Elf *elf, const char *name, GElf_Shdr *header)
{
    size_t names;
    if (elf_getshdrstrndx(elf, &names) != 0)
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (gelf_getshdr(section, header) && header->sh_type != SHT_NOBITS &&
            g_strcmp0(elf_strptr(elf, names, header->sh_name), name) == 0)
            return section;
    }
    return NULL;
}

static CfiSection read_section(Elf *elf, const char *name)
{
    GElf_Shdr header;
    Elf_Scn *section = find_section(elf, name, &header);
    if (!section || ((header.sh_flags & SHF_COMPRESSED) && elf_compress(section, 0, 0) < 0))
        return (CfiSection){0};
    /* This fails, harmlessly, if libdw has been here first. */
    if (g_str_has_prefix(name, ".zdebug"))
        elf_compress_gnu(section, 0, 0);
    Elf_Data *data = elf_getdata(section, NULL);
    return data ? make_section(elf, data->d_buf, data->d_size, header.sh_addr) : (CfiSection){0};
}

/* The first segment of a type; for PT_LOAD, the part from `address` on of the one that holds it. */
static CfiSection read_segment(Elf *elf, uint32_t type, uint64_t address)
{
    size_t file_size = 0;
    const char *file = elf_rawfile(elf, &file_size);
    GElf_Phdr segment;
    for (int i = 0; file && gelf_getphdr(elf, i, &segment); i++) {
        uint64_t skipped = type == PT_LOAD ? address - segment.p_vaddr : 0;
        if (segment.p_type != type || segment.p_offset > file_size)
            continue;
        uint64_t size = MIN(segment.p_filesz, file_size - segment.p_offset);
        if (skipped < size)
            return make_section(elf, file + segment.p_offset + skipped, size - skipped,
                                segment.p_vaddr + skipped);
    }
    return (CfiSection){0};
}

static int compare_starts(const void *first, const void *second)
{
    uint64_t left = ((const IndexedFunction *)first)->start;
    uint64_t right = ((const IndexedFunction *)second)->start;
    return (left > right) - (left < right);
}

static void index_functions(FrameSection *frames)
{
    frames->functions = g_array_new(false, false, sizeof(IndexedFunction));
    uint32_t entry = 0;
    do {
        /* Linkers leave the entries of discarded functions in .debug_frame, at address 0. */
        CfiFunction function;
        if (cfi_parse_function(&frames->section, entry, &function) && function.start != 0) {
            IndexedFunction indexed = {function.start, entry};
            g_array_append_val(frames->functions, indexed);
        }
    } while (cfi_skip_entry(&frames->section, &entry));
    g_array_sort(frames->functions, compare_starts);
}

void frame_section_init_eh(FrameSection *frames, Elf *elf)
{
    *frames = (FrameSection){.section = read_section(elf, ".eh_frame")};
    CfiSection header = read_segment(elf, PT_GNU_EH_FRAME, 0);
    CfiIndex index;
    if (cfi_index_parse(&header, &index)) {
        if (!frames->section.bytes)
            frames->section = read_segment(elf, PT_LOAD, index.eh_frame_address);
        if (frames->section.address == index.eh_frame_address)
            frames->index = index;
    }
    if (frames->index.count == 0)
        index_functions(frames);
}

void frame_section_init_debug(FrameSection *frames, Elf *elf)
{
    *frames = (FrameSection){.section = read_section(elf, ".debug_frame")};
    if (!frames->section.bytes)
        frames->section = read_section(elf, ".zdebug_frame");
    frames->section.is_debug_frame = true;
    index_functions(frames);
}

void frame_section_clear(FrameSection *frames)
{
    g_clear_pointer(&frames->functions, g_array_unref);
    *frames = (FrameSection){0};
}

static const IndexedFunction *function_at(const FrameSection *frames, uint32_t position)
{
    return &g_array_index(frames->functions, IndexedFunction, position);
}

/* How many functions start at or before the address. */
static uint32_t rank(const FrameSection *frames, uint64_t link_address)
{
    if (!frames->functions)
        return cfi_index_rank(&frames->index, link_address);
    uint32_t low = 0;
    uint32_t high = frames->functions->len;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (function_at(frames, middle)->start <= link_address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool frame_section_find(const FrameSection *frames, uint64_t link_address, CfiFunction *function)
{
    uint32_t count = rank(frames, link_address);
    if (count == 0)
        return false;
    uint64_t entry = frames->functions ? function_at(frames, count - 1)->entry
                                       : cfi_index_entry(&frames->index, count - 1);
    return cfi_parse_function(&frames->section, entry, function) &&
           link_address >= function->start && link_address < function->end;
}

uint64_t frame_section_next_start(const FrameSection *frames, uint64_t link_address)
{
    uint32_t next = rank(frames, link_address);
    if (frames->functions)
        return next < frames->functions->len ? function_at(frames, next)->start : UINT64_MAX;
    return next < frames->index.count ? cfi_index_start(&frames->index, next) : UINT64_MAX;
}
