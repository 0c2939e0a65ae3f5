#include "server/heap/views.h"

#include "server/support/display.h"
#include "server/support/table.h"
#include "server/support/units.h"

#define WIDEST_FIELD 40

/* ---- JSON ---- */

static void put_change(json_writer *json, const char *key, uint64_t now, uint64_t base)
{
    json_put_double(json, key, (double)(int64_t)(now - base));
}

static void put_amounts(json_writer *json, const heap_row *row, bool has_base)
{
    json_put_count(json, "objects", row->now.objects);
    json_put_count(json, "bytes", row->now.bytes);
    if (row->name)
        json_put_count(json, "retained_bytes", row->now.retained_bytes);
    if (!has_base)
        return;
    put_change(json, "objects_change", row->now.objects, row->base.objects);
    put_change(json, "bytes_change", row->now.bytes, row->base.bytes);
    if (row->name)
        put_change(json, "retained_bytes_change", row->now.retained_bytes,
                   row->base.retained_bytes);
}

void heap_census_put_json(json_writer *json, const heap_census *census)
{
    put_amounts(json, &census->total, census->has_base);
    json_put_bool(json, "complete", !census->incomplete);
    json_put_text(json, "incomplete_reason", census->incomplete);
    json_begin_array(json, "types");
    for (size_t index = 0; index < census->rows.count; index++) {
        json_begin_row(json);
        json_put_text(json, "name", census->rows.items[index].name);
        put_amounts(json, &census->rows.items[index], census->has_base);
        json_end_object(json);
    }
    json_end_array(json);
}

static void put_path(json_writer *json, const heap_path *path)
{
    json_begin_row(json);
    json_put_count(json, "objects", path->objects);
    json_put_count(json, "bytes", path->bytes);
    json_begin_array(json, "steps");
    for (const heap_step *step = path->steps; step < path->steps + path->step_count; step++) {
        json_begin_object(json, NULL);
        json_put_text(json, "field", *step->field ? step->field : NULL);
        json_put_text(json, "type", step->type);
        json_put_count(json, "skipped_before", step->skipped);
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
}

void heap_paths_put_json(json_writer *json, const heap_paths *found)
{
    json_begin_object(json, "why");
    json_put_text(json, "type", found->type);
    json_put_count(json, "other_objects", found->other_objects);
    json_begin_array(json, "paths");
    for (size_t index = 0; index < found->paths.count; index++)
        put_path(json, &found->paths.items[index]);
    json_end_array(json);
    json_end_object(json);
}

/* ---- Text ---- */

static units_text change_text(units_text (*format)(uint64_t), uint64_t now, uint64_t base)
{
    if (now == base)
        return (units_text){""};
    return units_format("%c%s", now > base ? '+' : '-',
                        format(now > base ? now - base : base - now).text);
}

void heap_print_totals(FILE *stream, const heap_census *census)
{
    const heap_row *total = &census->total;
    fprintf(stream, "%s in %s", units_size(total->now.bytes).text,
            units_counted(total->now.objects, "object").text);
    if (census->has_base)
        fprintf(stream, "; the base has %s in %s", units_size(total->base.bytes).text,
                units_count(total->base.objects).text);
    fputc('\n', stream);
    if (census->incomplete) {
        text_print(stream, STYLE_YELLOW, "Incomplete: ");
        text_print(stream, STYLE_YELLOW, census->incomplete);
        fputc('\n', stream);
    }
}

static bool is_shown(const heap_census *census, const heap_row *row)
{
    return !census->has_base || memcmp(&row->now, &row->base, sizeof row->now) != 0;
}

void heap_print_types(FILE *stream, const heap_census *census, size_t most_rows)
{
    const char *change = census->has_base ? "Change" : NULL;
    text_table table = {{"Bytes", change, "Retained", change, "Objects", change, "Type", NULL},
                        .column_count = 8};
    size_t count = 0;
    for (size_t index = 0; index < census->rows.count; index++) {
        const heap_row *row = &census->rows.items[index];
        const heap_amounts *now = &row->now, *base = &row->base;
        if (!is_shown(census, row) || count++ >= most_rows)
            continue;
        table_put(&table, units_size(now->bytes).text);
        table_put(&table, change_text(units_size, now->bytes, base->bytes).text);
        table_put(&table, units_size(now->retained_bytes).text);
        table_put(&table, change_text(units_size, now->retained_bytes, base->retained_bytes).text);
        table_put(&table, units_count(now->objects).text);
        table_put(&table, change_text(units_count, now->objects, base->objects).text);
        table_put(&table, row->name);
        table_put(&table, "");
    }
    fputc('\n', stream);
    if (count > 0)
        table_print(&table, stream);
    else
        fputs("Nothing has changed.\n", stream);
    if (count > most_rows)
        fprintf(stream, "and %s; see them with --top\n",
                units_counted(count - most_rows, "more type").text);
}

static const char *field_text(const heap_step *step)
{
    return *step->field ? step->field : "...";
}

static void print_path(FILE *stream, const heap_path *path)
{
    const heap_step *end = path->steps + path->step_count;
    size_t width = 0;
    for (const heap_step *step = path->steps; step < end; step++) {
        size_t own = display_width(field_text(step));
        width = own > width && own <= WIDEST_FIELD ? own : width;
    }
    for (const heap_step *step = path->steps; step < end; step++) {
        size_t own = display_width(field_text(step));
        if (step->skipped > 0)
            fprintf(stream, "    (%s)\n", units_counted(step->skipped, "more step").text);
        fputs("    ", stream);
        text_print(stream, *step->field ? STYLE_BOLD : STYLE_FAINT, field_text(step));
        fprintf(stream, "%*s -> ", own < width ? (int)(width - own) : 0, "");
        text_print(stream, STYLE_PLAIN, step->type);
        fputc('\n', stream);
    }
}

void heap_print_paths(FILE *stream, const heap_paths *found)
{
    for (size_t index = 0; index < found->paths.count; index++) {
        const heap_path *path = &found->paths.items[index];
        fprintf(stream, "\n%s in %s of ", units_size(path->bytes).text,
                units_count(path->objects).text);
        text_print(stream, STYLE_BOLD, found->type);
        fprintf(stream, " %s held like this:\n", path->objects == 1 ? "is" : "are");
        print_path(stream, path);
    }
    if (found->other_objects > 0)
        fprintf(stream, "\nand %s more in other ways; see them with --top\n",
                units_count(found->other_objects).text);
}
