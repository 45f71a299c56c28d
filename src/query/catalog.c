#include "query/catalog.h"

#include "query/spelling.h"

static uint64_t hash_function(const Function *function)
{
    return hash_string(function->name);
}

static bool reads_the_same(const Function *a, const Function *b)
{
    return a->kind == b->kind && a->inlined == b->inlined && g_str_equal(a->name, b->name) &&
           g_str_equal(function_object_name(a), function_object_name(b));
}

TABLE_DEFINE(FunctionSet, function_set, const Function *, bool, hash_function, reads_the_same)

Place place_at_level(FrameTable *table, FrameId frame, uint32_t level)
{
    Site site = frame_table_sites(table, frame).sites[level];
    return (Place){frame_table_function(table, site.function), site.file, site.line, frame};
}

Place place_of_sample(FrameTable *table, FrameId frame)
{
    Sites sites = frame_table_sites(table, frame);
    Place place = place_at_level(table, frame, 0);
    place.function = frame_table_function(table, sites.sites[sites.count - 1].function);
    return place;
}

static void list_places(Catalog *catalog)
{
    FrameTable *table = catalog->profile->frames;
    uint32_t frame_count = frame_table_count(table);
    GArray *places = g_array_sized_new(FALSE, FALSE, sizeof(Place), frame_count);
    catalog->frame_count = frame_count;
    catalog->frames = g_new(FramePlaces, frame_count);
    for (FrameId frame = 0; frame < frame_count; frame++) {
        uint32_t count = frame_table_sites(table, frame).count;
        PlaceId first = places->len;
        Place place = {0};
        for (uint32_t level = 0; level < count; level++) {
            place = place_at_level(table, frame, level);
            g_array_append_val(places, place);
        }
        Place self = place_of_sample(table, frame);
        if (place.file != self.file || place.line != self.line)
            g_array_append_val(places, self);
        catalog->frames[frame] = (FramePlaces){first, count, places->len - 1};
    }
    catalog->place_count = places->len;
    catalog->places = (Place *)g_array_free(places, FALSE);
}

/* Each recording has objects of its own, so across them a function is known by its name. */
static void unite_functions(Catalog *catalog)
{
    g_auto(FunctionSet) known = {0};
    for (Place *place = catalog->places; place < catalog->places + catalog->place_count; place++)
        place->function = function_set_insert(&known, place->function, NULL)->key;
}

Catalog *catalog_new(const Profile *profile)
{
    Catalog *catalog = g_new0(Catalog, 1);
    catalog->profile = profile;
    catalog->metrics = metrics_list(profile);
    catalog->spellings = g_queue_new();
    list_places(catalog);
    if (profile->recordings->len > 1)
        unite_functions(catalog);
    return catalog;
}

void catalog_free(Catalog *catalog)
{
    g_queue_free_full(catalog->spellings, (GDestroyNotify)spelling_unref);
    g_ptr_array_unref(catalog->metrics);
    g_free(catalog->places);
    g_free(catalog->frames);
    g_free(catalog);
}
