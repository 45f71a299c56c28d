#include "probe/fetch.h"

#include "base/error.h"
#include "probe/convention.h"
#include "probe/location.h"
#include "probe/names.h"
#include "probe/reading.h"
#include "probe/registers.h"
#include "probe/scope.h"
#include "probe/types.h"

/* The kernel has fields of these names itself. */
static const char *const reserved_names[] = {
    "common_type", "common_flags", "common_preempt_count", "common_pid", "common_tgid",
    "__probe_ip",  "__probe_func", "__probe_ret_ip",       NULL,
};

typedef struct {
    Viewpoint view;
    Vantage vantage;
    const GPtrArray *arguments;
    GPtrArray *fetches;
} Planner;

static void fetch_free(void *data)
{
    Fetch *fetch = data;
    g_free(fetch->name);
    g_free(fetch->instruction);
    g_clear_pointer(&fetch->enumerators, g_array_unref);
    g_free(fetch);
}

static bool is_used(const Planner *planner, const char *name)
{
    for (size_t i = 0; i < planner->fetches->len; i++) {
        if (g_str_equal(((const Fetch *)planner->fetches->pdata[i])->name, name))
            return true;
    }
    return g_strv_contains(reserved_names, name);
}

static bool is_free(const Planner *planner, const char *name)
{
    for (size_t i = 0; i < planner->arguments->len; i++) {
        if (g_strcmp0(((const ProbeArgument *)planner->arguments->pdata[i])->name, name) == 0)
            return false;
    }
    return !is_used(planner, name);
}

/* A name that is all in another script leaves nothing. */
static char *name_from(const char *text)
{
    g_autofree char *legal = names_make_legal(text);
    return g_strndup(g_str_equal(legal, "_") && !strchr(text, '_') ? "arg" : legal,
                     PROBE_VALUE_NAME_LIMIT);
}

/* The last word, else the whole text, else that with a number. */
static char *choose_name(const Planner *planner, const char *word, const char *text)
{
    g_autofree char *whole = name_from(text);
    char *name = name_from(word);
    for (unsigned attempt = 1; !is_free(planner, name); attempt++) {
        g_free(name);
        name = attempt == 1
                   ? g_strdup(whole)
                   : g_strdup_printf("%.*s_%u", PROBE_VALUE_NAME_LIMIT - 5, whole, attempt);
    }
    return name;
}

static const char *last_word(const ProbeArgument *argument)
{
    for (size_t i = argument->steps ? argument->steps->len : 0; i > 0; i--) {
        const AccessStep *step = &g_array_index(argument->steps, AccessStep, i - 1);
        if (step->kind != STEP_INDEX)
            return step->member;
    }
    if (argument->kind == ARGUMENT_RESULT)
        return "retval";
    const char *colon = strrchr(argument->base, ':');
    return colon ? colon + 1 : argument->base;
}

static bool check_dwarf(const Planner *planner, const ProbeArgument *argument, GError **error)
{
    const Viewpoint *view = &planner->view;
    if (!view->unit)
        return error_set(error,
                         "'%s' needs debug information, and %s has none; build it with -g or "
                         "install its debug package, or name a register",
                         argument->text, view->site->function ? view->site->function : "this code");
    return registers_are_known(view->binary->cpu) ||
           error_set(error, "variables can be fetched on x86-64, i386 and arm64; name a register");
}

static bool finish(Access *access, const ProbeArgument *argument, Fetch *fetch, GError **error)
{
    for (size_t i = 0; argument->steps && i < argument->steps->len; i++) {
        if (!access_step(access, &g_array_index(argument->steps, AccessStep, i), error))
            return false;
    }
    return reading_of_value(access, argument->cast, fetch, error);
}

static bool start_at_variable(const Planner *planner, Access *access, GError **error)
{
    access->storage = location_find(&planner->view, &access->variable);
    if (planner->vantage == VANTAGE_CALLER &&
        (access->storage.pieces[0].operand.base == BASE_REGISTER ||
         dwarf_tag(&access->variable) == DW_TAG_formal_parameter ||
         !(die_flag(&access->variable, DW_AT_external) ||
           access->storage.pieces[0].operand.base == BASE_IMAGE)))
        return access_refuse(access, PIECE_RETURNED, error);
    return access_take_type(access, &access->variable, error);
}

static bool read_variable(const Planner *planner, const ProbeArgument *argument, Fetch *fetch,
                          GError **error)
{
    Access access = {.view = &planner->view, .text = argument->text};
    AccessStep member = {.kind = STEP_ARROW, .member = argument->base};
    bool is_member;
    return check_dwarf(planner, argument, error) &&
           scope_find(&planner->view, argument->base, &access.variable, &is_member, error) &&
           start_at_variable(planner, &access, error) &&
           (!is_member || access_step(&access, &member, error)) &&
           finish(&access, argument, fetch, error);
}

/* Go lists its results among the parameters, and assembly has no types. */
static bool states_result(const Viewpoint *view)
{
    int language = view->function ? dwarf_srclang(view->unit) : -1;
    return view->function && registers_are_known(view->binary->cpu) && language != DW_LANG_Go &&
           language != DW_LANG_Mips_Assembler;
}

