/* How `top` shows its table: what the keys have chosen, and the text that follows from it. */
#ifndef SERVER_TOP_VIEW_H
#define SERVER_TOP_VIEW_H

#include "base/buffer.h"
#include "server/top/table.h"

#define TOP_MAX_FILTER_BYTES 200

typedef enum { TOP_BY_SELF, TOP_BY_TOTAL, TOP_BY_CALLS, TOP_BY_NAME } top_order;

typedef struct {
    const char *title;
    const char *notice; /* or NULL */
    top_order order;
    top_span span;
    bool hides_waiting;
    bool paused;
    bool edits_filter;
    char filter[TOP_MAX_FILTER_BYTES + 1];
    size_t first_row; /* drawing keeps it in range */
    size_t page_rows; /* as last drawn */
} top_view;

/* Applies what was typed. False if that asks to quit. */
bool top_view_press(top_view *view, const char *keys, size_t size);

/* Appends the escape sequences and text that repaint a whole screen. */
void top_view_put_screen(top_view *view, const top_table *table, size_t columns, size_t lines,
                         bp_buffer *out);

/* Appends a heading and at most `row_count` rows as plain lines. */
void top_view_put_lines(const top_view *view, const top_table *table, size_t row_count,
                        bp_buffer *out);

#endif
