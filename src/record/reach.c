#include "record/reach.h"

#include "base/descriptor.h"
#include "core/cursor.h"
#include "stream/procfs.h"

#include <fcntl.h>

enum {
    CHUNK_SIZE = 4096, /* No page is smaller. */
    CACHED_CHUNKS = 8192,
    /* From this size on, it pays to ask which pages were never touched. */
    SPARSE_SIZE = 256 * 1024,
    PAGES_AT_ONCE = 512,
};

#define PAGE_IS_PRESENT_OR_SWAPPED (UINT64_C(3) << 62)

/* A private, writable mapping. */
typedef struct {
    uint64_t start;
    uint64_t end;
    bool is_of_libc;
} Area;

typedef struct {
    const ReachRequest *request;
    int memory;
    int pagemap;
    GArray *areas;
    Extent *blocks;
    guint block_count;
    guint last_rank;
    GArray *pending; /* Of guint: blocks that are reached, but not yet searched. */
    bool in_libc;
    uint64_t cached[CACHED_CHUNKS]; /* Their addresses. */
    uint8_t chunks[CACHED_CHUNKS][CHUNK_SIZE];
} Marker;

static int open_of_task(const ReachRequest *request, int32_t tid, const char *name)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/task/%d/%s", request->pid, tid, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

static GArray *read_areas(const ReachRequest *request)
{
    GArray *areas = g_array_new(FALSE, FALSE, sizeof(Area));
    g_autofree char *path = g_strdup_printf("/proc/%d/task/%d/maps", request->pid, request->tid);
    g_autofree char *text = NULL;
    g_file_get_contents(path, &text, NULL, NULL);
    for (char *rest = text, *line; (line = strsep(&rest, "\n")) && *line;) {
        Area area = {g_ascii_strtoull(line, &line, 16)};
        area.end = g_ascii_strtoull(line + 1, &line, 16);
        area.is_of_libc = strstr(line, "/libc.so") != NULL;
        if (g_str_has_prefix(line, " rw") && line[4] == 'p')
            g_array_append_val(areas, area);
    }
    return areas;
}

