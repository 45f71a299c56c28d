/* A sheet as the rows of a window. The list, the trees and the callers are all grids. */
#pragma once

#include "views/tui/window.h"

typedef struct Grid Grid;
struct Grid {
    Window window;
    Sheet *sheet;
    /* Draws what stands before the name in an indented column, which has `width`. May be NULL. */
    void (*draw_indent)(Grid *grid, uint32_t row, Pen *pen, int width);
    int indent_width; /* The most that it draws. */
    int ample_width;  /* Amounts and bars give way before that column has less. */
    bool is_by_total; /* The bars are of the last share, and not of the first. */

    int *widths; /* By column; 0 for one that is not shown. */
    int bar_width;
    int laid_out_for; /* The screen's width. */
};

/* Takes the sheet, in place of any that it had. */
void grid_fill(Grid *grid, Sheet *sheet);

/* These are for the WindowType of a struct that begins with a Grid. */
void grid_unload(Window *window);
void grid_free(Window *window);
void grid_draw_heading(Window *window, Pen *pen);
void grid_draw_row(Window *window, uint32_t row, Pen *pen);
uint64_t grid_identify(Window *window, uint32_t row);
Topic grid_topic(Window *window, uint32_t row);
bool grid_matches(Window *window, uint32_t row, const char *sought);

#define GRID_FUNCTIONS                                                                             \
    .draw_heading = grid_draw_heading, .draw_row = grid_draw_row, .topic = grid_topic,             \
    .matches = grid_matches
