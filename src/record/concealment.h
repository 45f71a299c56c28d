/* Keeps the collector's frames out of the kernel's samples. Time in it goes to its caller. */
#pragma once

#include "unwind/pipeline.h"

/* A zeroed one conceals nothing. */
typedef struct {
    GPtrArray *collectors; /* Of Object. */
    Stack *stack;
    Hit hit;
} Concealment;

void concealment_note_object(Concealment *concealment, Object *object);

/* `hit` itself, or one that lasts until the next call. */
const Hit *concealment_apply(Concealment *concealment, const Hit *hit);

/* `encoded` is the hit's sample as it will be stored, whose address must be its leaf's. */
void concealment_mend(const Concealment *concealment, const Hit *hit, uint8_t *encoded);

void concealment_clear(Concealment *concealment);
