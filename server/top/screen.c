#include "server/top/screen.h"

#include <errno.h>

#include "server/support/units.h"

#define FIRST_REFRESH_NS (400 * NS_PER_MS)

static int print(bp_buffer *text, bp_error *error)
{
    fwrite(text->bytes, 1, text->size, stdout);
    bp_buffer_fini(text);
    if (fflush(stdout) == 0 && !ferror(stdout))
        return 0;
    clearerr(stdout);
    return bp_fail(error, -errno, "cannot write to standard output: %s", strerror(errno));
}

static void repaint(void *user)
{
    top_screen *screen = user;
    size_t columns = 0, lines = 0;
    if (!top_terminal_size(&columns, &lines))
        return;
    bp_buffer text = {0};
    top_view_put_screen(&screen->view, &screen->table, columns, lines, &text);
    print(&text, NULL);
}

static void on_keys(void *user, const char *keys, size_t size)
{
    top_screen *screen = user;
    bool quits = !top_view_press(&screen->view, keys, size);
    if (quits)
        top_screen_release(screen);
    else
        repaint(screen);
    screen->on_keys(screen->user, quits);
}

void top_screen_open(top_screen *screen, uv_loop_t *loop)
{
    screen->interval_start_ns = uv_hrtime();
    screen->terminal = (top_terminal){on_keys, repaint, .user = screen};
    if (screen->is_full)
        top_terminal_open(&screen->terminal, loop);
}

void top_screen_release(top_screen *screen)
{
    top_terminal_close(&screen->terminal);
}

void top_screen_fini(top_screen *screen)
{
    top_table_fini(&screen->table);
}

/* A pause lets the interval grow, so that the figures stand still. */
uint64_t top_screen_period_ns(const top_screen *screen)
{
    if (screen->view.paused)
        return UINT64_MAX;
    bool is_blank = screen->is_full && screen->table.rows.count == 0;
    return is_blank && screen->refresh_ns > FIRST_REFRESH_NS ? FIRST_REFRESH_NS
                                                             : screen->refresh_ns;
}

void top_screen_add(top_screen *screen, const profile *interval, uint64_t counted_ns)
{
    uint64_t now_ns = uv_hrtime();
    top_table_add(&screen->table, interval, now_ns - screen->interval_start_ns, counted_ns);
    screen->interval_start_ns = now_ns;
}

int top_screen_show(top_screen *screen, bool is_last, bp_error *error)
{
    if (is_last) {
        top_screen_release(screen);
        screen->view.span = TOP_SINCE_START;
    } else if (screen->is_full) {
        repaint(screen);
        return 0;
    }
    bp_buffer text = {0};
    top_view_put_lines(&screen->view, &screen->table, screen->row_count, &text);
    bp_buffer_put_text(&text, screen->view.span == TOP_LATEST ? "\n" : "");
    return print(&text, error);
}
