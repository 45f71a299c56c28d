/* pprof's gzipped protocol buffer. Messages that follow one another read as one, so each item is
 * packed alone as soon as it is known. */
#include "query/dimension.h"
#include "views/export/formats.h"
#include "views/export/notation.h"

#include <errno.h>
#include <pprof.pb-c.h>
#define ZLIB_CONST
#include <zlib.h>

enum {
    BLOCK_SIZE = 64 * 1024,
    GZIP_WINDOW_BITS = MAX_WBITS + 16,
    MEMORY_LEVEL = 8,
    LABELS_LIMIT = 3 + DETAIL_COUNT,
};

/* An object is shared by processes that map it at different addresses, so it gets a made-up one. */
#define MAPPING_SPACING (UINT64_C(1) << 40)

typedef struct {
    NodeId node;
    TaskId task;
    DetailsId details;
} SumKey;

static uint64_t hash_sum_key(SumKey key)
{
    return hash_pair((uint64_t)key.task << 32 | key.node, key.details);
}

#define SAME_BYTES(a, b) (memcmp(&(a), &(b), sizeof(a)) == 0)
TABLE_DEFINE(SumTable, sum_table, SumKey, int64_t *, hash_sum_key, SAME_BYTES)
TABLE_DEFINE(IdTable, id_table, uint64_t, uint32_t, hash_u64, TABLE_SAME)
TABLE_DEFINE(StringTable, string_table, const char *, uint32_t, hash_string, TABLE_SAME_STRING)

typedef struct {
    uint32_t id;
    uint64_t base; /* An address less its offset. */
} Placement;

/* A node that is innermost in its frame, as a location, and the next such node outwards. */
typedef struct {
    uint32_t location;
    NodeId caller;
} Link;

typedef struct {
    const Journal *journal;
    Output *output;
    z_stream stream;
    GByteArray *packed;
    StringTable strings;
    IdTable functions;     /* By the journal's function and a file. */
    IdTable locations;     /* By innermost and outermost place. */
    Placement *placements; /* By object. */
    Link *links;           /* By node. */
    Arena arena;
} Encoder;

static void compress_packed(Encoder *encoder, int flush)
{
    z_stream *stream = &encoder->stream;
    stream->next_in = encoder->packed->data;
    stream->avail_in = encoder->packed->len;
    do {
        char block[BLOCK_SIZE];
        stream->next_out = (uint8_t *)block;
        stream->avail_out = sizeof block;
        deflate(stream, flush);
        output_bytes(encoder->output, block, sizeof block - stream->avail_out);
    } while (stream->avail_out == 0);
    g_byte_array_set_size(encoder->packed, 0);
}

static void put(Encoder *encoder, const Pprof__Profile *part)
{
    guint start = encoder->packed->len;
    g_byte_array_set_size(encoder->packed, start + (guint)pprof__profile__get_packed_size(part));
    pprof__profile__pack(part, encoder->packed->data + start);
    if (encoder->packed->len >= BLOCK_SIZE)
        compress_packed(encoder, Z_NO_FLUSH);
}

#define PUT_ITEM(encoder, list, item)                                                              \
    do {                                                                                           \
        Pprof__Profile part = PPROF__PROFILE__INIT;                                                \
        __typeof__(*part.list) only = (item);                                                      \
        part.n_##list = 1;                                                                         \
        part.list = &only;                                                                         \
        put((encoder), &part);                                                                     \
    } while (0)

static uint32_t intern_string(Encoder *encoder, const char *text)
{
    bool added;
    StringTableSlot *slot = string_table_insert(&encoder->strings, text ? text : "", &added);
    if (added) {
        g_autofree char *safe = printable(slot->key);
        slot->key = arena_string(&encoder->arena, slot->key);
        slot->value = encoder->strings.count - 1;
        PUT_ITEM(encoder, strings, safe);
    }
    return slot->value;
}

static Pprof__Quantity describe_metric(Encoder *encoder, const Metric *metric)
{
    Pprof__Quantity quantity = PPROF__QUANTITY__INIT;
    quantity.name = intern_string(encoder, metric->name);
    quantity.unit = intern_string(
        encoder, metric->unit == UNIT_NANOSECONDS ? "nanoseconds" : unit_name(metric->unit));
    return quantity;
}

