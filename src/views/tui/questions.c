#include "views/tui/questions.h"

#include "base/error.h"
#include "query/fields.h"
#include "views/tui/zoom.h"

void search_again(Interface *interface, int step)
{
    Window *window = interface_window(interface);
    const char *sought = interface->scene.sought;
    if (!sought)
        interface_say(interface, "There is no search to repeat; / starts one.");
    else if (!window->row_count ||
             !(window->type->find ? window->type->find : window_find_row)(window, sought, step))
        interface_say(interface, "Nothing here has '%s'.", sought);
}

static bool accept_search(Interface *interface, const char *text, void *data, GError **error)
{
    interface->scene.sought = *text ? g_intern_string(text) : NULL;
    if (*text)
        search_again(interface, 0);
    return true;
}

void ask_search(Interface *interface)
{
    Request request = {"Search:", "Case counts only with a capital. Then n finds the next.",
                       accept_search};
    interface_ask(interface, &request, NULL);
}

/* Branches take the place of samples when a profile is loaded, so they cannot be added later. */
static bool check_keys(const Interface *interface, const Keys *keys, GError **error)
{
    if (!interface->scene.catalog)
        return true;
    const Profile *profile = interface->scene.catalog->profile;
    const char *lack = dimension_lack(profile, keys_reads(keys));
    if (!lack && (keys_reads(keys) & READS_BRANCH) && profile->chunks->len &&
        !profile_is_of_branches(profile))
        lack = "the branches have not been read; start again with report -b";
    for (uint32_t i = 0; i < keys->count && profile->keeping != KEEP_ALL_FIELDS; i++) {
        DimensionId id = keys->ids[i];
        const PayloadLayout *layout = dimension_is_field(id) ? field_layout(profile, id) : NULL;
        if (layout && !layout->is_probe)
            return error_set(error,
                             "the fields have not been read; start again with report --sort %s",
                             dimension_word(id));
    }
    return lack ? error_set(error, "%s", lack) : fields_check_keys(profile, keys, error);
}

static bool accept_filter(Interface *interface, const char *text, void *data, GError **error)
{
    g_autofree char *test = g_strstrip(g_strdup(text));
    if (*test) {
        g_autoptr(Expression) expression = expression_parse(text, error);
        if (!expression)
            return false;
        Keys keys = {0};
        expression_add_keys(expression, &keys);
        const Catalog *catalog = interface->scene.catalog;
        if ((catalog && !fields_check_test(catalog->profile, text, error)) ||
            !check_keys(interface, &keys, error))
            return false;
    }
    zoom_set_filter(interface, test);
    return true;
}

void ask_filter(Interface *interface)
{
    Request request = {"Where:", "As in: comm == \"worker*\" && time > 1.5s && stack has \"parse\"",
                       accept_filter, .has_caret = true};
    interface_ask(interface, &request, zoom_filter(interface));
}

static void ask_among(Interface *interface, const char *label, const GString *choices,
                      bool (*accept)(Interface *, const char *, void *, GError **))
{
    interface_ask(interface, &(Request){label, g_intern_string(choices->str), accept}, NULL);
}

static bool accept_sort(Interface *interface, const char *text, void *data, GError **error)
{
    Keys keys = *text ? (Keys){0} : views[VIEW_FLAT].keys;
    if ((*text && !keys_parse(&keys, text, error)) || !check_keys(interface, &keys, error))
        return false;
    window_unload(interface->tabs[TAB_LIST]);
    interface->scene.question.query.keys = keys;
    /* As in the views of hot lines and addresses. */
    interface->scene.question.without_totals =
        !interface->scene.question.by_total && spelling_details(&keys);
    interface_show_tab(interface, TAB_LIST);
    return true;
}

void ask_sort(Interface *interface)
{
    static const DimensionId usual[] = {DIMENSION_FUNCTION, DIMENSION_OBJECT, DIMENSION_THREAD,
                                        DIMENSION_PROCESS,  DIMENSION_LINE,   DIMENSION_FILE};
    Keys keys = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(usual); i++)
        keys_add(&keys, usual[i]);
    for (DimensionId id = 0; id < DIMENSION_COUNT; id++) {
        if (id != DIMENSION_PID && dimension_is_recorded(interface->scene.catalog->profile, id))
            keys_add(&keys, id);
    }
    g_autoptr(GString) choices = g_string_new("Any of");
    g_autoptr(GArray) fields = fields_list(interface->scene.catalog->profile);
    for (guint i = 0; i < fields->len; i++)
        g_string_append_printf(choices, " %s",
                               dimension_word(g_array_index(fields, DimensionId, i)));
    for (uint32_t i = 0; i < keys.count; i++)
        g_string_append_printf(choices, " %s", dimension_word(keys.ids[i]));
    ask_among(interface, "Sort by:", choices, accept_sort);
}

static bool accept_metrics(Interface *interface, const char *text, void *data, GError **error)
{
    Measures measures = {0};
    const Catalog *catalog = interface->scene.catalog;
    if (*text && catalog && !measures_parse(&measures, catalog->metrics, text, error))
        return false;
    interface->metrics = *text ? g_intern_string(text) : NULL;
    interface_requery(interface);
    return true;
}

void ask_metrics(Interface *interface)
{
    const GPtrArray *metrics = interface->scene.catalog->metrics;
    g_autoptr(GString) choices = g_string_new("One, a list A,B or a ratio A/B of");
    for (guint i = 0; i < metrics->len; i++)
        g_string_append_printf(choices, " %s", ((Metric *)g_ptr_array_index(metrics, i))->name);
    ask_among(interface, "Metric:", choices, accept_metrics);
}

static bool accept_limit(Interface *interface, const char *text, void *data, GError **error)
{
    char *end;
    double percent = g_ascii_strtod(text, &end);
    if (end[*end == '%'] || !(percent >= 0 && percent <= 100))
        return error_set(error, "give a percentage from 0 to 100");
    interface->scene.question.percent_limit = percent;
    interface_requery(interface);
    return true;
}

void ask_limit(Interface *interface)
{
    Request request = {"Hide rows below:", "A percentage; 0 shows them all.", accept_limit};
    interface_ask(interface, &request, NULL);
}
