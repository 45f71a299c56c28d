#include "perfdata/header.h"

#include "perfdata/attr.h"

void header_init(Header *header)
{
    *header = (Header){
        .events = g_ptr_array_new(),
        .build_ids = g_array_new(FALSE, FALSE, sizeof(BuildIdEntry)),
        .field_notes = g_ptr_array_new(),
        .labels = g_ptr_array_new(),
        .command_line = g_ptr_array_new(),
    };
}

void header_clear(Header *header)
{
    if (!header->events)
        return;
    for (uint32_t i = 0; i < header->events->len; i++)
        g_array_unref(header_event(header, i)->ids);
    g_ptr_array_unref(header->events);
    g_array_unref(header->build_ids);
    g_ptr_array_unref(header->labels);
    g_ptr_array_unref(header->field_notes);
    details_table_clear(&header->details);
    g_ptr_array_unref(header->command_line);
    g_bytes_unref(header->tracing_data);
    event_id_table_clear(&header->events_by_id);
    arena_clear(&header->arena);
    *header = (Header){0};
}

void header_name_event(Header *header, Event *event, const char *name)
{
    event->name = event->common_name = arena_string(&header->arena, name);
    g_auto(GStrv) parts = g_strsplit(name, "/", 3);
    bool on_core_type = g_str_has_prefix(name, "cpu_") || g_str_has_prefix(name, "armv");
    if (!on_core_type || g_strv_length(parts) < 3 || strchr(parts[1], '='))
        return;
    g_autofree char *common = g_strconcat(parts[1], *parts[2] ? ":" : "", parts[2], NULL);
    event->common_name = arena_string(&header->arena, common);
}

Event *header_add_event(Header *header, const struct perf_event_attr *attr)
{
    g_autofree char *name = attr_name(attr);
    Event *event = arena_new(&header->arena, Event, 1);
    *event = (Event){
        .attr = *attr,
        .index = header->events->len,
        .ids = g_array_new(FALSE, FALSE, sizeof(uint64_t)),
    };
    header_name_event(header, event, name);
    g_ptr_array_add(header->events, event);
    return event;
}

void header_add_event_id(Header *header, Event *event, uint64_t id)
{
    bool added;
    EventIdTableSlot *slot = event_id_table_insert(&header->events_by_id, id, &added);
    if (!added)
        return;
    slot->value = event;
    g_array_append_val(event->ids, id);
}

void header_set_tracing_data(Header *header, GBytes *data)
{
    g_bytes_unref(header->tracing_data);
    header->tracing_data = data;
}

bool header_samples_kernel(const Header *header)
{
    for (guint i = 0; i < header->events->len; i++) {
        if (!header_event(header, i)->attr.exclude_kernel)
            return true;
    }
    return false;
}
