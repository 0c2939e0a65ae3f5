#include "server/coverage/writers.h"

#include <math.h>

#include "base/text.h"
#include "server/support/display.h"

units_text coverage_percent_text(coverage_totals totals)
{
    double exact = coverage_percent(totals);
    int tenths = (int)lround(exact * 10);
    tenths += (tenths == 0 && exact > 0) - (tenths == 1000 && exact < 100);
    units_text result;
    snprintf(result.text, sizeof result.text, "%d.%d%%", tenths / 10, tenths % 10);
    return result;
}

const char *coverage_short_path(const coverage *result, const coverage_file *file)
{
    return result->scope ? coverage_scope_shorten(result->scope, file->path) : file->path;
}

void coverage_print_markup(FILE *stream, const char *text)
{
    for (bp_cursor rest = bp_cursor_over(text, strlen(text)); rest.left > 0;) {
        const uint8_t *start = rest.next;
        uint32_t character = bp_utf8_next(&rest);
        if (character == '<' || character == '>' || character == '&' || character == '"')
            fprintf(stream, "&#%u;", character);
        else if ((character != '\t' && display_is_control(character)) ||
                 (character >= BP_REPLACEMENT_CHARACTER && character <= UINT16_MAX))
            fputs("\uFFFD", stream);
        else
            fwrite(start, 1, (size_t)(rest.next - start), stream);
    }
}

coverage_totals coverage_line_branches(const coverage_file *file, uint32_t line, size_t *next)
{
    const coverage_branches *branches = &file->branches;
    coverage_totals totals = {0};
    while (*next < branches->count && branches->items[*next].from < line)
        ++*next;
    for (size_t index = *next; index < branches->count && branches->items[index].from == line;
         index++) {
        totals.branches++;
        totals.covered_branches += !coverage_is_missing(file, &branches->items[index]);
    }
    return totals;
}
