#include "views/tui/zoom.h"

#include "query/durations.h"
#include "views/tui/windows.h"

#include <inttypes.h>

static Zoom *zoom_at(const Interface *interface, guint index)
{
    return &g_array_index(interface->zooms, Zoom, index);
}

static void push(Interface *interface, ZoomKind kind, const char *test, const char *word,
                 const char *name)
{
    g_autofree char *label = g_strconcat(word, " ", name, NULL);
    Zoom zoom = {kind, g_intern_string(test), g_intern_string(label)};
    for (guint i = 0; i < interface->zooms->len; i++) {
        if (zoom_at(interface, i)->kind == kind && zoom_at(interface, i)->test == zoom.test)
            return;
    }
    g_array_append_val(interface->zooms, zoom);
    interface_requery(interface);
}

static void undo(Interface *interface, guint index)
{
    Zoom zoom = *zoom_at(interface, index);
    g_array_remove_index(interface->zooms, index);
    interface_requery(interface);
    if (zoom.kind == ZOOM_ROW) {
        interface->scene.question.query.keys = zoom.keys;
        interface->tabs[TAB_LIST]->anchor = zoom.row;
        interface->tabs[TAB_LIST]->is_placed = true;
    }
}

static bool undo_kind(Interface *interface, ZoomKind kind)
{
    for (guint i = 0; i < interface->zooms->len; i++) {
        if (zoom_at(interface, i)->kind == kind) {
            undo(interface, i);
            return true;
        }
    }
    return false;
}

void zoom_out(Interface *interface)
{
    if (interface->zooms->len)
        undo(interface, interface->zooms->len - 1);
    else
        interface_say(interface, "There is nothing to zoom out of; q quits.");
}

static bool has_key(const Topic *topic, DimensionId dimension)
{
    return topic->keys && keys_have(topic->keys, dimension);
}

/* Adds the test for the row's value in one dimension, and that value for people. */
static void describe(const Interface *interface, const Topic *topic, DimensionId id, GString *test,
                     GString *label)
{
    id = id == DIMENSION_PID ? DIMENSION_THREAD : id;
    const Dimension *dimension = dimension_of(id);
    const char *word = dimension_word(id);
    Subject subject = {interface->scene.catalog->profile, topic->context, topic->place};
    g_autoptr(GString) scratch = g_string_new(NULL);
    Value value = dimension_describe(id, &subject, scratch);
    g_string_append_printf(label, "%s%s %s", label->len ? ", " : "", word,
                           value.text + strspn(value.text, " "));
    g_string_append(test, test->len ? " && " : "");
    if (id == DIMENSION_DURATION) {
        g_string_append_printf(test, "%s >= %" PRIu64 "ns && %s < %" PRIu64 "ns", word,
                               topic->context.period, word,
                               duration_next_step(topic->context.period));
    } else if (dimension->numbers == NUMBERS_TIME) {
        uint64_t quantum = interface->scene.question.query.time_quantum;
        g_string_append_printf(test, "%s >= %" PRId64 "ns && %s < %" PRIu64 "ns", word,
                               value.number, word,
                               value.number + (quantum ? quantum : DEFAULT_TIME_QUANTUM_NS));
    } else if (dimension->numbers == NUMBERS_WHOLE && dimension->scope == SCOPE_CONTEXT) {
        g_string_append_printf(test, "%s == %" PRId64, word, value.number);
    } else {
        g_string_append(test, lens_test(id, value.text, false));
    }
}

static void choose_thread(Interface *interface, const Topic *topic)
{
    g_autoptr(GString) test = g_string_new(NULL);
    g_autoptr(GString) label = g_string_new(NULL);
    describe(interface, topic, DIMENSION_THREAD, test, label);
    push(interface, ZOOM_THREAD, test->str, "thread", strchr(label->str, ' ') + 1);
}

