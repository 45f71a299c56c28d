#include "cli/browse.h"
#include "query/sections.h"
#include "views/text/listing.h"
#include "views/tui/annotation.h"

#include <unistd.h>

enum {
    HOTTEST_COUNT = 5,
};

typedef struct {
    const char *operands[2];
    const char *function;
    SheetFormat format;
    bool stdio;
    bool tui;
    bool source;
    bool assembly;
    double percent_limit; /* Negative unless given. */
    ListingStyle style;
    QuerySettings query;
    InputSettings input;
} AnnotateSettings;

static bool take_operand(void *field, const char *value, GError **error)
{
    AnnotateSettings *settings = field;
    if (settings->operands[1])
        return error_set(error, "'%s' is one too many; give one function, or a glob in quotes",
                         value);
    settings->operands[settings->operands[0] != NULL] = value;
    return true;
}

static bool parse_syntax(void *field, const char *value, GError **error)
{
    *(Syntax *)field = g_str_equal(value, "intel") ? SYNTAX_INTEL : SYNTAX_ATT;
    return g_str_equal(value, "intel") || g_str_equal(value, "att") ||
           error_set(error, "there is no style '%s'; use att or intel", value);
}

static bool parse_percent_type(void *field, const char *value, GError **error)
{
    *(bool *)field = g_str_equal(value, "local-period");
    return *(bool *)field || g_str_equal(value, "global-period") ||
           error_set(error, "use local-period or global-period; for hits, add --metric samples");
}

#define FIELD(name) offsetof(AnnotateSettings, name)

static const Option options[] = {
    {'s', "symbol", "FUNCTION", "The same as the operand", option_string, FIELD(function)},
    {0, "stdio", NULL, "Print text, even on a terminal", option_flag, FIELD(stdio)},
    {0, "stdio2", NULL, NULL, option_flag, FIELD(stdio)},
    {0, "tui", NULL, NULL, option_flag, FIELD(tui)},
    {0, "format", "FORMAT", "Print text, csv or json", option_format, FIELD(format),
     .words = FORMAT_WORDS},
    {0, "source", NULL, "Show source (default); --no-source gives assembly alone", option_flag,
     FIELD(source)},
    {0, "asm", NULL, "Show assembly (default); --no-asm gives source alone", option_flag,
     FIELD(assembly)},
    {0, "asm-raw", NULL, "Show the bytes of each instruction", option_flag,
     FIELD(style.with_bytes)},
    {'M', "disassembler-style", "STYLE", "Write x86 code as att (default) or intel", parse_syntax,
     FIELD(style.syntax), .words = "att intel"},
    {'l', "print-line", NULL, "Show the file and line of each instruction", option_flag,
     FIELD(style.with_places)},
    {'P', "full-paths", NULL, "Show whole paths of source files", option_flag,
     FIELD(style.full_paths)},
    {'n', "show-nr-samples", NULL, "Show numbers of samples", option_flag,
     FIELD(style.with_samples)},
    {0, "show-total-period", NULL, "Show amounts", option_flag, FIELD(style.with_amounts)},
    {0, "percent-type", "TYPE",
     "Give shares of all (global-period) or of the function (local-period)", parse_percent_type,
     FIELD(style.local_shares), .words = "global-period local-period"},
    {0, "percent-limit", "PERCENT", "Print every function with this much self cost", option_percent,
     FIELD(percent_limit)},
    {0, "addr2line", "PATH", NULL, option_ignored},
    {0, "demangle", NULL, NULL, option_ignored},
    {0, "objdump", "PATH", NULL, option_ignored},
    {0, "skip-empty", NULL, NULL, option_ignored},
    {0, "skip-missing", NULL, NULL, option_ignored},
    {0, "stdio-color", "WHEN", NULL, option_ignored, 0, VALUE_OPTIONAL},
    {'D', "dump-raw-trace", .parse = option_unsupported},
    {'m', "modules", .parse = option_unsupported},
    {'q', "quiet", .parse = option_unsupported},
    {'v', "verbose", .parse = option_unsupported},
    {0, "code-with-type", .parse = option_unsupported},
    {0, "data-type", "NAME", NULL, option_unsupported, 0, VALUE_ATTACHED},
    {0, "demangle-kernel", .parse = option_unsupported},
    {0, "group", .parse = option_unsupported},
    {0, "gtk", .parse = option_unsupported},
    {0, "ignore-vmlinux", .parse = option_unsupported},
    {0, "insn-stat", .parse = option_unsupported},
    {0, "itrace", "OPTIONS", NULL, option_unsupported, 0, VALUE_ATTACHED},
    {0, "no-demangle", .parse = option_unsupported},
    {0, "prefix", "PATH", .parse = option_unsupported},
    {0, "prefix-strip", "N", .parse = option_unsupported},
    {0, "type-stat", .parse = option_unsupported},
    {0},
};

