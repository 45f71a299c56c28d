#include "api/self.h"

#include "base/error.h"

#include <unistd.h>

bool self_init(Self *self, bool this_thread, const char *events, GError **error)
{
    int32_t id = this_thread ? gettid() : getpid();
    *self = (Self){.ids = g_array_new(FALSE, FALSE, sizeof id)};
    g_array_append_val(self->ids, id);
    *(this_thread ? &self->options.tids : &self->options.pids) = self->ids;
    if (events) {
        self->specs = event_specs_new();
        if (!event_specs_parse(self->specs, events, error))
            return error_blame_usage(error);
    }
    return scope_init(&self->scope, &self->options, false, NULL, error);
}

void self_clear(Self *self)
{
    scope_clear(&self->scope);
    g_clear_pointer(&self->specs, g_ptr_array_unref);
    g_clear_pointer(&self->ids, g_array_unref);
}
