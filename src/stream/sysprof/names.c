#include "stream/sysprof/names.h"

#include "object/kallsyms.h"
#include "object/object.h"
#include "perfdata/extension.h"

#define JIT_PATH "[JIT]"
/* No CPU has such addresses, and a capture's numbers for generated functions lie just below. */
#define JIT_START UINT64_C(0xe100000000000000)
#define FIRST_KERNEL_ADDRESS UINT64_C(0xf000000000000000)

enum {
    KERNEL_OBJECT,
    JIT_OBJECT,
    JIT_FUNCTION_SIZE = 2, /* A caller is looked up one byte before its address. */
    LONGEST_NAME = 4096,
    TABLE_ENTRY_SIZE = 32,
};

/* Addresses in a process until it is placed, and then offsets in an object. */
typedef struct {
    uint32_t owner; /* The process, and then the object. */
    bool is_rough;  /* It spans only the addresses that were seen, and not the whole function. */
    uint64_t start;
    uint64_t end;
    const char *name;
} Range;

typedef struct {
    Range range;
    uint32_t object;
    uint64_t bias; /* Added to an address, it gives the offset. */
    bool is_here;  /* Its file is on this machine. */
} Place;

static inline uint64_t hash_object(const StoredObject *object)
{
    return hash_pair(hash_string(object->path) + object->file.inode,
                     hash_bytes(object->build_id.bytes, BUILD_ID_MAX_SIZE));
}

static inline bool same_object(const StoredObject *a, const StoredObject *b)
{
    return g_str_equal(a->path, b->path) && build_id_equal(&a->build_id, &b->build_id) &&
           memcmp(&a->file, &b->file, sizeof a->file) == 0;
}

TABLE_DEFINE(ObjectSet, object_set, const StoredObject *, bool, hash_object, same_object)
TABLE_DEFINE(AddressTable, address_table, uint64_t, uint64_t, hash_u64, TABLE_SAME)

struct CaptureNames {
    Capture *capture;
    Arena arena;
    GPtrArray *objects; /* Of StoredObject, by index. */
    ObjectSet object_set;
    GArray *symbols; /* Of Range, placed. */
    guint encoded;   /* Of the objects, and then of the symbols. */
    char *table;
    Kallsyms *kallsyms; /* NULL unless it has addresses. */
    AddressTable kernel_hits;
    AddressTable kernel_functions;
    AddressTable jit_addresses;
};

static uint32_t add_object(CaptureNames *names, StoredObject object)
{
    bool added;
    ObjectSetSlot *slot = object_set_insert(&names->object_set, &object, &added);
    if (added) {
        object.index = names->objects->len;
        StoredObject *copy = arena_copy(&names->arena, &object, sizeof object);
        g_ptr_array_add(names->objects, copy);
        slot->key = copy;
    }
    return slot->key->index;
}

static int compare_ranges(const void *left, const void *right)
{
    const Range *a = left;
    const Range *b = right;
    if (a->owner != b->owner)
        return a->owner < b->owner ? -1 : 1;
    return (a->start > b->start) - (a->start < b->start);
}

/* What Sysprof shows in place of a name that it could not find. */
static bool is_placeholder(const char *name)
{
    g_autofree char *text = g_strndup(name, strnlen(name, LONGEST_NAME));
    return !*text || g_ascii_strncasecmp(text, "In file ", strlen("In file ")) == 0 ||
           g_str_has_suffix(text, ": inode mismatch");
}

/* Entries end with one of zeros, and strings follow. Since release 45 the first string is empty,
 * and a range is a whole function. Before, it ran from one address that was seen to another. */
static GArray *read_table(CaptureNames *names)
{
    GArray *ranges = g_array_new(false, false, sizeof(Range));
    size_t size = 0;
    names->table = capture_file(names->capture, "__symbols__", &size);
    Cursor table = capture_cursor(names->capture, names->table, names->table ? size : 0);
    while (cursor_remaining(&table)) {
        Cursor entry = cursor_slice(&table, TABLE_ENTRY_SIZE);
        Range range = {.start = cursor_u64(&entry)};
        range.end = cursor_u64(&entry);
        range.owner = cursor_u32(&entry);
        uint32_t name = cursor_u32(&entry);
        cursor_u32(&entry);
        range.is_rough = cursor_u32(&entry) != 0;
        if (entry.failed || name >= size) {
            names->capture->damaged++;
            return g_array_set_size(ranges, 0);
        }
        if (!range.start && !range.end && !range.owner && !name)
            break;
        range.name = names->table + name;
        if (name && range.start <= range.end && range.end < UINT64_MAX &&
            !is_placeholder(range.name))
            g_array_append_val(ranges, range);
    }
    bool is_old = cursor_u8(&table) != 0;
    for (guint i = 0; is_old && i < ranges->len; i++) {
        g_array_index(ranges, Range, i).is_rough = true;
        g_array_index(ranges, Range, i).end++;
    }
    g_array_sort(ranges, compare_ranges);
    return ranges;
}

