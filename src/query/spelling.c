#include "query/spelling.h"

#include "base/fingerprint.h"
#include "query/classes.h"
#include "query/shape.h"

enum {
    SPELLINGS_KEPT = 4,
};

#define NOT_LONE UINT32_MAX

typedef struct {
    const Catalog *catalog;
    Spelling *spelling;
    Shape *shape;
    PlaceId *stand_ins;
    PlaceId *lone_places; /* By FrameId: all that the frame is spelled as, or NOT_LONE. */
    GArray *scratch;      /* Of PlaceId; long enough for any stack. */
    FingerprintIds known;
} Speller;

uint32_t spelling_details(const Keys *keys)
{
    uint32_t details = 0;
    for (uint32_t i = 0; i < keys->count; i++) {
        DimensionId id = keys->ids[i];
        if (dimension_of(id)->scope == SCOPE_PLACE && id != DIMENSION_FUNCTION &&
            id != DIMENSION_OBJECT)
            details |= 1U << id;
    }
    return details;
}

/* For each place, the first that the style cannot tell from it. */
static PlaceId *choose_stand_ins(const Catalog *catalog, uint32_t details)
{
    PlaceId *stand_ins = g_new0(PlaceId, catalog->place_count);
    if (details == SPELLING_EVERY_PLACE) {
        for (PlaceId place = 0; place < catalog->place_count; place++)
            stand_ins[place] = place;
        return stand_ins;
    }
    Keys keys = {1, {DIMENSION_FUNCTION}};
    for (DimensionId id = 0; id < DIMENSION_FIELD; id++) {
        if (details & (1U << id))
            keys_add(&keys, id);
    }
    g_autoptr(Classes) classes = classes_new(&keys, SCOPE_PLACE);
    g_autofree ClassId *class_of_place = classes_intern_places(classes, catalog);
    g_autofree PlaceId *first_of_class = g_new0(PlaceId, classes_count(classes));
    for (PlaceId place = catalog->place_count; place-- > 0;)
        first_of_class[class_of_place[place]] = place;
    for (PlaceId place = 0; place < catalog->place_count; place++)
        stand_ins[place] = first_of_class[class_of_place[place]];
    return stand_ins;
}

static PlaceId *find_lone_places(const Catalog *catalog, const SpellingStyle *style,
                                 const PlaceId *stand_ins)
{
    PlaceId *places = g_new(PlaceId, catalog->frame_count);
    for (FrameId id = 0; id < catalog->frame_count; id++) {
        FramePlaces frame = catalog->frames[id];
        bool is_hidden =
            style->hide_unresolved && place_is_unresolved(&catalog->places[frame.first]);
        places[id] = frame.count == 1 && !is_hidden ? stand_ins[frame.first] : NOT_LONE;
    }
    return places;
}

static void reverse(PlaceId *places, uint32_t length)
{
    for (uint32_t i = 0; i < length / 2; i++) {
        PlaceId place = places[i];
        places[i] = places[length - 1 - i];
        places[length - 1 - i] = place;
    }
}

/* Returns where the next frame's places go. */
static PlaceId *spell_frame(const Speller *speller, FrameId id, bool is_entry, PlaceId *next)
{
    const Catalog *catalog = speller->catalog;
    FramePlaces frame = catalog->frames[id];
    PlaceId end = frame.first + frame.count;
    for (PlaceId place = is_entry ? end - 1 : frame.first; place < end; place++) {
        if (!speller->spelling->style.hide_unresolved ||
            !place_is_unresolved(&catalog->places[place]))
            *next++ = speller->stand_ins[place];
    }
    return next;
}

/* Into the scratch array. */
static Spelled spell_stack(Speller *speller, ProfileStack stack)
{
    const Catalog *catalog = speller->catalog;
    const SpellingStyle *style = &speller->spelling->style;
    uint32_t depth = stack.depth;
    const KeptFrame *kept = speller->shape ? shape_apply(speller->shape, stack, &depth) : NULL;
    PlaceId self = catalog->frames[stack.frames[kept ? kept[0].index : 0]].self;
    uint32_t count = style->order == PATH_NONE ? 0 : depth;
    if (count > speller->scratch->len)
        g_array_set_size(speller->scratch, count);
    PlaceId *places = &g_array_index(speller->scratch, PlaceId, 0);
    uint32_t length = 0;
    for (uint32_t i = 0; i < count; i++) {
        FrameId id = stack.frames[kept ? kept[i].index : i];
        if (G_LIKELY(speller->lone_places[id] != NOT_LONE)) {
            places[length++] = speller->lone_places[id];
            continue;
        }
        uint32_t room = length + catalog->frames[id].count + (count - i);
        if (room > speller->scratch->len)
            places = &g_array_index(g_array_set_size(speller->scratch, room), PlaceId, 0);
        PlaceId *end = spell_frame(speller, id, kept && kept[i].is_entry, places + length);
        length = (uint32_t)(end - places);
    }
    if (style->order == PATH_FROM_ROOT)
        reverse(places, length);
    return (Spelled){places, length, speller->stand_ins[self]};
}

