/* One row of a time chart in SVG: spans in time order, each in a style. Those too narrow to see are
 * gathered into bars that give each style its share of the height, so that the picture's size is
 * bounded by its width. */
#pragma once

#include "profile/timeline.h"
#include "views/output.h"

/* It begins with the states of a spell. */
typedef enum {
    STYLE_MARK = SPELL_STATE_COUNT,
    STYLE_HIGHLIGHT,
    STYLE_COUNT,
} Style;

typedef struct {
    const char *colour;
    const char *meaning;
} StyleLook;

extern const StyleLook style_looks[STYLE_COUNT];

typedef struct {
    Output *output;
    uint64_t first_time;
    double left; /* Where that is, in pixels. */
    double pixels_per_ns;
} Axis;

static inline double axis_x(const Axis *axis, uint64_t time)
{
    return axis->left + (double)(time - axis->first_time) * axis->pixels_per_ns;
}

typedef struct {
    int top;
    int height; /* 0 if it is not shown. */
    double gathered_from;
    double gathered_to;
    double gathered[STYLE_COUNT]; /* In pixels. */
} Lane;

typedef struct {
    uint64_t start;
    uint64_t end;
    Style style;
    const char *label;  /* Untrusted, and shown where it fits. NULL for none. */
    const char *detail; /* The same, but only for the tooltip. */
} Span;

void lane_draw(Lane *lane, const Axis *axis, const Span *span);

/* Draws what it has gathered. */
void lane_flush(Lane *lane, const Axis *axis);
