/* The encodings of a counter's event on each PMU that has it. Sysfs and libpfm4 are read only when
 * the event needs them. */
#pragma once

#include "events/cpu_model.h"
#include "events/grammar.h"
#include "events/spec.h"

/* Start it with the first two fields. It adds to the spec's encodings, scale and unit. */
typedef struct {
    EventSpec *spec;
    const GArray *terms; /* Of Term: the user's. May be NULL. */
    const Term *spent;   /* The one among them that named the event, if any. */
    GPtrArray *pmus;
    CpuModel *model;
} Encoder;

void encoder_clear(Encoder *encoder);

/* Each of these four leaves the spec with no encoding if it does not know the name. False means
 * that the event is known and wrongly used. */

/* A generic or a raw event. */
bool encode_generic(Encoder *encoder, const char *name, GError **error);

/* PMU/TERMS/, by the PMU's name. */
bool encode_on_pmu(Encoder *encoder, const char *name, GError **error);

/* An event that some PMU names in sysfs. */
bool encode_alias(Encoder *encoder, const char *name, GError **error);

/* An event of this model of CPU. Modifiers among its masks and settings are applied too. */
bool encode_for_model(Encoder *encoder, const char *name, GError **error);

/* Applies the user's terms to an event of any kind that has its encodings. */
bool encode_terms(Encoder *encoder, GError **error);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Encoder, encoder_clear)