static GArray *find_places(CaptureNames *names, CaptureFiles *files)
{
    GArray *places = g_array_new(false, false, sizeof(Place));
    for (guint i = 0; i < names->capture->frames->len; i++) {
        const CaptureFrame *frame = capture_frame(names->capture->frames, i);
        MapRecord map;
        if (frame->type != CAPTURE_MAP || !capture_map(names->capture, frame, &map))
            continue;
        bool is_here = capture_files_judge(files, frame, &map);
        bool is_vdso = g_str_equal(map.path, "[vdso]");
        StoredObject object = {.kind = is_vdso ? OBJECT_VDSO : OBJECT_FILE,
                               .build_id = map.build_id,
                               .file = map.file,
                               .path = map.path};
        Place place = {
            .range = {.owner = (uint32_t)frame->pid,
                      .start = map.start,
                      .end = map.start + map.size},
            .object = add_object(names, object),
            .bias = (is_vdso ? 0 : map.offset) - map.start,
            .is_here = is_here,
        };
        g_array_append_val(places, place);
    }
    g_array_sort(places, compare_ranges);
    return places;
}

/* Of a process's maps that begin at or before some address. */
typedef struct {
    const Place *furthest; /* The one that reaches furthest. */
    uint64_t rival_end;    /* How far any reaches that has something else there. */
} Sweep;

static void sweep_over(Sweep *sweep, const Place *place)
{
    const Place *best = sweep->furthest;
    if (!best || best->range.owner != place->range.owner) {
        *sweep = (Sweep){.furthest = place};
        return;
    }
    if (best->object != place->object || best->bias != place->bias)
        sweep->rival_end = MAX(sweep->rival_end, MIN(best->range.end, place->range.end));
    if (place->range.end > best->range.end)
        sweep->furthest = place;
}

/* The table knows no time, so a name is dropped where its process mapped two things in turn. A
 * rough one also gives way to the file that it came from, which has the function's true bounds. */
static void place_symbols(CaptureNames *names, const GArray *ranges, const GArray *places)
{
    Sweep sweep = {0};
    guint next = 0;
    for (guint i = 0; i < ranges->len; i++) {
        Range range = g_array_index(ranges, Range, i);
        for (; next < places->len &&
               compare_ranges(&g_array_index(places, Place, next).range, &range) <= 0;
             next++)
            sweep_over(&sweep, &g_array_index(places, Place, next));
        const Place *place = sweep.furthest;
        if (range.start >= FIRST_KERNEL_ADDRESS && !names->kallsyms) {
            range.owner = KERNEL_OBJECT;
            g_array_append_val(names->symbols, range);
        } else if (place && place->range.owner == range.owner && range.start < place->range.end &&
                   range.start >= sweep.rival_end && !(range.is_rough && place->is_here)) {
            range.owner = place->object;
            range.start += place->bias;
            range.end = MIN(range.end, place->range.end) + place->bias;
            g_array_append_val(names->symbols, range);
        }
    }
}

/* Each process has its own rough range of a function. A range may begin at a return address, and
 * those are looked up one byte before. */
static void join_rough_symbols(GArray *symbols)
{
    g_array_sort(symbols, compare_ranges);
    guint kept = 0;
    for (guint i = 0; i < symbols->len; i++) {
        Range range = g_array_index(symbols, Range, i);
        Range *last = kept ? &g_array_index(symbols, Range, kept - 1) : NULL;
        bool follows = last && last->owner == range.owner;
        if (range.is_rough && follows && strncmp(last->name, range.name, LONGEST_NAME) == 0) {
            last->end = MAX(last->end, range.end);
            continue;
        }
        if (range.is_rough && range.start > (follows ? last->end : 0))
            range.start--;
        g_array_index(symbols, Range, kept++) = range;
    }
    g_array_set_size(symbols, kept);
}