/* One that cannot be listed gets a notice in place of an error, if any other can. */
static bool print_routines(const AnnotateSettings *settings, const Selections *selections,
                           const GPtrArray *routines, Diagnostics *diagnostics, GError **error)
{
    g_auto(Output) output;
    output_init(&output, STDOUT_FILENO, "standard output");
    g_autoptr(Sheet) sheet = settings->format == FORMAT_TEXT ? NULL : listing_sheet_new(selections);
    terminal_warn(diagnostics);
    guint listed = 0;
    for (guint i = 0; i < routines->len && !output.failure; i++) {
        g_autoptr(GError) trouble = NULL;
        g_autoptr(Listing) listing =
            listing_new(selections, routines->pdata[i], settings->style.syntax, &trouble);
        if (!listing && !listed && i + 1 == routines->len) {
            terminal_warn(diagnostics);
            return error_set(error, "%s", trouble->message);
        }
        if (!listing) {
            diagnostics_add(diagnostics, "%s", trouble->message);
        } else if (sheet) {
            listing_sheet_add(sheet, listing, settings->style.mode);
            for (guint n = 0; n < listing->notices->len; n++)
                diagnostics_add(diagnostics, "%s", (char *)listing->notices->pdata[n]);
        } else {
            output_text(&output, listed ? "\n" : "");
            listing_print(&output, listing, &settings->style, terminal_has_colour());
        }
        listed += listing != NULL;
    }
    if (sheet)
        sheet_print(&output, sheet, settings->format, 0);
    bool written = output_flush(&output, error);
    terminal_warn(diagnostics);
    return written;
}

/* They are in order of self cost. */
static void keep_hottest(const AnnotateSettings *settings, const Selection *selection,
                         GPtrArray *routines)
{
    bool has_limit = settings->percent_limit >= 0;
    if (settings->function && !has_limit)
        return;
    guint count = 0;
    for (; count < routines->len && (has_limit || count < HOTTEST_COUNT); count++) {
        Cost self = ((Routine *)routines->pdata[count])->self[0];
        if (!self.samples || cost_percent(self, selection->total) < settings->percent_limit)
            break;
    }
    g_ptr_array_set_size(routines, (int)count);
}

static bool annotate_recording(AnnotateSettings *settings, GError **error)
{
    g_autoptr(Analysis) analysis =
        analysis_new(&settings->input, &settings->query, (Naming){.inlines = true}, NULL, error);
    if (!analysis)
        return false;
    /* Every wait ends in the kernel and every allocation in libc, which are not what is meant. */
    const Metric *first = analysis->measures.items[0].metric;
    if (!settings->function && first && first->is_synthetic)
        settings->query.lens = sections_lens(&settings->query.lens);
    g_auto(Selections) selections = {0};
    routines_select(&selections, analysis->catalog, &settings->query.lens, &analysis->measures);
    g_autoptr(GPtrArray) routines = routines_sampled(&selections, settings->function);
    if (routines->len == 0) {
        if (settings->function)
            analysis_suggest_function(analysis, settings->function);
        terminal_warn(analysis->diagnostics);
        return error_set(error,
                         "no function that matches '%s' has samples; see 'sonde report', or list "
                         "one without costs by 'sonde annotate FILE FUNCTION'",
                         settings->function ?: "*");
    }
    if (!settings->tui) {
        keep_hottest(settings, selections.selections[0], routines);
        if (routines->len == 0)
            diagnostics_add(analysis->diagnostics,
                            "no function has that much self cost; lower --percent-limit");
        return print_routines(settings, &selections, routines, analysis->diagnostics, error);
    }
    selections_clear(&selections);
    Opening opening = {{.query.lens = settings->query.lens},
                       settings->query.metrics,
                       .window = annotation_window_new(settings->function, NULL, &settings->style)};
    return browse(analysis, &settings->input, opening, error);
}

