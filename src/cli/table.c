#include "cli/table.h"

#include "cli/query.h"
#include "cli/values.h"
#include "query/analysis.h"

#define TREE_PERCENT_LIMIT 0.5

typedef enum {
    WORD_STYLE,
    WORD_ORDER,
    WORD_KEY,
    WORD_VALUE,
} WordKind;

/* As in perf, the start of a word will do, and the first that fits is meant. */
static const struct {
    const char *text;
    WordKind kind;
    int meaning;
} graph_words[] = {
    {"graph", WORD_STYLE, GRAPH_ABSOLUTE},   {"flat", WORD_STYLE, GRAPH_FLAT},
    {"fractal", WORD_STYLE, GRAPH_FRACTAL},  {"none", WORD_STYLE, GRAPH_NONE},
    {"folded", WORD_STYLE, GRAPH_FOLDED},    {"caller", WORD_ORDER, PATH_FROM_ROOT},
    {"callee", WORD_ORDER, PATH_FROM_LEAF},  {"function", WORD_KEY, GRAPH_BY_FUNCTION},
    {"address", WORD_KEY, GRAPH_BY_ADDRESS}, {"srcline", WORD_KEY, GRAPH_BY_LINE},
    {"percent", WORD_VALUE, GRAPH_PERCENT},  {"period", WORD_VALUE, GRAPH_PERIOD},
    {"count", WORD_VALUE, GRAPH_COUNT},
};

static bool parse_graph_word(TableLayout *table, const char *word, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(graph_words); i++) {
        if (!g_str_has_prefix(graph_words[i].text, word))
            continue;
        if (graph_words[i].kind == WORD_STYLE)
            table->graph.style = (GraphStyle)graph_words[i].meaning;
        else if (graph_words[i].kind == WORD_ORDER)
            table->order = (PathOrder)graph_words[i].meaning;
        else if (graph_words[i].kind == WORD_KEY)
            table->graph.key = (GraphKey)graph_words[i].meaning;
        else
            table->graph.value = (GraphValue)graph_words[i].meaning;
        return true;
    }
    g_autoptr(GString) words = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(graph_words); i++)
        g_string_append_printf(words, "%s, ", graph_words[i].text);
    return error_set(error, "'%s' is not supported: use %sa threshold or a print limit", word,
                     words->str);
}

static bool parse_call_graph(void *field, const char *value, GError **error)
{
    TableSettings *settings = field;
    GraphLayout *graph = &settings->table.graph;
    settings->asked_for_graph = true;
    g_auto(GStrv) words = g_strsplit(value ? value : "graph,0.5,caller,function,percent", ",", -1);
    uint32_t numbers = 0;
    for (char **word = words; *word; word++) {
        bool parsed = true;
        if (g_ascii_isdigit(**word) || **word == '.')
            parsed = numbers++ ? option_count(&graph->print_limit, *word, error)
                               : option_percent(&graph->threshold, *word, error);
        else if (**word)
            parsed = parse_graph_word(&settings->table, *word, error);
        if (!parsed)
            return false;
    }
    return true;
}

static bool parse_no_call_graph(void *field, const char *value, GError **error)
{
    return parse_call_graph(field, "none", error);
}

/* perf's limit is the call graph's threshold too, until a later -g gives another. */
static bool parse_percent_limit(void *field, const char *value, GError **error)
{
    TableSettings *settings = field;
    settings->has_limit = true;
    return option_percent(&settings->table.percent_limit, value, error) &&
           option_percent(&settings->table.graph.threshold, value, error);
}

static bool parse_children(void *field, const char *value, GError **error)
{
    TableSettings *settings = field;
    settings->asked_for_children = settings->table.children = true;
    return true;
}

static bool parse_no_children(void *field, const char *value, GError **error)
{
    TableSettings *settings = field;
    settings->asked_for_children = true;
    settings->table.children = false;
    return true;
}

static const Keys default_keys = {3, {DIMENSION_COMMAND, DIMENSION_OBJECT, DIMENSION_FUNCTION}};

static bool parse_sort(void *field, const char *value, GError **error)
{
    TableSettings *settings = field;
    settings->asked_for_keys = true;
    Keys *keys = &settings->table.keys;
    bool adds = value[0] == '+';
    *keys = adds ? default_keys : (Keys){0};
    return keys_parse(keys, value + adds, error);
}

static bool parse_branches(void *field, const char *value, GError **error)
{
    TableSettings *settings = field;
    return settings->asked_for_keys ||
           parse_sort(field, "comm,dso_from,symbol_from,symbol_to", error);
}

