#include "cli/query.h"

enum {
    LARGEST_NAME_FILE = 16 * 1024 * 1024,
};

static bool check_test(const char *test, GError **error)
{
    g_autoptr(GError) mistake = NULL;
    g_autoptr(Expression) expression = expression_parse(test, &mistake);
    return expression || terminal_point_out(error, mistake, test);
}

static bool parse_where(void *field, const char *value, GError **error)
{
    if (!check_test(value, error))
        return false;
    lens_narrow(&((QuerySettings *)field)->lens, value);
    return true;
}

static bool parse_focus(void *field, const char *value, GError **error)
{
    lens_widen(field, lens_test(DIMENSION_FUNCTION, value, true));
    return true;
}

static bool parse_objects(void *field, const char *value, GError **error)
{
    g_auto(GStrv) names = g_strsplit(value, ",", 0);
    for (char **name = names; *name; name++)
        lens_widen(field, lens_test(DIMENSION_OBJECT, *name, true));
    return true;
}

static bool parse_percentage(void *field, const char *value, GError **error)
{
    QuerySettings *settings = field;
    settings->percentage_given = true;
    settings->lens.absolute = g_str_equal(value, "absolute");
    return settings->lens.absolute || g_str_equal(value, "relative") ||
           error_set(error, "use relative or absolute");
}

/* As in perf, a file:// in the list names a file with a name on each line. */
static bool add_names(GPtrArray *names, const char *item, GError **error)
{
    if (!g_str_has_prefix(item, "file://")) {
        g_ptr_array_add(names, g_strdup(item));
        return true;
    }
    /* A pipe would not do, since the command line is read twice. */
    const char *path = item + strlen("file://");
    g_autoptr(GMappedFile) file =
        g_file_test(path, G_FILE_TEST_IS_REGULAR) ? g_mapped_file_new(path, FALSE, NULL) : NULL;
    if (!file)
        return error_set(error, "%s is not a readable regular file; save the names in one", path);
    size_t size = g_mapped_file_get_length(file);
    if (size > LARGEST_NAME_FILE)
        return error_set(error, "%s is larger than 16 MiB; list fewer names", item);
    g_autofree char *text = g_strndup(size ? g_mapped_file_get_contents(file) : "", size);
    g_auto(GStrv) lines =
        g_strsplit_set(text + (g_str_has_prefix(text, "\ufeff") ? strlen("\ufeff") : 0), "\r\n", 0);
    for (char **line = lines; *line; line++) {
        if (*g_strstrip(*line))
            g_ptr_array_add(names, g_strdup(*line));
    }
    return true;
}

/* perf's shares stay those of the whole recording under these flags. */
static bool keep_names(QuerySettings *settings, DimensionId dimension, const char *list,
                       GError **error)
{
    /* A comma before a space is within a name, as in pair<int, long>. */
    g_auto(GStrv) items = g_regex_split_simple(",(?! )", list, G_REGEX_RAW, 0);
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    for (char **item = items; *item; item++) {
        if (!add_names(names, *item, error))
            return false;
    }
    if (names->len == 0)
        return error_set(error, "give at least one name");
    g_autoptr(GString) test = g_string_new(dimension_word(dimension));
    for (guint i = 0; i < names->len; i++) {
        g_autofree char *quoted = expression_quote(names->pdata[i]);
        g_string_append_printf(test, "%s%s", i ? ", " : " in {", quoted);
    }
    lens_narrow(&settings->lens, g_string_append_c(test, '}')->str);
    settings->lens.absolute |= !settings->percentage_given;
    settings->only[dimension] = names->len == 1 ? g_intern_string(names->pdata[0]) : NULL;
    return true;
}

static bool parse_comms(void *field, const char *value, GError **error)
{
    return keep_names(field, DIMENSION_COMMAND, value, error);
}

static bool parse_dsos(void *field, const char *value, GError **error)
{
    return keep_names(field, DIMENSION_OBJECT, value, error);
}

static bool parse_symbols(void *field, const char *value, GError **error)
{
    return keep_names(field, DIMENSION_FUNCTION, value, error);
}

static bool keep_numbers(QuerySettings *settings, DimensionId dimension, const char *list,
                         GError **error)
{
    if (!g_regex_match_simple("^\\d{1,10}(-\\d{1,10})?(,\\d{1,10}(-\\d{1,10})?)*$", list,
                              G_REGEX_RAW, 0))
        return error_set(error, "'%s' is not a list of numbers, such as 1,4-7", list);
    g_autoptr(GString) test = g_string_new(NULL);
    g_string_printf(test, "%s in {%s}", dimension_word(dimension), list);
    g_string_replace(test, "-", "..", 0);
    lens_narrow(&settings->lens, test->str);
    settings->lens.absolute |= dimension != DIMENSION_CPU && !settings->percentage_given;
    return true;
}

static bool parse_pids(void *field, const char *value, GError **error)
{
    return keep_numbers(field, DIMENSION_PROCESS, value, error);
}

static bool parse_tids(void *field, const char *value, GError **error)
{
    return keep_numbers(field, DIMENSION_THREAD, value, error);
}

static bool parse_cpus(void *field, const char *value, GError **error)
{
    return keep_numbers(field, DIMENSION_CPU, value, error);
}

#define NUMBER "(\\d+(?:\\.\\d+)?)"