void zoom_thread(Interface *interface)
{
    Topic topic = window_topic(interface_window(interface));
    if (undo_kind(interface, ZOOM_THREAD))
        return;
    if (has_key(&topic, DIMENSION_THREAD) || has_key(&topic, DIMENSION_PID))
        choose_thread(interface, &topic);
    else
        interface_open(interface,
                       chooser_window_new(DIMENSION_THREAD, "Which thread?", choose_thread));
}

/* NULL if the row is not in one object. */
static const char *object_of(const Topic *topic)
{
    if (topic->function)
        return function_object_name(topic->function);
    return has_key(topic, DIMENSION_OBJECT) ? function_object_name(topic->place->function) : NULL;
}

static void choose_object(Interface *interface, const Topic *topic)
{
    const char *name = object_of(topic);
    push(interface, ZOOM_OBJECT, lens_test(DIMENSION_OBJECT, name, false), "object", name);
}

static void hide_object(Interface *interface, const Topic *topic)
{
    const char *name = object_of(topic);
    push(interface, ZOOM_HIDE, lens_test(DIMENSION_OBJECT, name, false), "hiding", name);
}

static void with_object(Interface *interface, void (*act)(Interface *, const Topic *))
{
    Topic topic = window_topic(interface_window(interface));
    if (object_of(&topic))
        act(interface, &topic);
    else
        interface_open(interface, chooser_window_new(DIMENSION_OBJECT, "Which object?", act));
}

void zoom_object(Interface *interface)
{
    if (!undo_kind(interface, ZOOM_OBJECT))
        with_object(interface, choose_object);
}

void zoom_hide_object(Interface *interface)
{
    with_object(interface, hide_object);
}

void zoom_kernel(Interface *interface)
{
    if (!undo_kind(interface, ZOOM_OBJECT))
        push(interface, ZOOM_OBJECT, lens_test(DIMENSION_OBJECT, "kernel", false), "object",
             "kernel");
}

void zoom_function(Interface *interface)
{
    const Function *function = window_topic(interface_window(interface)).function;
    push(interface, ZOOM_FUNCTION, function_test(function), "under", function->name);
}

void zoom_row(Interface *interface)
{
    Window *window = interface_window(interface);
    Topic topic = window_topic(window);
    g_autoptr(GString) test = g_string_new(NULL);
    g_autoptr(GString) label = g_string_new(NULL);
    for (uint32_t i = 0; i < topic.keys->count; i++)
        describe(interface, &topic, topic.keys->ids[i], test, label);
    Zoom zoom = {ZOOM_ROW, g_intern_string(test->str), g_intern_string(label->str), *topic.keys,
                 window->type->identify(window, window->cursor)};
    g_array_append_val(interface->zooms, zoom);
    interface_requery(interface);
    interface->scene.question.query.keys = views[VIEW_FLAT].keys;
    window_go_to(window, 0);
    window->is_placed = false;
}

void zoom_set_filter(Interface *interface, const char *test)
{
    undo_kind(interface, ZOOM_FILTER);
    if (*test)
        push(interface, ZOOM_FILTER, test, "where", test);
}

const char *zoom_filter(const Interface *interface)
{
    for (guint i = 0; i < interface->zooms->len; i++) {
        if (zoom_at(interface, i)->kind == ZOOM_FILTER)
            return zoom_at(interface, i)->test;
    }
    return "";
}

/* A lens has one focus, so an earlier one becomes a filter. */
static void refocus(Lens *lens, const char *test)
{
    if (lens->focus) {
        g_autofree char *earlier = g_strdup_printf("stack has (%s)", lens->focus);
        lens_narrow(lens, earlier);
    }
    lens->focus = test;
}

Lens zoom_lens(const Interface *interface)
{
    Lens lens = interface->lens;
    for (guint i = 0; i < interface->zooms->len; i++) {
        const Zoom *zoom = zoom_at(interface, i);
        if (zoom->kind == ZOOM_HIDE)
            lens_widen(&lens.hide, zoom->test);
        else if (zoom->kind == ZOOM_FUNCTION)
            refocus(&lens, zoom->test);
        else
            lens_narrow(&lens, zoom->test);
    }
    return lens;
}
