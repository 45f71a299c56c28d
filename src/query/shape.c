#include "query/shape.h"

#include "query/sieve.h"

typedef enum {
    ROLE_UNKNOWN,
    ROLE_PLAIN,
    ROLE_HIDDEN,
    ROLE_API,
} Role;

struct Shape {
    FrameTable *frames;
    Sieve *hide;
    Sieve *api;
    GArray *roles; /* Of a byte for each frame. */
    KeptFrame kept[STACK_MAX_DEPTH + 1];
};

Shape *shape_new(const Profile *profile, const Lens *lens)
{
    if (!lens->hide && !lens->api)
        return NULL;
    Shape *shape = g_new(Shape, 1);
    shape->frames = profile->frames;
    shape->hide = sieve_new(profile, lens->hide);
    shape->api = sieve_new(profile, lens->api);
    shape->roles = g_array_new(FALSE, TRUE, 1);
    return shape;
}

void shape_free(Shape *shape)
{
    g_clear_pointer(&shape->hide, sieve_free);
    g_clear_pointer(&shape->api, sieve_free);
    g_array_unref(shape->roles);
    g_free(shape);
}

static Role role_of(Shape *shape, FrameId frame)
{
    if (frame >= shape->roles->len)
        g_array_set_size(shape->roles, frame_table_count(shape->frames));
    uint8_t *role = &g_array_index(shape->roles, uint8_t, frame);
    if (*role == ROLE_UNKNOWN) {
        Place place = place_of_sample(shape->frames, frame);
        *role = ROLE_PLAIN;
        if (shape->api && sieve_passes_place(shape->api, &place))
            *role = ROLE_API;
        if (shape->hide && sieve_passes_place(shape->hide, &place))
            *role = ROLE_HIDDEN;
    }
    return *role;
}

static bool is_called_from_within(const Shape *shape, ProfileStack stack, uint32_t index)
{
    return index + 1 < stack.depth &&
           frame_table_frame(shape->frames, stack.frames[index]).object ==
               frame_table_frame(shape->frames, stack.frames[index + 1]).object;
}

const KeptFrame *shape_apply(Shape *shape, ProfileStack stack, uint32_t *count)
{
    *count = 0;
    for (uint32_t i = 0; i < stack.depth; i++) {
        Role role = role_of(shape, stack.frames[i]);
        if (role == ROLE_PLAIN || (role == ROLE_API && !is_called_from_within(shape, stack, i)))
            shape->kept[(*count)++] = (KeptFrame){i, role == ROLE_API};
    }
    /* The mark of a truncated stack is no place for a cost to fall to. */
    uint32_t last = stack.depth - 1;
    if (*count == 1 && last > 0 && shape->kept[0].index == last &&
        frame_table_frame(shape->frames, stack.frames[last]).kind == FRAME_TRUNCATED) {
        shape->kept[0] = (KeptFrame){last - 1};
        shape->kept[(*count)++] = (KeptFrame){last};
    }
    if (*count == 0)
        shape->kept[(*count)++] = (KeptFrame){last};
    return shape->kept;
}