static bool parse_quantum(void *field, const char *value, GError **error)
{
    int64_t microseconds;
    if (!option_duration(&microseconds, value, error))
        return false;
    *(uint64_t *)field = (uint64_t)microseconds * 1000;
    return true;
}

static bool parse_separator(void *field, const char *value, GError **error)
{
    if (!*value || strcmp(value, ".") == 0)
        return error_set(error,
                         "the separator cannot be empty, or the '.' that replaces it in names");
    return option_string(field, value, error);
}

#define FIELD(name) offsetof(TableSettings, name)

const Option question_options[] = {
    {'s', "sort", "KEY,...",
     "Group by process, thread, comm, cpu, object, function, file, line, address, event, cgroup or "
     "time",
     parse_sort, .words = KEY_WORDS},
    {0, "children", NULL, "Sort by total cost", parse_children},
    {0, "no-children", NULL, "Show only self cost", parse_no_children},
    {0, "percent-limit", "N", "Leave out rows below this share", parse_percent_limit},
    {0, "time-quantum", "TIME", NULL, parse_quantum, FIELD(table.time_quantum)},
    {0},
};

const Option table_options[] = {
    {0, "stdio", NULL, "Print perf's table, or the view that is named, and open no interface",
     option_flag, FIELD(asked_for_table)},
    {'s', "sort", "KEY,...",
     "Group by process, thread, comm, cpu, object, function, file, line, address, event, cgroup, "
     "time, from or to",
     parse_sort, .words = KEY_WORDS " from to"},
    {'b', "branch-stack", NULL, "Group the recorded branches by source and target", parse_branches},
    {0, "time-quantum", "TIME", "Make each time slice this long (default: 100ms)", parse_quantum,
     FIELD(table.time_quantum)},
    {0, "children", NULL, "Show and sort by total cost (the default)", parse_children},
    {0, "no-children", NULL, "Show and sort by self cost", parse_no_children},
    {'g', "call-graph", "WORD,...",
     "Shape call graphs: graph|fractal|flat|folded|none, THRESHOLD[,LIMIT], caller|callee, "
     "function|srcline|address, percent|period|count",
     parse_call_graph, 0, VALUE_OPTIONAL},
    {0, "no-call-graph", NULL, NULL, parse_no_call_graph},
    {0, "graph-threshold", "PERCENT", NULL, option_percent, FIELD(table.graph.threshold)},
    {0, "graph-print-limit", "N", NULL, option_count, FIELD(table.graph.print_limit)},
    {'G', "inverted", NULL, "Start call graphs at the outermost caller", option_flag,
     FIELD(inverted)},
    {0, "percent-limit", "PERCENT", "Hide rows and branches below this share", parse_percent_limit},
    {'n', "show-nr-samples", NULL, "Add a column of sample counts", option_flag,
     FIELD(table.show_samples)},
    {0, "show-total-period", NULL, "Add a column of event counts", option_flag,
     FIELD(table.show_period)},
    {'t', "field-separator", "TEXT", "Part the columns with this", parse_separator,
     FIELD(table.separator)},
    {'U', "hide-unresolved", NULL, "Leave out samples and frames that have no name", option_flag,
     FIELD(table.hide_unresolved)},
    {'q', "quiet", NULL, "Print no comment lines", option_flag, FIELD(table.quiet)},
    {0, "header", NULL, "Begin with what the recording says of itself", option_flag,
     FIELD(table.show_header)},
    {0},
};

static bool refuse_dump(void *field, const char *value, GError **error)
{
    return error_set(error, "'sonde script -D' prints the raw records; use that instead");
}

#define IGNORED(letter, name, value)                                                               \
    {                                                                                              \
        letter, name, value, NULL, option_ignored                                                  \
    }
#define REFUSED(letter, name, value)                                                               \
    {                                                                                              \
        letter, name, value, NULL, option_unsupported                                              \
    }

