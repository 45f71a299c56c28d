#include "views/text/evlist.h"

#include "views/text/attr.h"
#include "views/text/header.h"

void evlist_print(const Header *header, const EvlistOptions *options, Output *output)
{
    for (uint32_t i = 0; i < header->events->len; i++) {
        const Event *event = header_event(header, i);
        if (options->groups && event->group_size > 1) {
            header_print_group(output, header, event);
            i += event->group_size - 1;
        } else {
            output_name(output, event->name, 0);
        }
        if (options->verbose && !options->groups) {
            output_text(output, ": ");
            attr_print(output, &event->attr, ": ");
        } else if (options->frequency && !options->groups) {
            output_format(output, ": sample_%s=%" G_GUINT64_FORMAT,
                          event->attr.freq ? "freq" : "period",
                          (uint64_t)event->attr.sample_period);
        }
        output_text(output, "\n");
    }
}