/* perf's forms: START,STOP in seconds, A%-B%, A% for the start, and A%/N for the Nth such part. */
static char *spell_time_range(const char *range)
{
    g_autoptr(GRegex) forms =
        g_regex_new("^(?:" NUMBER "?," NUMBER "?|" NUMBER "%(?:-" NUMBER "%|/([1-9]\\d*))?)$",
                    G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match(forms, range, 0, &match))
        return NULL;
    g_auto(GStrv) found = g_match_info_fetch_all(match);
    const char *parts[6] = {0};
    for (guint i = 0; found[i]; i++)
        parts[i] = *found[i] ? found[i] : NULL;
    const char *const *ends = parts[3] ? parts + 3 : parts + 1;
    if (ends[0] && ends[1] && g_ascii_strtod(ends[0], NULL) > g_ascii_strtod(ends[1], NULL))
        return NULL;
    if (!parts[3])
        return g_strdup_printf("timestamp >= %s%s%s", parts[1] ? parts[1] : "0",
                               parts[2] ? " && timestamp <= " : "", parts[2] ? parts[2] : "");
    double share = g_ascii_strtod(parts[3], NULL);
    double end = parts[4] ? g_ascii_strtod(parts[4], NULL)
                          : share * (parts[5] ? g_ascii_strtod(parts[5], NULL) : 1);
    double start = parts[4] ? share : end - share;
    return g_strdup_printf("time >= %.10g%% && time <%s %.10g%%", start, end >= 100 ? "=" : "",
                           end);
}

static bool parse_time(void *field, const char *value, GError **error)
{
    g_auto(GStrv) ranges = g_strsplit_set(value, strchr(value, '%') ? ", " : " ", 0);
    g_autoptr(GString) test = g_string_new(NULL);
    bool valid = true;
    for (char **range = ranges; *range && valid; range++) {
        g_autofree char *spelled = spell_time_range(*range);
        valid = spelled || !**range;
        if (spelled)
            g_string_append_printf(test, "%s%s", test->len ? " || " : "", spelled);
    }
    if (!valid || !check_test(test->str, NULL))
        return error_set(error,
                         "'%s' is not a rising START,STOP in the seconds that script shows, or a "
                         "share such as 10%%-20%% "
                         "or 10%%/2; for time since the start, use --where 'time > 1.5s'",
                         value);
    lens_narrow(&((QuerySettings *)field)->lens, test->str);
    return true;
}

bool option_format(void *field, const char *value, GError **error)
{
    static const char *const names[] = {
        [FORMAT_TEXT] = "text", [FORMAT_CSV] = "csv", [FORMAT_JSON] = "json"};
    for (SheetFormat format = 0; format < G_N_ELEMENTS(names); format++) {
        *(SheetFormat *)field = format;
        if (g_str_equal(value, names[format]))
            return true;
    }
    return error_set(error, "there is no format '%s'; use text, csv or json", value);
}

static bool parse_view(void *field, const char *value, GError **error)
{
    const View **view = field;
    *view = view_find(value, error);
    return *view != NULL;
}

static bool parse_callers(void *field, const char *value, GError **error)
{
    ViewSettings *settings = field;
    settings->view = &views[VIEW_CALLERS];
    return option_string(&settings->callers_of, value, error);
}

static bool parse_format(void *field, const char *value, GError **error)
{
    ViewSettings *settings = field;
    settings->has_format = true;
    return option_format(&settings->format, value, error);
}

const Option view_options[] = {
    {0, "view", "NAME", "Show the summary, flat, top-down, bottom-up, lines, addresses or latency",
     parse_view, offsetof(ViewSettings, view),
     .words = "summary flat top-down bottom-up lines addresses latency"},
    {0, "callers", "FUNCTION", "Show its callers and callees", parse_callers},
    {0, "format", "FORMAT", "Print the table as text, csv or json", parse_format,
     .words = FORMAT_WORDS},
    {0},
};

#define FIELD(name) offsetof(QuerySettings, name)

const Option metric_options[] = {
    {0, "metric", "NAME,...",
     "Measure cpu, samples, an event, or a ratio such as instructions/cycles", option_list,
     FIELD(metrics)},
    {0, "percentage", "MODE", "Give shares relative to the samples that are kept, or absolute",
     parse_percentage, .words = "relative absolute"},
    {0},
};

const Option lens_options[] = {
    {0, "where", "TEST",
     "Keep the samples that pass, as in: comm == \"worker*\" && stack has \"parse\"", parse_where},
    {0, "focus", "FUNCTION", "Keep this function and what it calls", parse_focus,
     FIELD(lens.focus)},
    {0, "hide", "OBJECT,...", "Fold these objects into their callers", parse_objects,
     FIELD(lens.hide)},
    {0, "api", "OBJECT,...", "Of these objects, keep only the entry points", parse_objects,
     FIELD(lens.api)},
    {0, "comms", "NAME,...", "Keep the samples of threads with these names", parse_comms},
    {'d', "dsos", "NAME,...", "Keep the samples taken in these objects", parse_dsos},
    {0, "symbols", "NAME,...", "Keep the samples taken in these functions", parse_symbols},
    {0},
};

const Option sample_options[] = {
    {0, "pid", "PID,...", "Keep the samples of these processes", parse_pids},
    {0, "tid", "TID,...", "Keep the samples of these threads", parse_tids},
    {'C', "cpu", "LIST", "Keep the samples taken on these CPUs, as in 0,2-3", parse_cpus},
    {0, "time", "RANGE", "Keep the samples from START,STOP, or in a share such as 10%-20%",
     parse_time},
    {'c', NULL, "NAME,...", .parse = parse_comms},
    {'S', NULL, "NAME,...", .parse = parse_symbols},
    {0},
};
