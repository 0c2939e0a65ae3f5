#include "hosts/dotnet/launcher/options.h"

#include <errno.h>
#include <stdlib.h>

const char *option_value(const char *option, const char *prefix)
{
    return strncmp(option, prefix, strlen(prefix)) == 0 ? option + strlen(prefix) : NULL;
}

void words_add(word_list *list, const char *word)
{
    *bp_array_push(list) = bp_copy_string(NULL, word);
}

void words_split(word_list *list, const char *text, const char *separator)
{
    char *copy = bp_copy_string(NULL, text ? text : "");
    for (char *rest = copy, *word; (word = strsep(&rest, separator));) {
        if (word[0] != '\0')
            words_add(list, word);
    }
    bp_free(NULL, copy);
}

void words_fini(word_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        bp_free(NULL, list->items[i]);
    bp_array_fini(list);
}

static int read_counts(const char *text, launch_options *options, bp_error *error)
{
    static const char *const names[] = {"none", "calls", "blocks"};
    options->only_covers = strcmp(text, "covered") == 0;
    for (size_t i = 0; i < BP_COUNT_OF(names); i++) {
        if (strcmp(options->only_covers ? "blocks" : text, names[i]) == 0) {
            options->counts = (bp_counts)i;
            return 0;
        }
    }
    return bp_fail(error, -EINVAL, "'%s' is not a count mode; use none, calls, blocks or covered",
                   text);
}

int options_init(launch_options *options, bp_error *error)
{
    *options = (launch_options){.counts = BP_COUNTS_BLOCKS};
    const char *counts = getenv("BLOCKPIPE_COUNTS");
    if (counts && counts[0] != '\0' && read_counts(counts, options, error) < 0)
        return bp_fail(error, -EINVAL, "BLOCKPIPE_COUNTS: %s", error->message);
    return 0;
}

int options_read(launch_options *options, const char *option, bp_error *error)
{
    const char *value;
    if ((value = option_value(option, "--counts=")))
        return read_counts(value, options, error) < 0 ? -EINVAL : 1;
    if ((value = option_value(option, "--filter=")))
        words_add(&options->filters, value);
    else if ((value = option_value(option, "--probe=")))
        words_add(&options->extra_assemblies, value);
    else if (strcmp(option, "--atomic") == 0)
        options->atomic = true;
    else if (strcmp(option, "--shared") == 0)
        options->shared = true;
    else if (!strcmp(option, "--counts") || !strcmp(option, "--filter") ||
             !strcmp(option, "--probe"))
        return bp_fail(error, -EINVAL, "write %s=VALUE, as one word", option);
    else
        return 0;
    return 1;
}

void options_finish(launch_options *options)
{
    if (options->filters.count == 0)
        words_split(&options->filters, getenv("BLOCKPIPE_FILTER"), ";");
}

bp_counts options_offer_counts(const launch_options *options)
{
    if (options->only_covers && getenv("BLOCKPIPE_OUTPUT"))
        setenv("BLOCKPIPE_COUNTS", "covered", true); /* which no default_counts can say */
    return options->only_covers ? BP_COUNTS_NONE : options->counts;
}