static char *result_register(const Cpu *cpu)
{
    return g_strconcat("%", register_name(cpu, 0), NULL);
}

static bool read_result(const Planner *planner, const ProbeArgument *argument, Fetch *fetch,
                        GError **error)
{
    const Viewpoint *view = &planner->view;
    const Cpu *cpu = view->binary->cpu;
    if (planner->vantage == VANTAGE_SITE)
        return error_set(error, "$retval is known only when a function returns; add %%return");
    Dwarf_Die type;
    bool is_typed = states_result(view) && type_of(view->function, &type);
    if (states_result(view) && !is_typed && !argument->cast)
        return error_set(error, "%s returns nothing, so there is no $retval", view->site->function);
    g_autofree char *first = result_register(cpu);
    if (!is_typed)
        return reading_of_raw(cpu, planner->vantage == VANTAGE_CALLER ? "$retval" : first,
                              argument->cast, fetch, error);
    Access access = {
        .view = view, .text = argument->text, .storage = convention_result(cpu, view->function)};
    if (!access_take_type(&access, view->function, error) ||
        !finish(&access, argument, fetch, error))
        return false;
    if (planner->vantage == VANTAGE_CALLER) {
        GString *text = g_string_new(fetch->instruction);
        g_string_replace(text, first, "$retval", 1);
        g_free(fetch->instruction);
        fetch->instruction = g_string_free(text, false);
    }
    return true;
}

static bool read_argument(const Planner *planner, const ProbeArgument *argument, Fetch *fetch,
                          GError **error)
{
    if (argument->kind == ARGUMENT_VARIABLE)
        return read_variable(planner, argument, fetch, error);
    if (argument->kind == ARGUMENT_RESULT)
        return read_result(planner, argument, fetch, error);
    const Cpu *cpu = planner->view.binary->cpu;
    g_autoptr(GString) source = g_string_new(argument->base);
    g_autofree char *result = result_register(cpu);
    if (planner->vantage == VANTAGE_EXIT)
        g_string_replace(source, "$retval", result, 1);
    return reading_of_raw(cpu, source->str, argument->cast, fetch, error);
}

static void add(Planner *planner, Fetch *fetch, char *name)
{
    fetch->name = name;
    g_ptr_array_add(planner->fetches, g_memdup2(fetch, sizeof *fetch));
}

static void add_locals(Planner *planner, const GArray *locals, bool parameters)
{
    for (size_t i = 0; i < locals->len; i++) {
        const ScopeVariable *local = &g_array_index(locals, ScopeVariable, i);
        Access access = {.view = &planner->view, .text = local->name, .variable = local->die};
        Fetch fetch;
        if (local->is_parameter == parameters && start_at_variable(planner, &access, NULL) &&
            reading_of_value(&access, NULL, &fetch, NULL))
            add(planner, &fetch, choose_name(planner, local->name, local->name));
    }
}

static bool add_group(Planner *planner, const ProbeArgument *argument, GError **error)
{
    if (!check_dwarf(planner, argument, error))
        return false;
    g_autoptr(GArray) locals = scope_locals(&planner->view);
    add_locals(planner, locals, true);
    if (argument->kind == ARGUMENT_VARIABLES)
        add_locals(planner, locals, false);
    return true;
}

static bool add_argument(Planner *planner, const ProbeArgument *argument, GError **error)
{
    if (argument->kind == ARGUMENT_PARAMETERS || argument->kind == ARGUMENT_VARIABLES)
        return add_group(planner, argument, error);
    if (argument->name && is_used(planner, argument->name))
        return error_set(error, "the name '%s' is taken; give '%s' another", argument->name,
                         argument->text);
    if (argument->name && strlen(argument->name) > PROBE_VALUE_NAME_LIMIT)
        return error_set(error, "the name '%s' is longer than the kernel's %d characters",
                         argument->name, PROBE_VALUE_NAME_LIMIT);
    Fetch fetch;
    bool is_raw = argument->kind == ARGUMENT_RAW;
    if (!read_argument(planner, argument, &fetch, error))
        return false;
    g_autofree char *numbered = g_strdup_printf("arg%u", planner->fetches->len + 1);
    add(planner, &fetch,
        argument->name ? g_strdup(argument->name)
        : is_raw       ? choose_name(planner, numbered, numbered)
                       : choose_name(planner, last_word(argument), argument->text));
    return true;
}

GPtrArray *fetches_plan(Binary *binary, const Site *site, Vantage vantage,
                        const GPtrArray *arguments, GError **error)
{
    g_autoptr(GPtrArray) fetches = g_ptr_array_new_with_free_func(fetch_free);
    Planner planner = {viewpoint_make(binary, site), vantage, arguments, fetches};
    for (size_t i = 0; i < arguments->len; i++) {
        if (!add_argument(&planner, arguments->pdata[i], error))
            return NULL;
    }
    return g_steal_pointer(&fetches);
}
