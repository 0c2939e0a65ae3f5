#include "hosts/mono/settings.h"

#include <errno.h>
#include <stdlib.h>

const char settings_help[] =
    "Usage: blockpipe-mono [OPTION]... PROGRAM [ARGUMENT]...\n"
    "\n"
    "Runs a .NET program on Mono's interpreter, where `blockpipe` can attach to it.\n"
    "\n"
    "  --counts=MODE   none, calls or blocks (the default); or set BLOCKPIPE_COUNTS\n"
    "  --filter=GLOB   count only methods or assemblies that match; may be repeated\n"
    "  --probe=FILE    also count an assembly that the program loads by its path\n"
    "  --atomic        count exactly across threads, at a much higher cost\n"
    "  --no-samples    leave out the hooks that stack samples need\n"
    "\n"
    "Every other option is Mono's:\n";

static const char *value_of(const char *argument, const char *prefix)
{
    return strncmp(argument, prefix, strlen(prefix)) == 0 ? argument + strlen(prefix) : NULL;
}

static int read_counts(const char *text, launch_settings *settings, bp_error *error)
{
    static const char *const names[] = {"none", "calls", "blocks"};
    for (size_t i = 0; i < BP_COUNT_OF(names); i++) {
        if (strcmp(text, names[i]) == 0) {
            settings->counts = (bp_counts)i;
            return 0;
        }
    }
    return bp_fail(error, -EINVAL, "'%s' is not a count mode; use none, calls or blocks", text);
}

static void add_word(word_list *list, const char *word)
{
    *bp_array_push(list) = bp_copy_string(NULL, word);
}

static void read_filter_list(const char *list, launch_settings *settings)
{
    char *copy = bp_copy_string(NULL, list);
    for (char *rest = copy, *glob; (glob = strsep(&rest, ";"));) {
        if (glob[0] != '\0')
            add_word(&settings->filters, glob);
    }
    bp_free(NULL, copy);
}

/* Gives 1 if the option is ours, and 0 if it is Mono's. */
static int read_own_option(const char *option, launch_settings *settings, bp_error *error)
{
    const char *value;
    if ((value = value_of(option, "--counts=")))
        return read_counts(value, settings, error) < 0 ? -EINVAL : 1;
    if ((value = value_of(option, "--filter=")))
        add_word(&settings->filters, value);
    else if ((value = value_of(option, "--probe=")))
        add_word(&settings->extra_assemblies, value);
    else if (strcmp(option, "--atomic") == 0)
        settings->atomic = true;
    else if (strcmp(option, "--no-samples") == 0)
        settings->no_samples = true;
    else if (!strcmp(option, "--counts") || !strcmp(option, "--filter") ||
             !strcmp(option, "--probe"))
        return bp_fail(error, -EINVAL, "as with Mono's options, write %s=VALUE", option);
    else
        return 0;
    return 1;
}

static bool takes_next_word(const char *option)
{
    static const char *const options[] = {"--break", "--compile",  "--config",
                                          "--graph", "--ncompile", "--statfile"};
    for (size_t i = 0; i < BP_COUNT_OF(options); i++) {
        if (strcmp(option, options[i]) == 0)
            return true;
    }
    return false;
}

/* Gives the index of the first word after the options. */
static int read_options(int count, char **arguments, launch_settings *settings, bp_error *error)
{
    bool names_interpreter = false;
    bool names_debug = false;
    int next = 1;
    while (next < count && arguments[next][0] == '-') {
        const char *option = arguments[next++];
        int result = read_own_option(option, settings, error);
        if (result < 0)
            return result;
        if (result == 0)
            add_word(&settings->mono_arguments, option);
        if (takes_next_word(option) && next < count)
            add_word(&settings->mono_arguments, arguments[next++]);
        names_interpreter |= value_of(option, "--interp") != NULL;
        names_debug |= strcmp(option, "--debug") == 0 || value_of(option, "--debug=");
        settings->wants_help |= strcmp(option, "--help") == 0 || strcmp(option, "-h") == 0;
    }
    if (!names_interpreter && next < count)
        add_word(&settings->mono_arguments, "--interpreter");
    settings->added_debug = !names_debug && next < count && settings->counts == BP_COUNTS_BLOCKS;
    if (settings->added_debug)
        add_word(&settings->mono_arguments, "--debug");
    return next;
}

int settings_read(int argument_count, char **arguments, launch_settings *settings, bp_error *error)
{
    *settings = (launch_settings){.counts = BP_COUNTS_BLOCKS};
    const char *counts = getenv("BLOCKPIPE_COUNTS");
    if (counts && counts[0] != '\0' && read_counts(counts, settings, error) < 0)
        return bp_fail(error, -EINVAL, "BLOCKPIPE_COUNTS: %s", error->message);
    add_word(&settings->mono_arguments, arguments[0]);
    /* Without a version, Mono opens the program's own file before we can offer the probed copy. */
    add_word(&settings->mono_arguments, "--runtime=v4.0.30319");
    int next = read_options(argument_count, arguments, settings, error);
    if (next < 0)
        return next;
    const char *filters = getenv("BLOCKPIPE_FILTER");
    if (filters && settings->filters.count == 0)
        read_filter_list(filters, settings);
    settings->program = next < argument_count ? arguments[next] : NULL;
    while (next < argument_count)
        add_word(&settings->mono_arguments, arguments[next++]);
    bp_array_push(&settings->mono_arguments);
    settings->mono_arguments.count--;
    return 0;
}