static void put_heading(Encoder *encoder)
{
    const Journal *journal = encoder->journal;
    const Profile *profile = journal->catalog->profile;
    intern_string(encoder, "");
    PUT_ITEM(encoder, comments, intern_string(encoder, profile_title(profile)));
    const Metric none = {"samples"};
    const Metric *shown = journal->metrics->len ? journal_metric(journal, 0) : &none;
    for (uint32_t i = 0; i < MAX(journal->metrics->len, 1); i++) {
        Pprof__Quantity quantity = describe_metric(encoder, i ? journal_metric(journal, i) : shown);
        PUT_ITEM(encoder, quantities, &quantity);
    }
    Pprof__Quantity period = describe_metric(encoder, shown);
    Pprof__Profile heading = PPROF__PROFILE__INIT;
    heading.start_ns = (int64_t)profile_wall_ns(profile, profile->first_time);
    heading.duration_ns =
        profile->chunks->len ? (int64_t)(profile->last_time - profile->first_time) : 0;
    heading.period_quantity = &period;
    heading.default_quantity = period.name;
    put(encoder, &heading);
}

static uint64_t offset_of(const Journal *journal, const StackNode *node)
{
    FrameId frame = journal->catalog->places[node->place].frame;
    return frame_table_frame(journal->catalog->profile->frames, frame).offset;
}

/* It claims all that pprof might look up, so that pprof keeps sonde's names. */
static void put_mapping(Encoder *encoder, uint32_t index, uint32_t id, uint64_t low, uint64_t high)
{
    Object *object = encoder->journal->objects->pdata[index];
    bool is_address = high >= MAPPING_SPACING; /* As the kernel's offsets are. */
    encoder->placements[index] = (Placement){id, is_address ? 0 : id * MAPPING_SPACING};
    Pprof__Mapping mapping = PPROF__MAPPING__INIT;
    mapping.id = id;
    mapping.start = is_address ? low : id * MAPPING_SPACING;
    mapping.end = encoder->placements[index].base + MIN(high, UINT64_MAX - 1) + 1;
    mapping.path = intern_string(encoder, object_key(object)->path);
    mapping.build_id = intern_string(encoder, build_id_text(object_build_id(object)).text);
    mapping.has_functions = mapping.has_files = mapping.has_lines = mapping.has_inlines = true;
    PUT_ITEM(encoder, mappings, &mapping);
}

static bool is_program(const Object *object)
{
    return object_key(object)->kind == OBJECT_FILE && !strstr(object_short_name(object), ".so");
}

/* pprof takes the first for the program. */
static void put_mappings(Encoder *encoder)
{
    const Journal *journal = encoder->journal;
    uint32_t count = journal->objects->len;
    g_autofree uint64_t *lows = g_new(uint64_t, count + 1);
    g_autofree uint64_t *highs = g_new0(uint64_t, count + 1);
    memset(lows, UINT8_MAX, count * sizeof *lows);
    for (NodeId id = 0; id < journal->nodes->len; id++) {
        const StackNode *node = journal_node(journal, id);
        uint32_t object = journal_function(journal, node->function)->object;
        if (object != NO_OBJECT) {
            lows[object] = MIN(lows[object], offset_of(journal, node));
            highs[object] = MAX(highs[object], offset_of(journal, node));
        }
    }
    uint32_t id = 0;
    for (int wants_program = 1; wants_program >= 0; wants_program--) {
        for (uint32_t i = 0; i < count; i++) {
            if (is_program(journal->objects->pdata[i]) == wants_program)
                put_mapping(encoder, i, ++id, lows[i], highs[i]);
        }
    }
}

/* In pprof a line's file is its function's, so code from another file is another function. */
static uint32_t intern_function(Encoder *encoder, const StackNode *node)
{
    uint32_t file = intern_string(encoder, encoder->journal->catalog->places[node->place].file);
    bool added;
    IdTableSlot *slot =
        id_table_insert(&encoder->functions, (uint64_t)file << 32 | node->function, &added);
    if (added) {
        const JournalFunction *known = journal_function(encoder->journal, node->function);
        const Symbol *symbol = known->function->symbol;
        Pprof__Function function = PPROF__FUNCTION__INIT;
        function.id = slot->value = encoder->functions.count;
        function.name = intern_string(encoder, known->label);
        function.file = file;
        /* pprof strips what looks like C++ from a name that equals its mangled one. */
        if (symbol && !g_str_equal(symbol->name, known->label))
            function.mangled_name = intern_string(encoder, symbol->name);
        PUT_ITEM(encoder, functions, &function);
    }
    return slot->value;
}

static void put_location(Encoder *encoder, uint32_t id, const StackNode *node, uint32_t levels)
{
    const Journal *journal = encoder->journal;
    uint32_t object = journal_function(journal, node->function)->object;
    Placement placement = object == NO_OBJECT ? (Placement){0} : encoder->placements[object];
    g_autofree Pprof__Line *lines = g_new(Pprof__Line, levels);
    g_autofree Pprof__Line **pointers = g_new(Pprof__Line *, levels);
    Pprof__Location location = PPROF__LOCATION__INIT;
    location.id = id;
    location.mapping = placement.id;
    location.address = placement.base + offset_of(journal, node);
    location.n_lines = levels;
    location.lines = pointers;
    for (uint32_t i = 0; i < levels; i++) {
        node = i ? journal_node(journal, node->parent) : node;
        pointers[i] = &lines[i];
        pprof__line__init(&lines[i]);
        lines[i].function = intern_function(encoder, node);
        lines[i].number = journal->catalog->places[node->place].line;
    }
    PUT_ITEM(encoder, locations, &location);
}