/* The first block that ends after `address`. */
static guint rank(const Marker *marker, uint64_t address)
{
    guint low = 0;
    for (guint high = marker->block_count; low < high;) {
        guint middle = low + (high - low) / 2;
        if (marker->blocks[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* libc's allocator points at the header of free memory, which overlaps the block before it. */
static bool is_next_header(const Marker *marker, const Extent *block, uint64_t pointer)
{
    return marker->in_libc && pointer > block->start &&
           block->end - pointer <= marker->request->message.word_size;
}

static void follow(Marker *marker, uint64_t pointer)
{
    if (pointer < marker->blocks[0].start || pointer >= marker->blocks[marker->block_count - 1].end)
        return;
    /* Neighbouring words tend to point into the same block, or the same gap. */
    guint index = marker->last_rank;
    if (pointer >= marker->blocks[index].end || (index && pointer < marker->blocks[index - 1].end))
        index = marker->last_rank = rank(marker, pointer);
    Extent *block = &marker->blocks[index];
    if (pointer >= block->start && !block->is_reached && !is_next_header(marker, block, pointer)) {
        block->is_reached = true;
        g_array_append_val(marker->pending, index);
    }
}

static const uint8_t *read_chunk(Marker *marker, uint64_t address)
{
    size_t slot = address / CHUNK_SIZE % CACHED_CHUNKS;
    if (marker->cached[slot] != address &&
        pread(marker->memory, marker->chunks[slot], CHUNK_SIZE, (off_t)address) != CHUNK_SIZE)
        memset(marker->chunks[slot], 0, CHUNK_SIZE);
    marker->cached[slot] = address;
    return marker->chunks[slot];
}

static void search_words(Marker *marker, uint64_t start, uint64_t end)
{
    uint64_t word = marker->request->message.word_size;
    for (uint64_t at = (start + word - 1) & -word; at + word <= end;) {
        uint64_t base = at - at % CHUNK_SIZE;
        const uint8_t *chunk = read_chunk(marker, base);
        for (; at + word <= MIN(end, base + CHUNK_SIZE); at += word)
            follow(marker, word == 4 ? load_u32(chunk + (at - base), false)
                                     : load_u64(chunk + (at - base), false));
    }
}

static void search(Marker *marker, uint64_t start, uint64_t end)
{
    uint64_t page = (uint64_t)getpagesize();
    while (start < end && end - start >= SPARSE_SIZE) {
        uint64_t entries[PAGES_AT_ONCE];
        ssize_t size = pread(marker->pagemap, entries, sizeof entries,
                             (off_t)(start / page * sizeof *entries));
        if (size <= 0)
            break;
        for (size_t i = 0; i < (size_t)size / sizeof *entries && start < end; i++) {
            uint64_t next = MIN(end, start - start % page + page);
            if (entries[i] & PAGE_IS_PRESENT_OR_SWAPPED)
                search_words(marker, start, next);
            start = next;
        }
    }
    search_words(marker, start, end);
}

/* The first area that ends after `address`. */
static guint rank_area(const Marker *marker, uint64_t address)
{
    guint low = 0;
    for (guint high = marker->areas->len; low < high;) {
        guint middle = low + (high - low) / 2;
        if (g_array_index(marker->areas, Area, middle).end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* A root that lies in a block, as a stack may, reaches that block. */
static void search_root(Marker *marker, uint64_t start, uint64_t end)
{
    for (guint i = rank_area(marker, start); i < marker->areas->len; i++) {
        const Area *area = &g_array_index(marker->areas, Area, i);
        if (area->start >= end)
            break;
        marker->in_libc = area->is_of_libc;
        uint64_t at = MAX(start, area->start);
        uint64_t stop = MIN(end, area->end);
        for (guint next = at < stop ? rank(marker, at) : 0; at < stop; next++) {
            bool meets_block = next < marker->block_count && marker->blocks[next].start < stop;
            search(marker, at, meets_block ? marker->blocks[next].start : stop);
            at = meets_block ? marker->blocks[next].end : stop;
        }
    }
    marker->in_libc = false;
}

static void search_stack(Marker *marker, uint64_t pointer)
{
    follow(marker, pointer);
    guint index = rank_area(marker, pointer);
    const Area *area = &g_array_index(marker->areas, Area, index);
    if (index < marker->areas->len && pointer >= area->start)
        search_root(marker, pointer, area->end);
}

/* The file ends with a blocked thread's stack pointer and program counter, and before them has the
 * arguments of its system call. False if the thread is running. */
static bool search_thread(Marker *marker, int32_t tid)
{
    g_auto(Descriptor) file = open_of_task(marker->request, tid, "syscall");
    char text[256] = "";
    if (read(file, text, sizeof text - 1) <= 0)
        return false;
    g_auto(GStrv) words = g_strsplit(text, " ", 0);
    guint count = g_strv_length(words);
    for (guint i = 1; i + 2 < count; i++)
        follow(marker, g_ascii_strtoull(words[i], NULL, 16));
    if (count >= 3)
        search_stack(marker, g_ascii_strtoull(words[count - 2], NULL, 16));
    return count >= 3;
}

static void search_roots(Marker *marker)
{
    const ReachRequest *request = marker->request;
    bool is_partial = request->is_partial;
    g_autoptr(GArray) threads = procfs_threads(request->pid);
    for (guint i = 0; i < threads->len; i++) {
        int32_t tid = g_array_index(threads, int32_t, i);
        if (tid != request->tid && !search_thread(marker, tid))
            is_partial = true;
    }
    search_stack(marker, request->message.stack_pointer);
    for (guint i = 0; i < request->roots->len; i++) {
        const Extent *root = &g_array_index(request->roots, Extent, i);
        search_root(marker, root->start, root->end);
    }
    if (is_partial)
        search_root(marker, 0, UINT64_MAX);
}

static int compare_extents(const void *first, const void *second)
{
    const Extent *a = first;
    const Extent *b = second;
    return (a->start > b->start) - (a->start < b->start);
}

bool reach_mark(const ReachRequest *request, GArray *blocks)
{
    if (blocks->len == 0)
        return true;
    g_auto(Descriptor) memory = open_of_task(request, request->tid, "mem");
    g_auto(Descriptor) pagemap = open_of_task(request, request->tid, "pagemap");
    g_autoptr(GArray) areas = read_areas(request);
    g_autoptr(GArray) pending = g_array_new(FALSE, FALSE, sizeof(guint));
    uint32_t word = request->message.word_size;
    if (memory < 0 || areas->len == 0 || (word != 4 && word != 8))
        return false;
    g_array_sort(blocks, compare_extents);
    g_autofree Marker *marker = g_new0(Marker, 1);
    marker->request = request;
    marker->memory = memory;
    marker->pagemap = pagemap;
    marker->areas = areas;
    marker->blocks = &g_array_index(blocks, Extent, 0);
    marker->block_count = blocks->len;
    marker->pending = pending;
    for (guint i = 0; i < blocks->len; i++) {
        if (marker->blocks[i].is_reached)
            g_array_append_val(pending, i);
    }
    search_roots(marker);
    while (pending->len > 0) {
        const Extent *block = &marker->blocks[g_array_index(pending, guint, pending->len - 1)];
        g_array_set_size(pending, pending->len - 1);
        search(marker, block->start, block->end);
    }
    return true;
}
