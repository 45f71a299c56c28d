/* The keys that work in every window. One table gives their actions, the help and the menu. */
#include "views/tui/annotation.h"
#include "views/tui/questions.h"
#include "views/tui/windows.h"
#include "views/tui/zoom.h"

typedef enum {
    NEEDS_NOTHING,
    NEEDS_PROFILE,
    NEEDS_FUNCTION,
} Needs;

typedef enum {
    GROUP_WINDOWS,
    GROUP_ROW, /* These make up the menu. */
    GROUP_QUESTION,
} Group;

typedef struct {
    int keys[3];
    void (*run)(Interface *interface);
    Needs needs;
    Group group;
    KeyHelp help; /* Zeroed for a key that another line tells of. */
} KeyCommand;

static const Function *current_function(Interface *interface)
{
    return window_topic(interface_window(interface)).function;
}

static void go_back(Interface *interface)
{
    if (interface->stack->len > 1)
        interface_close(interface);
    else
        interface->is_over = true;
}

static void escape(Interface *interface)
{
    (interface->stack->len > 1 ? interface_close : zoom_out)(interface);
}

static void show_callers(Interface *interface)
{
    const Function *function = current_function(interface);
    interface_open(interface, callers_window_new(function->name, function_test(function)));
}

static void annotate(Interface *interface)
{
    interface_open(interface, annotation_window_of(current_function(interface)));
}

static void open_row(Interface *interface)
{
    Topic topic = window_topic(interface_window(interface));
    if (topic.function)
        annotate(interface);
    else if (topic.keys)
        zoom_row(interface);
}

static void show_warnings(Interface *interface)
{
    interface_open(interface, warnings_window_new());
}

static void show_header(Interface *interface)
{
    interface_open(interface, header_window_new());
}

static void find_next(Interface *interface)
{
    search_again(interface, 1);
}

static void find_previous(Interface *interface)
{
    search_again(interface, -1);
}

static void step_metric(Interface *interface, int step)
{
    const GPtrArray *metrics = interface->scene.catalog->metrics;
    if (metrics->len == 0)
        return;
    guint index = 0;
    g_ptr_array_find((GPtrArray *)metrics, interface->scene.question.measures.items[0].metric,
                     &index);
    const Metric *next = g_ptr_array_index(metrics, (index + metrics->len + step) % metrics->len);
    interface->metrics = g_intern_string(next->name);
    interface_requery(interface);
    interface_say(interface, "%s: %s", next->name, next->description);
}

static void next_metric(Interface *interface)
{
    step_metric(interface, 1);
}

static void previous_metric(Interface *interface)
{
    step_metric(interface, -1);
}

static void switch_order(Interface *interface)
{
    Question *question = &interface->scene.question;
    window_unload(interface->tabs[TAB_LIST]);
    question->by_total = !question->by_total;
    question->without_totals = false;
    interface_show_tab(interface, TAB_LIST);
    interface_say(interface, "By %s cost", question->by_total ? "total" : "self");
}

static void switch_shares(Interface *interface)
{
    interface->lens.absolute = !interface->lens.absolute;
    interface_requery(interface);
    interface_say(interface, "Shares are of %s",
                  interface->lens.absolute ? "all samples" : "the samples that are kept");
}

static void show_help(Interface *interface);
static void show_menu(Interface *interface);

#define WINDOWS(needs, ...) NEEDS_##needs, GROUP_WINDOWS, .help = {__VA_ARGS__}
#define ROW(needs, ...) NEEDS_##needs, GROUP_ROW, .help = {__VA_ARGS__}
#define QUESTION(needs, ...) NEEDS_##needs, GROUP_QUESTION, .help = {__VA_ARGS__}