static bool annotate_object(const AnnotateSettings *settings, const char *path,
                            const ObjectStoreOptions *store_options, GError **error)
{
    g_autoptr(ObjectStore) store = object_store_new(store_options);
    Object *object = object_store_open(store, path);
    if (!object)
        return error_set(error, "%s is not a readable program, library or object file", path);
    g_autoptr(GPtrArray) routines = routines_in_object(object, settings->function);
    if (routines->len == 0)
        return error_set(error, "%s has no function that matches '%s'; 'nm -C' lists those it has",
                         path, settings->function ?: "*");
    if (!settings->tui)
        return print_routines(settings, &(Selections){0}, routines, store_options->diagnostics,
                              error);
    Opening opening = {.window =
                           annotation_window_new(settings->function, object, &settings->style),
                       .colour = terminal_has_colour()};
    return interface_run(&(Feed){.diagnostics = store_options->diagnostics}, &opening, error);
}

static bool annotate_file(const AnnotateSettings *settings, const char *path, GError **error)
{
    g_autoptr(Diagnostics) diagnostics = diagnostics_new();
    Whereabouts whereabouts = {0};
    WhereaboutsRequest request = {path, .search = &settings->input.search,
                                  .cache = &settings->input.cache, .diagnostics = diagnostics};
    bool done = whereabouts_init(&whereabouts, &request, error);
    whereabouts.census.taken = true; /* Without samples, the file counts as hot. */
    ObjectStoreOptions store_options = {.diagnostics = diagnostics, .search = whereabouts.search};
    done = done && annotate_object(settings, path, &store_options, error);
    whereabouts_clear(&whereabouts);
    return done;
}

static bool is_elf(const char *path)
{
    g_autoptr(ElfFile) file = elf_file_open(path, ELF_ACCESS_MAP);
    return file != NULL;
}

/* A program is often named after a function in it, so beside a recording a bare word is that. */
static bool names_file(const AnnotateSettings *settings, const char *operand)
{
    if (settings->operands[1] || g_str_has_prefix(operand, "./") || operand[0] == '/')
        return true;
    return !settings->input.path_count && is_elf(operand) &&
           (settings->function || strpbrk(operand, "/.") ||
            !g_file_test(settings->input.path, G_FILE_TEST_EXISTS));
}

static bool annotate(AnnotateSettings *settings, GError **error)
{
    const char *first = settings->operands[0];
    const char *file = first && names_file(settings, first) ? first : NULL;
    const char *function = settings->operands[file != NULL];
    if (function && settings->function)
        return error_set(error, "give the function once: with -s, or as the operand");
    if (file && settings->input.path_count)
        return error_set(error, "give a recording or a file, and not both; -d picks an object");
    if (!settings->source && !settings->assembly)
        return error_set(error, "--no-source and --no-asm leave nothing to show; drop one");
    if (settings->tui && !console_check(error))
        return false;
    settings->function = function ?: settings->function;
    settings->style.mode = settings->assembly ? LISTING_BOTH : LISTING_SOURCE;
    settings->style.mode = settings->source ? settings->style.mode : LISTING_ASSEMBLY;
    settings->tui = !settings->stdio && settings->format == FORMAT_TEXT && console_check(NULL);
    if (!file && settings->input.path_count == 1 && is_elf(settings->input.path))
        file = settings->input.path;
    return file ? annotate_file(settings, file, error) : annotate_recording(settings, error);
}

static int run_annotate(void *settings, const Invocation *invocation, GError **error)
{
    return annotate(settings, error) ? EXIT_SUCCESS : EXIT_FAILURE;
}

const Command annotate_command = {
    .name = "annotate",
    .summary = "Show source and assembly, with the cost of each line",
    .operands = "[FILE] [FUNCTION]",
    .examples = "sonde annotate\n"
                "sonde annotate 'parse_*' --stdio --no-asm\n"
                "sonde annotate solve --source-path ~/src/app --format csv\n"
                "sonde annotate ./server main\n",
    .groups = {{options},
               {metric_options, FIELD(query)},
               {lens_options, FIELD(query)},
               {sample_options, FIELD(query)},
               {input_options, FIELD(input)},
               {vmlinux_options, FIELD(input)}},
    .defaults =
        &(const AnnotateSettings){
            .source = true, .assembly = true, .percent_limit = -1, .input = INPUT_DEFAULTS},
    .settings_size = sizeof(AnnotateSettings),
    .run = run_annotate,
    .take_operand = take_operand,
};
