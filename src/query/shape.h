/* Reshapes stacks as a lens's `hide` and `api` ask. */
#pragma once

#include "query/lens.h"

typedef struct Shape Shape;

typedef struct {
    uint32_t index; /* In the stack. */
    bool is_entry;  /* An entry point, which stands for the calls inlined in it too. */
} KeptFrame;

/* NULL if the lens leaves every stack as it is. The profile must outlive it, and may grow. */
Shape *shape_new(const Profile *profile, const Lens *lens);
void shape_free(Shape *shape);

/* The frames that stay, leaf first, until the next call. A stack that is all hidden keeps its
 * outermost frame, so that no cost is lost. */
const KeptFrame *shape_apply(Shape *shape, ProfileStack stack, uint32_t *count);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Shape, shape_free)