static Link link_of(Encoder *encoder, NodeId id)
{
    const Journal *journal = encoder->journal;
    if (encoder->links[id].location)
        return encoder->links[id];
    const StackNode *inner = journal_node(journal, id);
    const StackNode *outer = inner;
    while (outer->parent != NO_NODE &&
           journal_function(journal, outer->function)->function->inlined)
        outer = journal_node(journal, outer->parent);
    bool added;
    IdTableSlot *slot =
        id_table_insert(&encoder->locations, (uint64_t)inner->place << 32 | outer->place, &added);
    if (added) {
        slot->value = encoder->locations.count;
        put_location(encoder, slot->value, inner, inner->depth - outer->depth + 1);
    }
    encoder->links[id] = (Link){slot->value, outer->parent};
    return encoder->links[id];
}

static Pprof__Label make_label(Encoder *encoder, const char *key, const char *text, int32_t number)
{
    Pprof__Label label = PPROF__LABEL__INIT;
    label.key = intern_string(encoder, key);
    label.text = intern_string(encoder, text);
    label.number = number;
    return label;
}

static void put_sample(Encoder *encoder, SumKey key, int64_t *amounts, GArray *locations)
{
    const Profile *profile = encoder->journal->catalog->profile;
    g_array_set_size(locations, 0);
    for (Link link = {.caller = key.node}; link.caller != NO_NODE;) {
        link = link_of(encoder, link.caller);
        g_array_append_vals(locations, &(uint64_t){link.location}, 1);
    }
    const Task *task = profile_task(profile, key.task);
    const Details *details = key.details ? profile->details->pdata[key.details] : NULL;
    Pprof__Label labels[LABELS_LIMIT];
    Pprof__Label *pointers[LABELS_LIMIT];
    Pprof__Sample sample = PPROF__SAMPLE__INIT;
    labels[sample.n_labels++] = make_label(encoder, "comm", task->comm, 0);
    labels[sample.n_labels++] = make_label(encoder, "pid", NULL, task->pid);
    labels[sample.n_labels++] = make_label(encoder, "tid", NULL, task->tid);
    for (DetailKey i = 0; details && i < DETAIL_COUNT; i++) {
        if (details->values[i])
            labels[sample.n_labels++] =
                make_label(encoder, dimension_word(DIMENSION_STATE + i), details->values[i], 0);
    }
    for (size_t i = 0; i < sample.n_labels; i++)
        pointers[i] = &labels[i];
    sample.labels = pointers;
    sample.n_locations = locations->len;
    sample.locations = &g_array_index(locations, uint64_t, 0);
    sample.n_amounts = encoder->journal->metrics->len;
    sample.amounts = amounts;
    PUT_ITEM(encoder, samples, &sample);
}

static void put_samples(Encoder *encoder)
{
    const Journal *journal = encoder->journal;
    g_auto(SumTable) sums = {0};
    for (uint32_t i = 0; i < journal->tracks->len; i++) {
        const Track *track = journal_track(journal, i);
        for (uint32_t row = 0; row < track->rows->len; row++) {
            Entry entry = journal_entry(journal, track, row);
            SumTableSlot *slot =
                sum_table_insert(&sums, (SumKey){entry.node, entry.task, entry.details}, NULL);
            if (!slot->value)
                slot->value = arena_new(&encoder->arena, int64_t, journal->metrics->len);
            int64_t *amount = &slot->value[track->metric];
            *amount = (int64_t)((uint64_t)*amount + entry.weight);
        }
    }
    g_autoptr(GArray) locations = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    TABLE_FOREACH(slot, &sums)
        put_sample(encoder, slot->key, slot->value, locations);
}

void pprof_print(const Journal *journal, Output *output)
{
    g_autoptr(GByteArray) packed = g_byte_array_new();
    Encoder encoder = {journal, output, .packed = packed};
    if (deflateInit2(&encoder.stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS, MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK) {
        output->failure = ENOMEM;
        return;
    }
    encoder.placements = arena_new(&encoder.arena, Placement, journal->objects->len + 1);
    encoder.links = arena_new(&encoder.arena, Link, journal->nodes->len + 1);
    put_heading(&encoder);
    put_mappings(&encoder);
    put_samples(&encoder);
    compress_packed(&encoder, Z_FINISH);
    deflateEnd(&encoder.stream);
    string_table_clear(&encoder.strings);
    id_table_clear(&encoder.functions);
    id_table_clear(&encoder.locations);
    arena_clear(&encoder.arena);
}
