#include "record/concealment.h"

#include "record/preload.h"

static bool is_collector(const Concealment *concealment, const Object *object)
{
    for (guint i = 0; concealment->collectors && i < concealment->collectors->len; i++) {
        if (concealment->collectors->pdata[i] == object)
            return true;
    }
    return false;
}

void concealment_note_object(Concealment *concealment, Object *object)
{
    if (!g_str_equal(object_short_name(object), COLLECTOR_FILE) ||
        is_collector(concealment, object))
        return;
    if (!concealment->collectors) {
        concealment->collectors = g_ptr_array_new();
        concealment->stack = g_new(Stack, 1);
    }
    g_ptr_array_add(concealment->collectors, object);
}

const Hit *concealment_apply(Concealment *concealment, const Hit *hit)
{
    if (!concealment->collectors)
        return hit;
    Stack *stack = concealment->stack;
    stack->depth = 0;
    stack->end = hit->stack->end;
    for (uint32_t i = 0; i < hit->stack->depth; i++) {
        StackFrame frame = hit->stack->frames[i];
        if (is_collector(concealment, frame.object))
            continue;
        /* A chain takes the first frame of each mode to be exact. */
        if (frame.is_return &&
            (stack->depth == 0 || stack->frames[stack->depth - 1].kind != frame.kind)) {
            frame.address--;
            frame.is_return = false;
        }
        stack->frames[stack->depth++] = frame;
    }
    if (stack->depth == hit->stack->depth || stack->depth == 0)
        return hit;
    concealment->hit = *hit;
    concealment->hit.stack = stack;
    return &concealment->hit;
}

void concealment_mend(const Concealment *concealment, const Hit *hit, uint8_t *encoded)
{
    uint64_t fields = hit->record->event->attr.sample_type;
    if (hit != &concealment->hit || !(fields & PERF_SAMPLE_IP) ||
        record_mode(hit->record) != PERF_RECORD_MISC_USER)
        return;
    size_t place = RECORD_HEADER_SIZE + (fields & PERF_SAMPLE_IDENTIFIER ? sizeof(uint64_t) : 0);
    memcpy(encoded + place, &hit->stack->frames[0].address, sizeof(uint64_t));
}

void concealment_clear(Concealment *concealment)
{
    g_clear_pointer(&concealment->collectors, g_ptr_array_unref);
    g_clear_pointer(&concealment->stack, g_free);
}
