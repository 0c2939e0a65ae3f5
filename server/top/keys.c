#include "server/top/view.h"

enum { ESCAPE = 27, DELETE = 127, CONTROL_C = 3, CONTROL_U = 21 };

static void scroll(top_view *view, bool down, size_t rows)
{
    if (down)
        view->first_row += rows;
    else
        view->first_row -= rows < view->first_row ? rows : view->first_row;
}

/* Takes what follows ESC [ or ESC O, and gives its length. */
static size_t press_sequence(top_view *view, const char *keys, size_t size)
{
    size_t last = 0;
    while (last + 1 < size && keys[last] < '@')
        last++;
    char key = keys[keys[last] == '~' ? 0 : last];
    if (key == 'A' || key == 'B')
        scroll(view, key == 'B', 1);
    else if (key == '5' || key == '6')
        scroll(view, key == '6', view->page_rows);
    else if (key == 'H' || key == 'F' || (last == 1 && (key == '1' || key == '4')))
        scroll(view, key == 'F' || key == '4', UINT32_MAX);
    return last + 1;
}

static void edit_filter(top_view *view, char key)
{
    size_t size = strlen(view->filter);
    if (key == DELETE || key == '\b') {
        while (size > 0 && (view->filter[--size] & 0xC0) == 0x80)
            continue;
    } else if (key == ESCAPE || key == CONTROL_U) {
        size = 0;
    } else if ((unsigned char)key >= ' ' && size < TOP_MAX_FILTER_BYTES) {
        view->filter[size++] = key;
    }
    view->filter[size] = 0;
    view->edits_filter = key != ESCAPE && key != '\n' && key != '\r';
    view->first_row = 0;
}

static void press_command(top_view *view, char key)
{
    static const char order_keys[] = "stcn";
    const char *order = key ? strchr(order_keys, key) : NULL;
    if (order) {
        view->order = (top_order)(order - order_keys);
        view->first_row = 0;
    } else if (key == '/' || key == 'f') {
        view->edits_filter = true;
    } else if (key == 'p' || key == ' ') {
        view->paused = !view->paused;
    } else if (key == 'a') {
        view->span = view->span == TOP_LATEST ? TOP_SINCE_START : TOP_LATEST;
    } else if (key == 'w') {
        view->hides_waiting = !view->hides_waiting;
    } else if (key == 'j' || key == 'k') {
        scroll(view, key == 'j', 1);
    } else if (key == ESCAPE) {
        view->filter[0] = 0;
    }
}

bool top_view_press(top_view *view, const char *keys, size_t size)
{
    for (size_t index = 0; index < size; index++) {
        char key = keys[index];
        if (key == ESCAPE && index + 2 < size && (keys[index + 1] == '[' || keys[index + 1] == 'O'))
            index += 1 + press_sequence(view, keys + index + 2, size - index - 2);
        else if (key == CONTROL_C || (!view->edits_filter && (key == 'q' || key == 'Q')))
            return false;
        else if (view->edits_filter)
            edit_filter(view, key);
        else
            press_command(view, key);
    }
    return true;
}