static uint32_t intern_path(Speller *speller, Spelled path)
{
    GArray *paths = speller->spelling->paths;
    size_t size = path.length * sizeof(PlaceId);
    bool added;
    FingerprintIdsSlot *slot = fingerprint_ids_insert(
        &speller->known, fingerprint_of(path.places, size, path.self), &added);
    if (added) {
        path.places = arena_copy(&speller->spelling->arena, path.places, size);
        slot->value = paths->len;
        g_array_append_val(paths, path);
    }
    return slot->value;
}

static void spell_stacks(Spelling *spelling, const Catalog *catalog)
{
    const Profile *profile = catalog->profile;
    const SpellingStyle *style = &spelling->style;
    g_autoptr(Shape) shape = shape_new(profile, &(Lens){.hide = style->hide, .api = style->api});
    g_autofree PlaceId *stand_ins = choose_stand_ins(catalog, style->details);
    g_autofree PlaceId *lone_places = find_lone_places(catalog, style, stand_ins);
    g_autoptr(GArray) scratch = g_array_sized_new(FALSE, FALSE, sizeof(PlaceId), 1);
    Speller speller = {catalog, spelling, shape, stand_ins, lone_places, scratch};
    for (StackId id = 0; id < profile->stacks->len; id++)
        spelling->path_of_stack[id] =
            intern_path(&speller, spell_stack(&speller, profile_stack(profile, id)));
    fingerprint_ids_clear(&speller.known);
}

static void copy_reversed(Spelling *spelling, const Spelling *other, uint32_t stack_count)
{
    memcpy(spelling->path_of_stack, other->path_of_stack, stack_count * sizeof(uint32_t));
    g_array_append_vals(spelling->paths, other->paths->data, other->paths->len);
    for (guint i = 0; i < spelling->paths->len; i++) {
        Spelled *path = &g_array_index(spelling->paths, Spelled, i);
        PlaceId *places =
            arena_copy(&spelling->arena, path->places, path->length * sizeof(PlaceId));
        reverse(places, path->length);
        path->places = places;
    }
}

static int compare_styles(const void *spelling, const void *style)
{
    const SpellingStyle *a = &((const Spelling *)spelling)->style;
    const SpellingStyle *b = style;
    return a->details != b->details || a->order != b->order ||
           a->hide_unresolved != b->hide_unresolved || a->hide != b->hide || a->api != b->api;
}

static Spelling *spelling_new(const Catalog *catalog, const SpellingStyle *style)
{
    uint32_t stack_count = catalog->profile->stacks->len;
    Spelling *spelling = g_rc_box_new0(Spelling);
    spelling->style = *style;
    spelling->paths = g_array_new(FALSE, FALSE, sizeof(Spelled));
    spelling->path_of_stack = g_new(uint32_t, MAX(stack_count, 1));

    SpellingStyle mirrored = *style;
    mirrored.order = style->order == PATH_FROM_ROOT ? PATH_FROM_LEAF : PATH_FROM_ROOT;
    const GList *mirror = g_queue_find_custom(catalog->spellings, &mirrored, compare_styles);
    if (mirror && style->order != PATH_NONE)
        copy_reversed(spelling, mirror->data, stack_count);
    else
        spell_stacks(spelling, catalog);
    return spelling;
}

Spelling *spelling_get(const Catalog *catalog, const SpellingStyle *style)
{
    GQueue *recent = catalog->spellings;
    GList *found = g_queue_find_custom(recent, style, compare_styles);
    Spelling *spelling = found ? found->data : spelling_new(catalog, style);
    if (found)
        g_queue_delete_link(recent, found);
    g_queue_push_head(recent, spelling);
    if (recent->length > SPELLINGS_KEPT)
        spelling_unref(g_queue_pop_tail(recent));
    return g_rc_box_acquire(spelling);
}

static void spelling_clear(void *data)
{
    Spelling *spelling = data;
    g_array_unref(spelling->paths);
    g_free(spelling->path_of_stack);
    arena_clear(&spelling->arena);
}

void spelling_unref(Spelling *spelling)
{
    g_rc_box_release_full(spelling, spelling_clear);
}
