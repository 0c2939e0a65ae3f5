/* What `top` prints, and when: a full screen that follows the keys, or else a table of plain lines
 * for each interval. */
#ifndef SERVER_TOP_SCREEN_H
#define SERVER_TOP_SCREEN_H

#include "base/error.h"
#include "server/top/terminal.h"
#include "server/top/view.h"

typedef struct {
    bool is_full;
    uint64_t refresh_ns;
    uint64_t row_count; /* of plain lines */
    top_view view;
    void (*on_keys)(void *user, bool quits); /* they may have changed the period */
    void *user;

    /* Private. */
    top_terminal terminal;
    top_table table;
    uint64_t interval_start_ns;
} top_screen;

/* Starts the first interval. The structure must last until the loop has run after its release. */
void top_screen_open(top_screen *screen, uv_loop_t *loop);

/* Gives the terminal back, if it has it. */
void top_screen_release(top_screen *screen);
void top_screen_fini(top_screen *screen);

/* How long the interval in hand should last. */
uint64_t top_screen_period_ns(const top_screen *screen);

/* Ends an interval. `counted_ns` is as top_table_add() takes it. */
void top_screen_add(top_screen *screen, const profile *interval, uint64_t counted_ns);

/* The last time it prints the sums as plain lines, which stay. Gives -EPIPE if nobody reads. */
int top_screen_show(top_screen *screen, bool is_last, bp_error *error);

#endif
