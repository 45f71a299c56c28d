#include "query/keys.h"

#include "base/error.h"
#include "query/fields.h"

static bool refuse_key(const char *word, GError **error)
{
    g_autoptr(GString) names = g_string_new(NULL);
    for (DimensionId id = 0; id < DIMENSION_FIELD; id++)
        g_string_append_printf(names, "%s%s", id ? ", " : "", dimension_word(id));
    return error_set(error, "unknown sort key '%s': the keys are %s", word, names->str);
}

bool keys_have(const Keys *keys, DimensionId id)
{
    for (uint32_t i = 0; i < keys->count; i++) {
        if (keys->ids[i] == id)
            return true;
    }
    return false;
}

void keys_add(Keys *keys, DimensionId id)
{
    if (!keys_have(keys, id) && (!dimension_is_field(id) || keys->count <= DIMENSION_COUNT))
        keys->ids[keys->count++] = id;
}

bool keys_parse(Keys *keys, const char *list, GError **error)
{
    g_auto(GStrv) words = g_strsplit_set(list, ", ", -1);
    for (char **word = words; *word; word++) {
        if (!**word)
            continue;
        DimensionId id;
        if (!dimension_find(*word, &id) && !field_parse(*word, &id))
            return refuse_key(*word, error);
        keys_add(keys, id);
        if (keys->count > DIMENSION_COUNT)
            return error_set(error, "give at most %d sort keys", DIMENSION_COUNT);
    }
    return keys->count > 0 || refuse_key(list, error);
}

Reads keys_reads(const Keys *keys)
{
    Reads reads = 0;
    for (uint32_t i = 0; i < keys->count; i++)
        reads |= dimension_of(keys->ids[i])->reads;
    return reads;
}