static void read_jit_names(CaptureNames *names, const CaptureFrame *fact)
{
    Cursor body = capture_body(names->capture, fact);
    for (uint32_t count = cursor_u32(&body); count > 0; count--) {
        uint64_t number = cursor_u64(&body);
        uint64_t offset = (uint64_t)names->jit_addresses.count * JIT_FUNCTION_SIZE;
        Range range = {JIT_OBJECT, false, offset, offset + JIT_FUNCTION_SIZE, cursor_string(&body)};
        if (body.failed) {
            names->capture->damaged++;
            return;
        }
        if (address_table_find(&names->jit_addresses, number))
            continue;
        address_table_insert(&names->jit_addresses, number, NULL)->value = JIT_START + offset + 1;
        g_array_append_val(names->symbols, range);
    }
}

CaptureNames *capture_names_new(Capture *capture, CaptureFiles *files)
{
    CaptureNames *names = g_new(CaptureNames, 1);
    *names = (CaptureNames){.capture = capture,
                            .objects = g_ptr_array_new(),
                            .symbols = g_array_new(false, false, sizeof(Range))};
    add_object(names, (StoredObject){.kind = OBJECT_KERNEL, .path = KERNEL_PATH});
    add_object(names, (StoredObject){.kind = OBJECT_FILE, .path = JIT_PATH});

    size_t size;
    char *listing = capture_file(capture, "/proc/kallsyms", &size);
    names->kallsyms = listing ? kallsyms_parse(listing) : NULL;
    if (names->kallsyms && kallsyms_is_empty(names->kallsyms))
        g_clear_pointer(&names->kallsyms, kallsyms_free);

    g_autoptr(GArray) ranges = read_table(names);
    if (ranges->len) {
        g_autoptr(GArray) places = find_places(names, files);
        place_symbols(names, ranges, places);
        join_rough_symbols(names->symbols);
    }
    for (guint i = 0; i < capture->facts->len; i++) {
        if (capture_frame(capture->facts, i)->type == CAPTURE_JIT_NAMES)
            read_jit_names(names, capture_frame(capture->facts, i));
    }
    return names;
}

void capture_names_free(CaptureNames *names)
{
    g_clear_pointer(&names->kallsyms, kallsyms_free);
    address_table_clear(&names->kernel_hits);
    address_table_clear(&names->kernel_functions);
    address_table_clear(&names->jit_addresses);
    object_set_clear(&names->object_set);
    g_ptr_array_unref(names->objects);
    g_array_unref(names->symbols);
    arena_clear(&names->arena);
    g_free(names->table);
    g_free(names);
}

static void encode_range(GByteArray *out, const Range *range)
{
    g_autofree char *name = g_strndup(range->name, strnlen(range->name, LONGEST_NAME));
    extension_encode_symbol(out, &(StoredSymbol){.object_index = range->owner,
                                                 .offset = range->start,
                                                 .size = range->end - range->start,
                                                 .name = name});
}

bool capture_names_encode_next(CaptureNames *names, GByteArray *out)
{
    guint objects = names->objects->len;
    if (names->encoded < objects)
        extension_encode_object(out, names->objects->pdata[names->encoded]);
    else if (names->encoded - objects < names->symbols->len)
        encode_range(out, &g_array_index(names->symbols, Range, names->encoded - objects));
    else
        return false;
    names->encoded++;
    return true;
}

bool capture_names_kernel_map(const CaptureNames *names, MapRecord *map)
{
    uint64_t text = names->kallsyms ? kallsyms_anchor(names->kallsyms, "_text") : 0;
    *map = (MapRecord){.start = text, .size = ~text, .offset = text, .path = KERNEL_PATH "_text"};
    return text != 0;
}

void capture_names_hit_kernel(CaptureNames *names, uint64_t address, GByteArray *out)
{
    bool added = false;
    if (names->kallsyms)
        address_table_insert(&names->kernel_hits, address, &added);
    const KernelSymbol *symbol = added ? kallsyms_find(names->kallsyms, address) : NULL;
    if (!symbol)
        return;
    address_table_insert(&names->kernel_functions, symbol->address, &added);
    if (added)
        encode_range(out, &(Range){KERNEL_OBJECT, false, symbol->address,
                                   symbol->address + symbol->size, symbol->name});
}

uint64_t capture_names_jit_address(const CaptureNames *names, uint64_t entry)
{
    const uint64_t *address = address_table_find(&names->jit_addresses, entry);
    return address ? *address : 0;
}

MapRecord capture_names_jit_map(const CaptureNames *names)
{
    return (MapRecord){.start = JIT_START,
                       .size = (uint64_t)names->jit_addresses.count * JIT_FUNCTION_SIZE,
                       .path = JIT_PATH};
}
