/* The parsers of text. */
#include "events/modifiers.h"
#include "object/kallsyms.h"
#include "probe/filter.h"
#include "probe/request.h"
#include "query/expression.h"
#include "targets.h"

/* With no room after its end. */
static char *text_of(const uint8_t *bytes, size_t size)
{
    return size ? g_strndup((const char *)bytes, strnlen((const char *)bytes, size)) : g_strdup("");
}

/* A refusal must say where in the text the mistake is, since a caret is drawn there. */
static bool check_verdict(bool accepted, const char *text, const GError *error)
{
    g_assert_true(accepted == !error);
    g_assert_true(accepted || (error->code >= 0 && (size_t)error->code <= strlen(text)));
    return accepted;
}

bool fuzz_kallsyms(const uint8_t *bytes, size_t size)
{
    g_autofree char *text = text_of(bytes, size);
    Kallsyms *table = kallsyms_parse(g_strdup(text));
    for (const char *line = text; line; line = strchr(line, '\n')) {
        line += *line == '\n';
        const KernelSymbol *symbol = kallsyms_find(table, g_ascii_strtoull(line, NULL, 16));
        fuzz_touch(symbol ? symbol->name : NULL);
        if (symbol && symbol->module)
            kallsyms_module_start(table, symbol->module);
    }
    kallsyms_anchor(table, "_text");
    bool understood = !kallsyms_is_empty(table);
    kallsyms_free(table);
    return understood;
}

/* All but the look-up of its name, which would ask the kernel. */
static void apply_event(const EventSyntax *event, const GroupSyntax *group)
{
    g_autoptr(EventSpec) spec = event_spec_new(event->text);
    EventEncoding encoding = {0};
    grammar_raw(event->head, &encoding.config);
    g_array_append_val(spec->encodings, encoding);
    for (guint i = 0; event->terms && i < event->terms->len; i++)
        terms_apply(spec, &g_array_index(event->terms, Term, i), NULL);
    modifiers_apply(spec, event->modifiers, NULL);
    modifiers_apply(spec, group->modifiers, NULL);
    g_free(event_name_in_user_mode(spec));
}

bool fuzz_events(const uint8_t *bytes, size_t size)
{
    g_autofree char *text = text_of(bytes, size);
    g_autoptr(GError) error = NULL;
    g_autoptr(GArray) groups = grammar_parse(text, &error);
    g_assert_true(!groups != !error);
    for (guint i = 0; groups && i < groups->len; i++) {
        const GroupSyntax *group = &g_array_index(groups, GroupSyntax, i);
        for (guint j = 0; j < group->events->len; j++)
            apply_event(&g_array_index(group->events, EventSyntax, j), group);
    }
    return groups != NULL;
}

/* Both languages: that of --where, and that of the filters of names. */
bool fuzz_filters(const uint8_t *bytes, size_t size)
{
    g_autofree char *text = text_of(bytes, size);
    g_autoptr(GError) test_error = NULL;
    g_autoptr(Expression) test = expression_parse(text, &test_error);
    glob_matches(text, "std::vector<int>::push_back");

    g_autoptr(GError) filter_error = NULL;
    bool is_filter = name_filter_check(text, &filter_error);
    if (check_verdict(is_filter, text, filter_error))
        name_filter_accepts(text, "tcp_init", "_Z8tcp_initv");
    return check_verdict(test != NULL, text, test_error) || is_filter;
}

bool fuzz_probes(const uint8_t *bytes, size_t size)
{
    g_autofree char *text = text_of(bytes, size);
    g_autoptr(GError) error = NULL;
    g_autoptr(ProbeRequest) request = probe_request_parse(text, &error);
    return check_verdict(request != NULL, text, error);
}