const Option other_perf_report_options[] = {
    IGNORED(0, "addr2line", "PATH"),
    IGNORED(0, "addr2line-style", "STYLE"),
    IGNORED(0, "demangle", NULL),
    IGNORED(0, "ignore-vmlinux", NULL),
    /* Each event has a table of its own, by the address that was sampled. */
    IGNORED(0, "no-branch-stack", NULL),
    IGNORED(0, "no-group", NULL),
    IGNORED(0, "no-itrace", NULL),
    IGNORED(0, "objdump", "PATH"),
    IGNORED(0, "skip-empty", NULL),
    IGNORED(0, "unwind-style", "STYLE"),
    {0, "stdio-color", "WHEN", NULL, option_ignored, 0, VALUE_OPTIONAL},
    {'D', "dump-raw-trace", .parse = refuse_dump},
    REFUSED('F', "fields", "KEYS"),
    REFUSED('H', "hierarchy", NULL),
    REFUSED('I', "show-info", NULL),
    REFUSED('m', "modules", NULL),
    REFUSED('M', "disassembler-style", "STYLE"),
    REFUSED('p', "parent", "PATTERN"),
    REFUSED('T', "threads", NULL),
    REFUSED('v', "verbose", NULL),
    REFUSED('w', "column-widths", "WIDTHS"),
    REFUSED('x', "exclude-other", NULL),
    REFUSED(0, "asm-raw", NULL),
    REFUSED(0, "branch-history", NULL),
    REFUSED(0, "demangle-kernel", NULL),
    REFUSED(0, "disable-order", NULL),
    REFUSED(0, "full-source-path", NULL),
    REFUSED(0, "group", NULL),
    REFUSED(0, "group-sort-idx", "N"),
    REFUSED(0, "gtk", NULL),
    REFUSED(0, "ignore-callees", "PATTERN"),
    {0, "itrace", "OPTIONS", NULL, option_unsupported, 0, VALUE_ATTACHED},
    REFUSED(0, "latency", NULL),
    REFUSED(0, "mem-mode", NULL),
    REFUSED(0, "mmaps", NULL),
    REFUSED(0, "no-demangle", NULL),
    REFUSED(0, "no-skip-empty", NULL),
    REFUSED(0, "ns", NULL),
    REFUSED(0, "parallelism", "N"),
    REFUSED(0, "percent-type", "TYPE"),
    REFUSED(0, "prefix", "PATH"),
    REFUSED(0, "prefix-strip", "N"),
    REFUSED(0, "pretty", "STYLE"),
    REFUSED(0, "raw-trace", NULL),
    REFUSED(0, "samples", "N"),
    REFUSED(0, "show-cpu-utilization", NULL),
    REFUSED(0, "show-on-off-events", NULL),
    REFUSED(0, "show-ref-call-graph", NULL),
    REFUSED(0, "socket-filter", "N"),
    REFUSED(0, "source", NULL),
    REFUSED(0, "stitch-lbr", NULL),
    REFUSED(0, "switch-off", "EVENT"),
    REFUSED(0, "switch-on", "EVENT"),
    REFUSED(0, "symbol-filter", "TEXT"),
    REFUSED(0, "total-cycles", NULL),
    {0},
};

bool table_is_asked_for(const TableSettings *settings)
{
    const TableLayout *table = &settings->table;
    return settings->asked_for_table || settings->asked_for_graph || settings->asked_for_keys ||
           settings->asked_for_children || settings->has_limit || settings->inverted ||
           table->show_samples || table->show_period || table->hide_unresolved || table->quiet ||
           table->show_header || table->separator;
}

bool table_is_only_printed(const TableSettings *settings)
{
    const TableLayout *table = &settings->table;
    bool has_lines_of_stacks = settings->asked_for_graph && (table->graph.style == GRAPH_FLAT ||
                                                             table->graph.style == GRAPH_FOLDED);
    return settings->asked_for_table || has_lines_of_stacks || table->show_samples ||
           table->show_period || table->quiet || table->show_header || table->separator;
}

TableLayout table_complete_layout(const TableSettings *settings)
{
    TableLayout layout = settings->table;
    if (layout.keys.count == 0)
        layout.keys = default_keys;
    if (layout.order == PATH_NONE)
        layout.order = layout.children ? PATH_FROM_ROOT : PATH_FROM_LEAF;
    if (settings->inverted)
        layout.order = PATH_FROM_ROOT;
    return layout;
}

Naming table_naming(const TableLayout *layout)
{
    bool graphs = layout->graph.style != GRAPH_NONE;
    bool lines = (keys_reads(&layout->keys) & READS_LINES) ||
                 (graphs && layout->graph.key != GRAPH_BY_FUNCTION);
    return (Naming){.inlines = lines || graphs || layout->children, .lines = lines};
}

void table_forget_requests(TableSettings *settings)
{
    *settings = (TableSettings){.inverted = settings->inverted, .table = settings->table};
}

Question table_question(const TableSettings *settings, const Lens *lens, ViewId view)
{
    bool is_tree = view == VIEW_TOP_DOWN || view == VIEW_BOTTOM_UP;
    Question question =
        view_question(view, settings->asked_for_keys ? &settings->table.keys : NULL, lens);
    question.query.hide_unresolved = settings->table.hide_unresolved;
    question.query.time_quantum = settings->table.time_quantum;
    if (settings->asked_for_children) {
        question.without_totals = !settings->table.children;
        question.by_total = settings->table.children;
    }
    question.percent_limit =
        is_tree && !settings->has_limit ? TREE_PERCENT_LIMIT : settings->table.percent_limit;
    return question;
}