static const KeyCommand commands[] = {
    {{0}, NULL, WINDOWS(NOTHING, "1 to 5", "Summary, list, top-down, bottom-up, flame graph")},
    {{0}, NULL, WINDOWS(NOTHING, "↑↓ PgUp PgDn", "Move; so do Space, Home, End and the mouse")},
    {{'/'}, ask_search, WINDOWS(NOTHING, "/", "Search")},
    {{'n'}, find_next, WINDOWS(NOTHING, "n N", "Go to the next or the previous match")},
    {{'N'}, find_previous},
    {{'W'}, show_warnings, WINDOWS(NOTHING, "W", "Show the warnings")},
    {{'i'}, show_header, WINDOWS(NOTHING, "i", "Show what the recording says of itself")},
    {{'m'}, show_menu, WINDOWS(PROFILE, "m", "Show a menu for this row")},
    {{'?', 'h', PRESS_F1}, show_help, WINDOWS(NOTHING, "? h F1", "Show these keys")},
    {{PRESS_ESCAPE, PRESS_LEFT, PRESS_BACKSPACE},
     escape,
     WINDOWS(NOTHING, "Esc", "Go back, or zoom out")},
    {{'q'}, go_back, WINDOWS(NOTHING, "q", "Go back, or quit")},
    {{PRESS_ENTER, PRESS_RIGHT}, open_row},

    {{'a'}, annotate, ROW(FUNCTION, "a", "Annotate this function's source and assembly")},
    {{'c'}, show_callers, ROW(FUNCTION, "c", "Show its callers and callees")},
    {{'>'}, zoom_function, ROW(FUNCTION, ">", "Zoom into this function and what it calls")},
    {{'t'}, zoom_thread, ROW(PROFILE, "t", "Zoom into a thread, or out again")},
    {{'d'}, zoom_object, ROW(PROFILE, "d", "Zoom into this object, or out again")},
    {{'k'}, zoom_kernel, ROW(PROFILE, "k", "Zoom into the kernel, or out again")},
    {{'x'}, zoom_hide_object, ROW(PROFILE, "x", "Fold this object into its callers")},
    {{'<'}, zoom_out, ROW(PROFILE, "<", "Undo the last zoom, fold or filter")},

    {{'w'}, ask_filter, QUESTION(PROFILE, "w", "Filter the samples, as with --where")},
    {{'s'}, ask_sort, QUESTION(PROFILE, "s", "Group the list by other keys, as with --sort")},
    {{'o'}, switch_order, QUESTION(PROFILE, "o", "Order the list by total or by self cost")},
    {{PRESS_TAB}, next_metric, QUESTION(PROFILE, "Tab", "Measure the next metric")},
    {{PRESS_BACK_TAB}, previous_metric, QUESTION(PROFILE, "Shift-Tab", "Measure the one before")},
    {{'M'}, ask_metrics, QUESTION(PROFILE, "M", "Choose metrics or a ratio, as with --metric")},
    {{'F'}, switch_shares, QUESTION(PROFILE, "F", "Give shares of all samples, or of those kept")},
    {{'L'}, ask_limit, QUESTION(PROFILE, "L", "Hide rows below a share")},
};

/* NULL if it can be carried out. */
static const char *obstacle(Interface *interface, Needs needs)
{
    if (needs != NEEDS_NOTHING && !interface->scene.catalog)
        return "There are no samples.";
    if (needs == NEEDS_FUNCTION && !current_function(interface))
        return "Move to a function first.";
    return NULL;
}

/* Of KeyHelp, with a zeroed one after them. */
static GArray *list_keys(Interface *interface, Group group, bool only_possible)
{
    GArray *keys = g_array_new(TRUE, TRUE, sizeof(KeyHelp));
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        if (commands[i].group == group && commands[i].help.keys &&
            !(only_possible && obstacle(interface, commands[i].needs)))
            g_array_append_val(keys, commands[i].help);
    }
    return keys;
}

static void show_help(Interface *interface)
{
    const WindowType *type = interface_window(interface)->type;
    g_autoptr(GArray) windows = list_keys(interface, GROUP_WINDOWS, false);
    g_autoptr(GArray) row = list_keys(interface, GROUP_ROW, false);
    g_autoptr(GArray) question = list_keys(interface, GROUP_QUESTION, false);
    HelpSection sections[] = {
        {type->name, type->keys},
        {"Live", interface->feed->keys},
        {"Look closer", (KeyHelp *)row->data},
        {"Ask another question", (KeyHelp *)question->data},
        {"Get around", (KeyHelp *)windows->data},
    };
    interface_open(interface, help_window_new(sections, G_N_ELEMENTS(sections)));
}

static void show_menu(Interface *interface)
{
    const Function *function = current_function(interface);
    interface_open(interface,
                   menu_window_new(function ? function->name : "Menu",
                                   list_keys(interface, GROUP_ROW, true), interface_press));
}

void commands_press(Interface *interface, int key)
{
    if (key >= '1' && key < '1' + TAB_COUNT)
        interface_show_tab(interface, (TabId)(key - '1'));
    for (const KeyCommand *command = commands; command < commands + G_N_ELEMENTS(commands) && key;
         command++) {
        if (key != command->keys[0] && key != command->keys[1] && key != command->keys[2])
            continue;
        const char *reason = obstacle(interface, command->needs);
        if (reason)
            interface_say(interface, "%s", reason);
        else
            command->run(interface);
    }
}
