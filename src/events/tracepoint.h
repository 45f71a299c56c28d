/* The formats of tracepoints, as a recording carries them, and their payloads as text. */
#pragma once

#include "events/payload.h"
#include "perfdata/record.h"

typedef struct TraceFormats TraceFormats;

/* From perf's tracing data. What is damaged is left out, so there is no failure. */
TraceFormats *trace_formats_new(GBytes *tracing_data);
void trace_formats_free(TraceFormats *formats);

/* Gives "SYSTEM:NAME" to the header's tracepoints that have only a number. */
void trace_formats_name_events(TraceFormats *formats, Header *header);

/* Names a kernel address for a format's %ps, and gives where that function starts. Or NULL. */
typedef const char *TraceResolver(void *data, uint64_t address, uint64_t *start);
void trace_formats_set_resolver(TraceFormats *formats, TraceResolver *resolver, void *data);

/* The sample's payload as the kernel would print it, or NULL if its format is missing or the
 * payload does not fit that. The text is untrusted, and lasts until the next call. */
const char *trace_formats_print(TraceFormats *formats, const Record *sample);

/* The layout of the tracepoint with this `config`, or NULL. It lasts as long as the formats. */
const PayloadLayout *trace_formats_layout(TraceFormats *formats, const Header *header,
                                          uint64_t number);

/* The payload of a tracepoint's sample, or for a latency that of its entry. Its layout is NULL if
 * there is none. */
Payload trace_formats_payload(TraceFormats *formats, const Header *header, const Record *sample);

/* A field of the sample's payload, unsigned; 0 if there is none such. */
uint64_t trace_formats_number(TraceFormats *formats, const Record *sample, const char *field);

/* Copies a text field, cut to fit. False if there is none such. */
bool trace_formats_text(TraceFormats *formats, const Record *sample, const char *field, char *text,
                        size_t size);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(TraceFormats, trace_formats_free)
